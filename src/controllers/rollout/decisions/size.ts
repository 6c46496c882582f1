/** When the StatefulSet can be scaled with no drain. */
import { hookKindOf } from "../hooks/index.ts";
import { isRunning, isStuck, schedulingFailureOf } from "../members.ts";
import type { Cause, Spec } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import type { RolloutState } from "./state.ts";

/**
 * A departing pod is one that a scale-down will remove, because its ordinal is past the wanted size. If it is missing or
 * still starting, it gets this long to come up and be drained.
 */
export const TIME_TO_START = 120_000;

export type SizeChange =
  | { type: "grow" | "addSparePod" | "removeStoppedPods"; size: number }
  /** A spare pod seems needed, but the StatefulSet's status does not show its present spec yet. */
  | { type: "waitForStatus" }
  | { type: "none" };

export function sizeChangeOf(state: RolloutState): SizeChange {
  const { spec, members, size } = state;
  if (spec.replicas !== undefined && members.replicas < spec.replicas) return { type: "grow", size: spec.replicas };
  if (members.replicas < size) return members.isObserved ? { type: "addSparePod", size } : { type: "waitForStatus" };
  const smaller = sizeWithoutStoppedPods(state);
  if (smaller >= members.replicas || !members.isObserved) return { type: "none" };
  return { type: "removeStoppedPods", size: smaller };
}

/** The size that leaves out the departing pods at the top that run nothing, and so have nothing to drain. */
function sizeWithoutStoppedPods({ members, drains, size }: RolloutState): number {
  const draining = new Set(drains.map(({ pod }) => pod));
  const isInUse = (pod: RolledPod): boolean => isRunning(pod) || draining.has(pod.metadata.name);
  const last = members.pods.findLast((pod) => members.keeps(pod.metadata.name) && isInUse(pod));
  return Math.max(size, last ? members.sizeUpTo(last.metadata.name) : 0);
}

/** The milliseconds for which the stopped pods past `size` may still come up and be drained, after `waited` so far. */
export function timeLeftToStart(state: RolloutState, size: number, waited: number): number {
  if (!hookKindOf(state.spec.drain) || willNoneStartPast(state, size)) return 0;
  return Math.max(0, TIME_TO_START - waited);
}

/** Whether none of the pods past that size can be expected to come up without being replaced. */
function willNoneStartPast({ members }: RolloutState, size: number): boolean {
  const past = members.past(size);
  const willNotStart = (pod: RolledPod): boolean =>
    pod.spec?.nodeName
      ? isStuck(pod) && (pod.status?.phase === "Pending" || members.isOutdated(pod))
      : schedulingFailureOf(pod) !== undefined;
  return past.length === members.replicas - size && past.every(willNotStart);
}

/** Why the StatefulSet is scaled with no drain, for the Event and the log. */
export function causeOfScaling(spec: Spec, from: number, to: number): Cause {
  if (to > from && to > (spec.replicas ?? 0)) return { reason: "ScaledStatefulSet", message: "a spare pod is added" };
  const message = to < from ? "the pods that go are not running" : "spec.replicas asks for it";
  return { reason: "ChangingReplicas", message };
}
