import { type Amounts, addTo, type Host, misfit, needsOf, type PlacedPod, unsupportedSchedulingRule } from "./fit.ts";

/** The node for a pod, or else the message for its PodScheduled condition. */
type Choice = { nodeName: string; message?: undefined } | { nodeName?: undefined; message: string };

/** Chooses nodes for pods, and counts what is reserved on each node. Every pod that the sandbox places goes through here. */
export class Placement {
  readonly #reservedByNode = new Map<string, Amounts>();
  readonly #reservationsByUid = new Map<string, { nodeName: string; needs: Amounts }>();
  #turn = 0;

  /** Takes the nodes in turn, and chooses the next one that fits. That spreads pods, at a constant cost for each. */
  findNode(pod: PlacedPod, needs: Amounts, nodes: readonly Host[]): Choice {
    const rule = unsupportedSchedulingRule(pod);
    if (rule) return { message: `The sandbox's scheduler does not support ${rule}.` };
    const reasons = new Map<string, number>();
    for (let tried = 0; tried < nodes.length; tried++) {
      const node = nodes[this.#turn++ % nodes.length] as Host;
      const reason = misfit(pod, needs, node, this.#reservedByNode.get(node.metadata.name));
      if (!reason) return { nodeName: node.metadata.name };
      reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
    }
    const counted = Array.from(reasons, ([reason, count]) => `${count} ${reason}`).sort();
    return { message: `0/${nodes.length} nodes are available: ${counted.join(", ")}.` };
  }

  /** Counts the pod on the node from now on, which may be before any cache shows its binding. */
  reserve(pod: PlacedPod, nodeName: string, needs?: Amounts): void {
    if (this.#reservationsByUid.get(pod.metadata.uid)?.nodeName === nodeName) return;
    this.release(pod);
    const reservation = { nodeName, needs: needs ?? needsOf(pod) };
    this.#reservationsByUid.set(pod.metadata.uid, reservation);
    this.#reservedByNode.set(nodeName, addTo(this.#reservedByNode.get(nodeName) ?? new Map(), reservation.needs));
  }

  /** Returns whether anything was reserved for the pod. */
  release({ metadata: { uid } }: PlacedPod): boolean {
    const reservation = this.#reservationsByUid.get(uid);
    if (reservation) addTo(this.#reservedByNode.get(reservation.nodeName) as Amounts, reservation.needs, -1n);
    return this.#reservationsByUid.delete(uid);
  }
}
