import { formatTime, type Index, type Manager, type Taint, type Watched } from "../../index.ts";
import { evictingTaints, TaintedNode, type TolerantPod } from "./deadline.ts";

const isUndated = ({ effect, timeAdded }: Taint): boolean => effect === "NoExecute" && !timeAdded;

/** The taints that evict, by node. Those of a deleted node stand for as long as it has pods. */
export class NodeTaints {
  readonly #byNode = new Map<string, Taint[]>();

  constructor(nodes: Watched<TaintedNode>, pods: Watched<TolerantPod>, podsOn: Index<TolerantPod>) {
    const forgetIfGone = (name: string): void => {
      if (this.#byNode.has(name) && !nodes.has(name) && pods.isLive && !podsOn.has(name)) this.#byNode.delete(name);
    };
    nodes.onChange(({ type, object: node }) => {
      const taints = evictingTaints(node);
      if (taints.length > 0) this.#byNode.set(node.metadata.name, taints);
      else this.#byNode.delete(node.metadata.name);
      if (type === "deleted") forgetIfGone(node.metadata.name);
    });
    pods.onChange(({ type, object: { spec } }) => {
      if (type === "deleted") forgetIfGone(spec?.nodeName ?? "");
    });
  }

  on({ spec }: TolerantPod): Taint[] {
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
      ({ key, timeAdded }) => [key, timeAdded ?? known?.get(key) ?? formatTime(manager.clock.now() + 999)] as const,
    );
    if (times.length > 0) firstSeen.set(metadata.uid, new Map(times));
    else firstSeen.delete(metadata.uid);
  });
  manager
    .controller(TaintedNode, {
      name,
      workers: 8,
      maxBackoff: "10s",
      when: ({ spec }) => !!spec?.taints?.some(isUndated),
    })
    .needs(TaintedNode, ["patch"])
    .reconcile(async (node, { client }) => {
      if (!node.spec?.taints?.some(isUndated)) return;
      const times = firstSeen.get(node.metadata.uid);
      const taints = node.spec.taints.map((taint) =>
        isUndated(taint) ? { ...taint, timeAdded: times?.get(taint.key) } : taint,
      );
      await client.patch(TaintedNode, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    });
}
