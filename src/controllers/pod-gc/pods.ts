import { findCondition, including, Node, type ObjectOf, Pod } from "../../index.ts";
import type { PodGCSettings } from "./settings.ts";

const exit = { state: { terminated: { finishedAt: true, reason: true } } } as const;

export const GCPod = Pod.select({
  metadata: { creationTimestamp: true, deletionGracePeriodSeconds: true, finalizers: true },
  spec: { nodeName: true },
  status: {
    phase: true,
    reason: true,
    startTime: true,
    conditions: { type: true, status: true, reason: true, lastTransitionTime: true },
    containerStatuses: exit,
    initContainerStatuses: exit,
  },
});

const RetainedPod = including(GCPod, {
  metadata: {
    labels: true,
    ownerReferences: { kind: true, name: true, uid: true, controller: true },
    managedFields: { time: true, subresource: true },
  },
});

/** The fields that retention rules need are read only when there are rules, since they double a pod's cached size. */
export const viewFor = ({ retention }: PodGCSettings): typeof GCPod =>
  retention.rules.length > 0 ? RetainedPod : GCPod;

export type GCPod = ObjectOf<typeof GCPod> & {
  metadata: {
    labels?: Record<string, string>;
    ownerReferences?: { kind: string; name: string; uid: string; controller?: boolean }[];
    managedFields?: { time?: string; subresource?: string }[];
  };
};

export const GCNode = Node.select({
  spec: { taints: { key: true } },
  status: { conditions: { type: true, status: true } },
});
export type GCNode = ObjectOf<typeof GCNode>;

export const JOB_FINALIZER = "batch.kubernetes.io/job-tracking";

export const ORPHAN_REASON = "DeletionByPodGC";

/** Whether the pod was deleted with no grace period. Deleting it again does nothing while it has finalizers. */
export function isForceDeleted({ metadata }: GCPod): boolean {
  return metadata.deletionTimestamp !== undefined && metadata.deletionGracePeriodSeconds === 0;
}

/**
 * Whether a pod GC, this one or another, set the pod to Failed because its node was gone, and meant to delete it next.
 */
export function isMarkedOrphan({ status }: GCPod): boolean {
  if (status?.phase !== "Failed") return false;
  const disruption = findCondition(status.conditions, "DisruptionTarget");
  return disruption?.status === "True" && disruption.reason === ORPHAN_REASON;
}

/**
 * Whether the pod is already being removed. Under any limit, such a pod must never take the place of a pod that would
 * stay.
 */
export function isLeaving(pod: GCPod): boolean {
  return pod.metadata.deletionTimestamp !== undefined || isMarkedOrphan(pod);
}

export function exitsOf({ status }: GCPod): { finishedAt?: string; reason?: string }[] {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.flatMap(({ state }) => state?.terminated ?? []);
}

/** When the API server last took a change to the pod's status, by its own clock. A finished pod had finished by then. */
export function lastStatusWrite({ metadata: { managedFields = [] } }: GCPod): number | undefined {
  return latest(managedFields.filter(({ subresource }) => subresource === "status").map(({ time }) => time));
}

/** Pods record no finish time, so this is the best evidence of one in their status. It is by the node's clock. */
export function reportedFinish(pod: GCPod): number {
  const { metadata, status } = pod;
  const created = latest([metadata.creationTimestamp]) ?? 0;
  const lastExit = latest(exitsOf(pod).map(({ finishedAt }) => finishedAt));
  const lastTransition = latest(status?.conditions?.map(({ lastTransitionTime }) => lastTransitionTime) ?? []);
  // An init container's exit says nothing of when a pod ended whose main containers left no record.
  const isOnRecord = status?.containerStatuses?.every(({ state }) => latest([state?.terminated?.finishedAt])) ?? false;
  const evidence = isOnRecord ? lastExit : Math.max(lastExit ?? 0, lastTransition ?? 0) || undefined;
  return evidence ?? latest([status?.startTime]) ?? created;
}

/** Container runtimes report an unknown time as the epoch. */
function latest(timestamps: (string | undefined)[]): number | undefined {
  let found = 0;
  for (const timestamp of timestamps) found = Math.max(found, Date.parse(timestamp ?? "") || 0);
  return found || undefined;
}
