import {
  findCondition,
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
  status: { conditions: { type: true, status: true, reason: true, message: true, lastTransitionTime: true } },
});
export type TolerantPod = ObjectOf<typeof TolerantPod>;

export interface Deadline {
  /** When the pod must be evicted, in epoch milliseconds. */
  at: number;
  taint: EvictingTaint;
  why: string;
  setting: string;
}

/** The `tolerationSeconds` that the API server's admission gives a pod that has no toleration of its own. */
const ADMISSION_SECONDS = 300;

export const idOf = ({ key, value = "" }: Taint): string => `${key}=${value}`;

export function isFailureTaint({ key }: Taint): boolean {
  return key === NOT_READY_TAINT || key === UNREACHABLE_TAINT;
}

export interface EvictingTaint extends Taint {
  /** When this taint replaced the other failure taint, if it did: `not-ready` for `unreachable`, or the reverse. */
  swappedAt?: string | undefined;
  /** Milliseconds to add to its times, where the clock that wrote them was wrong or has since been stepped. */
  correction?: number | undefined;
}

/**
 * The node's NoExecute taints. A taint for a failure that the node has since recovered from is left out, since it is
 * about to be removed.
 */
export function evictingTaints({ spec, status }: TaintedNode): EvictingTaint[] {
  const ready = findCondition(status?.conditions, "Ready");
  const changedAt = ready?.lastTransitionTime ?? "";
  return (spec?.taints ?? []).flatMap((taint) => {
    const hasChangedSince = isFailureTaint(taint) && changedAt > (taint.timeAdded ?? changedAt);
    if (taint.effect !== "NoExecute" || (hasChangedSince && ready?.status === "True")) return [];
    return hasChangedSince ? { ...taint, swappedAt: changedAt } : taint;
  });
}

/** For how many milliseconds the pod tolerates the taint, and the name of the limit that says so, if there is one. */
function toleranceOf({ spec }: TolerantPod, taint: Taint, podEvictionTimeout: number | undefined): [number, string?] {
  // The first toleration that matches counts, and not the most generous.
  const toleration = spec?.tolerations?.find((it) => tolerates(it, taint) !== false);
  // A toleration with an unknown operator may tolerate the taint, so the pod stays.
  if (toleration && !tolerates(toleration, taint)) return [Infinity];
  const { key, operator, effect, tolerationSeconds: seconds = Infinity } = toleration ?? {};
  const isAdmissions =
    key === taint.key && operator === "Exists" && effect === "NoExecute" && seconds === ADMISSION_SECONDS;
  if (podEvictionTimeout !== undefined && isFailureTaint(taint) && (!toleration || isAdmissions)) {
    return [podEvictionTimeout, "podEvictionTimeout"];
  }
  return toleration ? [Math.max(0, Number(seconds) * 1000), "its toleration"] : [0];
}

/**
 * When the pod must leave. Each taint gives a time, which is its start plus how long it is tolerated, and the earliest
 * counts.
 */
export function deadlineOf(
  pod: TolerantPod,
  taints: readonly EvictingTaint[],
  podEvictionTimeout: number | undefined,
): Deadline | undefined {
  const scheduled = findCondition(pod.status?.conditions, "PodScheduled")?.lastTransitionTime;
  const arrival = Date.parse(scheduled ?? pod.metadata.creationTimestamp ?? "") || 0;
  let earliest: Deadline | undefined;
  for (const taint of taints) {
    const [tolerated, limit] = toleranceOf(pod, taint, podEvictionTimeout);
    // A taint with no time is about to be given one. A time that cannot be read is thousands of years away.
    const added = Date.parse(taint.timeAdded ?? "") + (taint.correction ?? 0);
    const start = Math.max(Number.isNaN(added) ? Infinity : added, arrival);
    let at = tolerated > 0 ? start + tolerated : 0;
    const swapped = Date.parse(taint.swappedAt ?? "") + (taint.correction ?? 0);
    if (!Number.isNaN(swapped) && tolerated > 0) {
      // Time spent under the other failure taint, within the toleration of that taint, does not use up the toleration
      // of this taint.
      const other = { ...taint, key: taint.key === NOT_READY_TAINT ? UNREACHABLE_TAINT : NOT_READY_TAINT };
      at = Math.max(at, Math.min(start + toleranceOf(pod, other, podEvictionTimeout)[0], swapped + tolerated));
    }
    if (at >= (earliest?.at ?? Infinity)) continue;
    const why = limit ? `and the ${formatDuration(tolerated)} of ${limit} have passed` : "which it does not tolerate";
    const setting = limit === "podEvictionTimeout" ? `taintEviction.${limit}` : "spec.tolerations";
    earliest = { at, taint, setting, why: `its node, ${pod.spec?.nodeName}, has the taint ${taint.key}, ${why}` };
  }
  return earliest;
}
