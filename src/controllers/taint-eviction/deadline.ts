import {
  formatDuration,
  NOT_READY_TAINT,
  Node,
  type ObjectOf,
  Pod,
  type Taint,
  tolerates,
  UNREACHABLE_TAINT,
} from "../../index.ts";

export const TaintedNode = Node.select({
  spec: { taints: true },
  status: { conditions: { type: true, status: true, lastTransitionTime: true } },
});
export type TaintedNode = ObjectOf<typeof TaintedNode>;

export const TolerantPod = Pod.select({
  metadata: { creationTimestamp: true },
  spec: { nodeName: true, tolerations: true },
  status: { conditions: { type: true, status: true, reason: true, lastTransitionTime: true } },
});
export type TolerantPod = ObjectOf<typeof TolerantPod>;

export interface Deadline {
  /** Epoch milliseconds. */
  at: number;
  taint: Taint;
  why: string;
}

/** What the API server's admission gives a pod that has no toleration of its own. */
const ADMISSION_SECONDS = 300;

export function isFailureTaint({ key }: Taint): boolean {
  return key === NOT_READY_TAINT || key === UNREACHABLE_TAINT;
}

/** The NoExecute taints, less one for a failure that the node has since recovered from: that is about to be removed. */
export function evictingTaints({ spec, status }: TaintedNode): Taint[] {
  const readySince =
    status?.conditions?.find((it) => it.type === "Ready" && it.status === "True")?.lastTransitionTime ?? "";
  const isOutlived = (taint: Taint): boolean => isFailureTaint(taint) && readySince > (taint.timeAdded ?? readySince);
  return spec?.taints?.filter((taint) => taint.effect === "NoExecute" && !isOutlived(taint)) ?? [];
}

/** When the pod must leave: the earliest, over the taints, of a start and how long it is tolerated from then. */
export function deadlineOf(
  pod: TolerantPod,
  taints: readonly Taint[],
  podEvictionTimeout: number | undefined,
): Deadline | undefined {
  const scheduled = pod.status?.conditions?.find(({ type }) => type === "PodScheduled")?.lastTransitionTime;
  const arrival = Date.parse(scheduled ?? pod.metadata.creationTimestamp ?? "") || 0;
  let earliest: Deadline | undefined;
  for (const taint of taints) {
    // The first that matches, not the most generous.
    const toleration = pod.spec?.tolerations?.find((it) => tolerates(it, taint));
    const { key, operator, effect, tolerationSeconds: seconds = Infinity } = toleration ?? {};
    const isAdmissions =
      key === taint.key && operator === "Exists" && effect === "NoExecute" && seconds === ADMISSION_SECONDS;
    const timeout = isFailureTaint(taint) && (!toleration || isAdmissions) ? podEvictionTimeout : undefined;
    const tolerated = timeout ?? (toleration ? seconds * 1000 : 0);
    // A taint with no time is about to be given one.
    const at =
      tolerated <= 0 ? 0 : Math.max(taint.timeAdded ? Date.parse(taint.timeAdded) : Infinity, arrival) + tolerated;
    if (at >= (earliest?.at ?? Infinity)) continue;
    const limit = timeout === undefined ? "its toleration" : "podEvictionTimeout";
    const why =
      toleration || timeout !== undefined
        ? `and the ${formatDuration(Math.max(0, tolerated))} of ${limit} have passed`
        : "which it does not tolerate";
    earliest = { at, taint, why: `its node, ${pod.spec?.nodeName}, has the taint ${taint.key}, ${why}` };
  }
  return earliest;
}
