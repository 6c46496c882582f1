/** The decisions about one pod's life. Each is a pure function of the pod and the time. */
import { changed, isFinished } from "../../index.ts";
import type { NodePod } from "./node-pod.ts";
import { hasStarted } from "./pod-status.ts";
import type { TrackedPod } from "./tracked-pod.ts";

/** Even a forced deletion gives a process this long, as the kubelet does. */
const SHORTEST_GRACE = 2000;
/** A provider may take this long to find a pod that it has accepted and that has yet to start. */
const TIME_TO_APPEAR = 60_000;

type LabelledPod = NodePod & { metadata: { labels?: object; annotations?: object } };

/**
 * Whether the spec, labels or annotations differ between two versions of a pod.
 * Pods have a generation from Kubernetes 1.33, and that is quicker to compare than the spec.
 */
export const wasEdited = changed(({ spec, metadata }: LabelledPod) => [
  metadata.generation ?? spec,
  metadata.labels,
  metadata.annotations,
]);

/** Whether a change other than an edit concerns the provider: a new grace period, or someone else ending the pod. */
export function mayNeedStopping({ pod, reported }: TrackedPod, before: NodePod): boolean {
  const hasNewGrace = pod.metadata.deletionGracePeriodSeconds !== before.metadata.deletionGracePeriodSeconds;
  return hasNewGrace || (isFinished(pod.status) && !reported.isFinished);
}

/** Milliseconds until the pod's `activeDeadlineSeconds` have passed. */
export function timeToActiveDeadline({ spec, status }: NodePod, now: number): number {
  if (spec?.activeDeadlineSeconds === undefined) return Infinity;
  return (Date.parse(status?.startTime ?? "") || now) + spec.activeDeadlineSeconds * 1000 - now;
}

/** The milliseconds that the pod gets to stop in. */
export function gracePeriodOf({ metadata, spec }: NodePod): number {
  const seconds = Number(metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30);
  return seconds * 1000 || SHORTEST_GRACE;
}

export function isDeleted({ pod, isInApi }: TrackedPod): boolean {
  return !isInApi || !!pod.metadata.deletionTimestamp;
}

/** Whether the pod will never run again. */
export function hasEnded({ pod, reported, state }: TrackedPod): boolean {
  return isFinished(pod.status) || reported.isFinished || state.stage === "gone";
}

/** For a pod that the provider lacks when it starts: whether the pod had been running, and that loss is not yet counted. */
export function isLostAtStart({ pod, reported }: TrackedPod): boolean {
  return (hasStarted(pod) || reported.report?.phase === "Running") && !reported.lostRuns;
}

/** Whether a pod that the provider accepted, and now does not find, is lost and not merely slow to appear. */
export function isLostWhileHeld({ reported, state }: TrackedPod, now: number): boolean {
  return now - state.heldSince >= TIME_TO_APPEAR || reported.report?.phase === "Running";
}

/** Only a pod that has never run is failed when its retries are used up. Any other must still be followed, or stopped. */
export function failsOnGivingUp({ pod, state }: TrackedPod): boolean {
  return state.stage === "unknown" && !state.failure && !state.isStopping && !hasStarted(pod);
}

/**
 * Whether the controller must now remove the pod from the API.
 * A pod with a grace period of 0 is removed already, and only its finalizers keep it.
 */
export function awaitsRemoval({ pod: { metadata }, isInApi, state }: TrackedPod): boolean {
  return state.mayLeaveApi && isInApi && !!metadata.deletionTimestamp && metadata.deletionGracePeriodSeconds !== 0;
}
