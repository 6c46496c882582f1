/** What to report when the provider no longer has a pod. */
import { limiters } from "../../index.ts";
import type { ContainerReport, PodReport } from "../reports.ts";
import { exitOf, statusesIn } from "./container-status.ts";
import type { NodePod, Workload } from "./workload.ts";

/** No process exits with this, so a loss can be told from a kill. */
const LOST = { exitCode: -137, reason: "NotFound", message: "the provider no longer has the pod" };
const TERMINATED = { reason: "Terminated", message: "the pod was deleted" };
/** As for a container that crashes: the first restart is at once, and a good run clears the record. */
const backoff = limiters.exponential("10s", "5m");
const GOOD_RUN = 600_000;

/** Only a pod that runs for ever ends well by being stopped. A Job must not count one that was cut short as done. */
export function reportOfDeletion({ spec }: NodePod): PodReport {
  return spec?.restartPolicy === "Always"
    ? { phase: "Succeeded", ...TERMINATED }
    : { phase: "Failed", exitCode: 143, ...TERMINATED };
}

/** Fails the workload if its policy forbids a restart, and otherwise counts one for each container that had started. */
export function recordLoss(workload: Workload, now: number): void {
  const { pod } = workload;
  if (pod.spec?.restartPolicy === "Never") {
    workload.report = { phase: "Failed", ...LOST };
    return;
  }
  const earlier = now - workload.heldSince < GOOD_RUN ? (workload.losses?.count ?? 0) : 0;
  workload.losses = { count: earlier + 1, retryAt: now + (earlier && backoff(earlier, workload.key)) };
  const containers: Record<string, ContainerReport> = {};
  workload.forgotten = new Map();
  for (const { name, state, restartCount } of statusesIn(pod)) {
    if (state?.terminated) {
      containers[name] = { state: "terminated", ...exitOf(state.terminated) };
      continue;
    }
    const hadRun = !state?.waiting || pod.status?.phase === "Running";
    const last = { ...LOST, startedAt: Date.parse(state?.running?.startedAt ?? "") || undefined };
    workload.forgotten.set(name, { restarts: restartCount + Number(hadRun), last: hadRun ? last : undefined });
  }
  workload.report = { phase: "Pending", containers };
}
