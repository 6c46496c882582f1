import { type ExclusiveJob, formatTime, type Manager, type Taint } from "../../index.ts";
import { idOf, TaintedNode } from "./deadline.ts";
import { needsWhole } from "./settings.ts";

const isUndated = ({ effect, timeAdded }: Taint): boolean => effect === "NoExecute" && !timeAdded;

/** `kubectl taint` writes no time. Writing one is what lets a countdown outlive this process. */
export function dateTaints(manager: Manager, name: string, job: ExclusiveJob): void {
  const firstSeen = new Map<string, Map<string, string>>();
  manager.watch(TaintedNode).onChange(({ type, object: { metadata, spec } }) => {
    // Remembered, so that an owner who keeps writing the taint back without its time does not restart the count.
    const known = firstSeen.get(metadata.uid);
    const taints = type === "deleted" ? [] : (spec?.taints?.filter(({ effect }) => effect === "NoExecute") ?? []);
    const times = taints.map(
      (taint) =>
        [idOf(taint), taint.timeAdded ?? known?.get(idOf(taint)) ?? formatTime(manager.clock.now() + 999)] as const,
    );
    if (times.length > 0) firstSeen.set(metadata.uid, new Map(times));
    else firstSeen.delete(metadata.uid);
  });
  manager
    .controller(TaintedNode, {
      name,
      needsWhole,
      job,
      workers: 8,
      maxBackoff: "10s",
      when: ({ spec }) => !!spec?.taints?.some(isUndated),
    })
    .needs(TaintedNode, ["patch"])
    .reconcile(async (node, { client }) => {
      if (!node.spec?.taints?.some(isUndated)) return;
      const times = firstSeen.get(node.metadata.uid);
      const taints = node.spec.taints.map((taint) =>
        isUndated(taint) ? { ...taint, timeAdded: times?.get(idOf(taint)) } : taint,
      );
      await client.patch(TaintedNode, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    });
}
