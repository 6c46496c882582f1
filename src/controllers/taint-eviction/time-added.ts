import { type ExclusiveJob, formatTime, type Manager, type Taint } from "../../index.ts";
import { idOf, TaintedNode } from "./deadline.ts";
import { needsWhole } from "./settings.ts";

const lacksTimeAdded = ({ effect, timeAdded }: Taint): boolean => effect === "NoExecute" && !timeAdded;

/**
 * Gives a `timeAdded` to each NoExecute taint that has none, as `kubectl taint` leaves them. That lets a countdown
 * outlive this process.
 */
export function fillTimeAdded(manager: Manager, name: string, job: ExclusiveJob): void {
  const firstSeen = new Map<string, Map<string, string>>();
  manager.watch(TaintedNode).onChange(({ type, object: { metadata, spec } }) => {
    // The time is remembered, so that an owner who keeps writing the taint back without its time does not restart the
    // countdown.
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
      when: ({ spec }) => !!spec?.taints?.some(lacksTimeAdded),
    })
    .needs(TaintedNode, ["patch"])
    .reconcile(async (node, { client }) => {
      if (!node.spec?.taints?.some(lacksTimeAdded)) return;
      const times = firstSeen.get(node.metadata.uid);
      const taints = node.spec.taints.map((taint) =>
        lacksTimeAdded(taint) ? { ...taint, timeAdded: times?.get(idOf(taint)) } : taint,
      );
      await client.patch(TaintedNode, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    });
}
