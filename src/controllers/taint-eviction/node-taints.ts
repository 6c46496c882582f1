import { formatTime, type Index, type Manager, type Taint, type Watched } from "../../index.ts";
import { type EvictingTaint, evictingTaints, isFailureTaint, TaintedNode, type TolerantPod } from "./deadline.ts";
import { needsWhole } from "./settings.ts";

type Remembered = EvictingTaint & { writtenAt: string | undefined };

const idOf = ({ key, value = "" }: Taint): string => `${key}=${value}`;
const isUndated = ({ effect, timeAdded }: Taint): boolean => effect === "NoExecute" && !timeAdded;

/** The taints that evict, by node. Those of a deleted node stand for as long as it has pods, if its deletion was seen. */
export class NodeTaints {
  readonly #byNode = new Map<string, Remembered[]>();

  constructor(nodes: Watched<TaintedNode>, pods: Watched<TolerantPod>, podsOn: Index<TolerantPod>) {
    const forgetIfGone = (name: string): void => {
      if (this.#byNode.has(name) && !nodes.has(name) && pods.isLive && !podsOn.has(name)) this.#byNode.delete(name);
    };
    nodes.onChange(({ type, object: node, isFinalStateUnknown }) => {
      const taints = isFinalStateUnknown ? [] : this.of(node);
      if (taints.length > 0) this.#byNode.set(node.metadata.name, taints);
      else this.#byNode.delete(node.metadata.name);
      if (type === "deleted") forgetIfGone(node.metadata.name);
    });
    pods.onDelete(({ spec }) => forgetIfGone(spec?.nodeName ?? ""));
  }

  /** Another lifecycle controller dates a swapped taint afresh. The countdown still runs from the first. */
  of(node: TaintedNode): Remembered[] {
    const before = this.#byNode.get(node.metadata.name)?.filter(isFailureTaint) ?? [];
    return evictingTaints(node).map((taint) => {
      const same = before.find(({ key }) => key === taint.key);
      const first = same ? same.writtenAt === taint.timeAdded && same : before[0];
      const isSwapped = isFailureTaint(taint) && first && (first.timeAdded ?? "") < (taint.timeAdded ?? "");
      return {
        ...taint,
        writtenAt: taint.timeAdded,
        ...(isSwapped && { timeAdded: first.timeAdded, swappedAt: taint.timeAdded }),
      };
    });
  }

  on({ spec }: TolerantPod): EvictingTaint[] {
    return this.#byNode.get(spec?.nodeName ?? "") ?? [];
  }
}

/** `kubectl taint` writes no time. Writing one is what lets a countdown outlive this process. */
export function dateTaints(manager: Manager, name: string): void {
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
