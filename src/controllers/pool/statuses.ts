import { ConflictError, formatTime, messageOf } from "../../index.ts";
import type { PoolPlan } from "./comparison.ts";
import { workloadName } from "./names.ts";
import type { Removal } from "./removals.ts";
import type { PoolStatus } from "./resource.ts";
import { isComplete, type Workload } from "./workload.ts";

/** These limits keep the status of the largest owner small enough to store. */
const LONGEST_MESSAGE = 400;
const MOST_MESSAGES = 100;
const MOST_LEAVING = 500;

export interface PoolReport extends PoolStatus {
  /** The pool's workload matches the template, though its pods may not yet. */
  isUpdated: boolean;
  /** The pool's workload is to be removed, though the removal may have failed. */
  isLeaving?: boolean;
}

type State = Pick<PoolStatus, "state" | "message">;

/** Gives a report for each workload, sorted by pool. */
export function statusesOf(owner: string, poolPlans: PoolPlan[], removals: Removal[]): PoolReport[] {
  const report = (name: string, live: Workload | undefined, state: State, isUpdated: boolean): PoolReport => ({
    name,
    workload: live?.metadata.name ?? workloadName(owner, name),
    replicas: live?.spec.replicas ?? 0,
    readyReplicas: live?.status?.readyReplicas ?? 0,
    isUpdated,
    ...state,
  });
  const keyOf = ({ name, workload }: PoolReport): string => `${name} ${workload}`;
  return [
    ...poolPlans.map((it) =>
      report(it.pool.name, it.live, failure(it.error) ?? stateOf(it), !it.needsWrite && !it.error),
    ),
    ...removals.map(({ pool, workload, due, error }) => {
      const leaving: State = { state: "Leaving", ...(due && { message: `it will be deleted at ${formatTime(due)}` }) };
      return { ...report(pool, workload, failure(error) ?? leaving, false), isLeaving: true };
    }),
  ].sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** A conflict only means that another write came first, so it is not reported as a failure. */
function failure(error: unknown): State | undefined {
  if (!error || error instanceof ConflictError) return undefined;
  return { state: "Failed", message: messageOf(error).slice(0, LONGEST_MESSAGE) };
}

function stateOf({ pool, definition, live, needsWrite, restarts, isPutOff, error }: PoolPlan): State {
  if (needsWrite && restarts && !isPutOff && !error)
    return { state: "Waiting", message: "spec.maxUpdating is reached" };
  const state = live && !needsWrite && isComplete(live) ? "Ready" : "Progressing";
  if (state === "Progressing" && !pool.hasReadyNode) return { state, message: "it has no ready node" };
  const [taint] = definition.otherTaints;
  if (!taint) return { state };
  return { state, message: `its nodes' taint ${taint} is taken for maintenance: only the template can tolerate it` };
}

/** The list for the status. It has only the first leaving pools and the first messages, with the messages of failures first. */
export function abridged(reports: PoolReport[]): PoolStatus[] {
  const unlisted = new Set(reports.filter(({ isLeaving }) => isLeaving).slice(MOST_LEAVING));
  const listed = reports.filter((it) => !unlisted.has(it));
  const failedFirst = listed.toSorted((a, b) => Number(b.state === "Failed") - Number(a.state === "Failed"));
  const explained = new Set(failedFirst.filter(({ message }) => message).slice(0, MOST_MESSAGES));
  return listed.map((report) => {
    const { isUpdated: _updated, isLeaving: _leaving, message, ...status } = report;
    return explained.has(report) ? { ...status, message } : status;
  });
}

/** Such as "a, b and 3 more". */
export function listOf(pools: PoolReport[]): string {
  const names = pools.slice(0, 5).map(({ name }) => name);
  return names.join(", ") + (pools.length > names.length ? ` and ${pools.length - names.length} more` : "");
}
