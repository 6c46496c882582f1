/** What becomes of the pods of a manager that has stopped. Their processes end with it, or as soon as it is back. */

import { setTimeout as realDelay } from "node:timers/promises";
import { isFinished } from "../../index.ts";
import type { ContainerReport, PodReport } from "../reports.ts";
import { ProcessTree } from "./process-tree.ts";
import type { PodRecord } from "./state-folder.ts";

/** The longest that the manager's own stop or start waits for a pod. */
export const LONGEST_GRACE = 20_000;
const CHECK_PERIOD = 50;
const CUT_SHORT = { reason: "ManagerStopped", message: "its processes were ended when the node's manager stopped" };

export function markOf(uid: string, container: string): string {
  return `${uid}/${container}`;
}

/** Ends what a crashed manager left running. Gives how many processes that was. */
export async function killLeftovers({ metadata, userId, report, leaders, gracePeriod }: PodRecord): Promise<number> {
  const counts = Object.keys(report.containers ?? {}).map(async (name) => {
    const tree = new ProcessTree(markOf(metadata.uid, name), userId, leaders[name]);
    const count = await tree.signal("SIGTERM");
    for (let left = Math.min(gracePeriod, LONGEST_GRACE); left > 0; left -= CHECK_PERIOD) {
      if ((await tree.members()).length === 0) break;
      await realDelay(CHECK_PERIOD);
    }
    await tree.kill();
    return count;
  });
  return (await Promise.all(counts)).reduce((sum, count) => sum + count, 0);
}

/** The status of a pod with no process left. A pod that must not run twice has failed, and any other is waiting. */
export function reportOfStopped({ report, restartPolicy }: PodRecord): PodReport {
  if (isFinished(report)) return report;
  const isFinal = restartPolicy === "Never";
  const containers = Object.entries(report.containers ?? {}).map(([name, was]): [string, ContainerReport] => {
    if (was.state === "terminated") return [name, was];
    const now = isFinal ? ({ state: "terminated", exitCode: 137 } as const) : ({ state: "waiting" } as const);
    return [name, { ...was, ...now, ...CUT_SHORT }];
  });
  return {
    ...report,
    ...CUT_SHORT,
    phase: isFinal ? "Failed" : report.phase,
    containers: Object.fromEntries(containers),
  };
}

/** The containers that have succeeded, under this manager or an earlier one. */
export function completedIn(record: PodRecord | undefined): Record<string, ContainerReport> {
  const containers = Object.entries(record?.report.containers ?? {});
  return Object.fromEntries(containers.filter(([, { state, exitCode }]) => state === "terminated" && exitCode === 0));
}
