import { isConditionTrue, isFinished } from "../../index.ts";
import type { Verdict } from "./finished.ts";
import { type GCNode, type GCPod, isForceDeleted, isMarkedOrphan } from "./pods.ts";
import type { Sweep } from "./settings.ts";

const OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service";
/** The server deletes a pod in two steps, moments apart. After this long, the second step is not coming. */
const INTERRUPTED_AFTER = 5000;

export function isOutOfService({ spec, status }: GCNode): boolean {
  return (
    !isConditionTrue(status?.conditions, "Ready") && !!spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT)
  );
}

/** Whether the pod is finished and deleted, and waits only for the owners of its finalizers. */
export function isHeld(pod: GCPod): boolean {
  return isFinished(pod.status) && isForceDeleted(pod) && !!pod.metadata.finalizers?.length;
}

/**
 * The sweeps that look at one pod and its cached node.
 * An `orphaned` verdict is only a suspicion until the quarantine and a live read confirm it.
 */
export function sweep(pod: GCPod, node: GCNode | undefined, sweeps: readonly Sweep[]): Verdict | undefined {
  const { deletionTimestamp } = pod.metadata;
  const nodeName = pod.spec?.nodeName;
  if (isHeld(pod)) return undefined;
  if (deletionTimestamp && isFinished(pod.status) && isForceDeleted(pod)) {
    const message = "it was deleted with no grace period and has no finalizer, but that request was cut short";
    return { reason: "interrupted", message, notBefore: Date.parse(deletionTimestamp) + INTERRUPTED_AFTER };
  }
  if (sweeps.includes("orphaned") && isMarkedOrphan(pod)) {
    return { reason: "interrupted", message: `it was failed because its node, ${nodeName}, was gone, but not deleted` };
  }
  if (sweeps.includes("out-of-service") && deletionTimestamp && node && isOutOfService(node)) {
    return {
      reason: "out-of-service",
      message: `it is terminating on ${nodeName}, which is not ready and is tainted out-of-service`,
    };
  }
  if (sweeps.includes("orphaned") && nodeName && !node) {
    return { reason: "orphaned", message: `its node, ${nodeName}, no longer exists` };
  }
  if (sweeps.includes("unscheduled") && deletionTimestamp && !nodeName) {
    return { reason: "unscheduled", message: "it is terminating, and has no node to finish that" };
  }
  return undefined;
}
