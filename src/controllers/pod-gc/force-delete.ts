import { type Client, formatTime, isFinished } from "../../index.ts";
import type { Verdict } from "./finished.ts";
import { GCPod, ORPHAN_REASON } from "./pods.ts";

/**
 * Deletes the pod exactly as it was judged: any change since, to its labels or phase say, is a ConflictError.
 * Gives false if it was already gone. With `keepsPod` it is only set to Failed.
 */
export async function forceDelete(
  pod: GCPod,
  { reason, message, keepsPod }: Verdict,
  client: Client,
  now: number,
): Promise<boolean> {
  let target = pod;
  // No kubelet will give this pod a final phase, and its owner waits for one.
  if (!isFinished(pod.status)) {
    const observedGeneration = pod.metadata.generation;
    const disruption = {
      type: "DisruptionTarget",
      status: "True",
      reason: ORPHAN_REASON,
      message: `${keepsPod ? "Failed" : "Deleted"} because ${message}`,
      lastTransitionTime: formatTime(now),
      observedGeneration,
    };
    const status = {
      phase: "Failed",
      observedGeneration,
      conditions: reason === "orphaned" ? [disruption] : undefined,
    } as const;
    target = await client.patch(GCPod, pod, { strategic: { status } }, { subresource: "status", ifUnchanged: true });
  }
  return keepsPod || client.delete(GCPod, target, { gracePeriodSeconds: 0, ifUnchanged: true });
}
