/** What to report when the provider no longer has a pod. */
import type { ContainerReport, Exit, PodReport } from "../reports.ts";
import { exitOf, statusesIn } from "./container-status.ts";
import type { NodePod } from "./node-pod.ts";

/** No process exits with this code, so a loss can be told from a kill. */
const LOST = { exitCode: -137, reason: "NotFound", message: "the provider no longer has the pod" };
const TERMINATED = { reason: "Terminated", message: "the pod was deleted" };

/** By container's name, the restarts and the last run from before the provider lost the pod. */
export type LostRuns = ReadonlyMap<string, { restarts: number; last: Exit | undefined }>;

export interface Loss {
  report: PodReport;
  /** Undefined if the pod is not restarted. */
  lostRuns: LostRuns | undefined;
}

/** Only a pod that runs for ever succeeds by being stopped. A Job must not count a pod that was cut short as done. */
export function reportOfDeletion({ spec }: NodePod): PodReport {
  return spec?.restartPolicy === "Always"
    ? { phase: "Succeeded", ...TERMINATED }
    : { phase: "Failed", exitCode: 143, ...TERMINATED };
}

/** A lost pod fails if its policy forbids a restart. Otherwise each container that had started counts one restart. */
export function lossOf(pod: NodePod): Loss {
  if (pod.spec?.restartPolicy === "Never") return { report: { phase: "Failed", ...LOST }, lostRuns: undefined };
  const containers: Record<string, ContainerReport> = {};
  const lostRuns = new Map<string, { restarts: number; last: Exit | undefined }>();
  for (const { name, state, restartCount } of statusesIn(pod)) {
    if (state?.terminated) {
      containers[name] = { state: "terminated", ...exitOf(state.terminated) };
      continue;
    }
    const hadRun = !state?.waiting || pod.status?.phase === "Running";
    const last = { ...LOST, startedAt: Date.parse(state?.running?.startedAt ?? "") || undefined };
    lostRuns.set(name, { restarts: restartCount + Number(hadRun), last: hadRun ? last : undefined });
  }
  return { report: { phase: "Pending", containers }, lostRuns };
}
