import { ConflictError, formatTime, messageOf } from "../../index.ts";
import type { Leaver } from "./leavers.ts";
import { workloadName } from "./names.ts";
import type { Slot } from "./plan.ts";
import type { PoolStatus } from "./resource.ts";
import { isComplete, type Workload } from "./workload.ts";

/** So that the status of the largest owner fits in an object. */
const LONGEST_MESSAGE = 400;

export interface PoolReport extends PoolStatus {
  /** Its workload is as the template has it, though its pods may not be yet. */
  isUpdated: boolean;
}

type State = Pick<PoolStatus, "state" | "message">;

/** Sorted by pool. */
export function statusesOf(owner: string, slots: Slot[], leavers: Leaver[]): PoolReport[] {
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
    ...slots.map((it) => report(it.pool.name, it.live, failure(it.error) ?? stateOf(it), !it.wanted && !it.error)),
    ...leavers.map(({ pool, workload, due, error }) => {
      const leaving: State = { state: "Leaving", ...(due && { message: `it will be deleted at ${formatTime(due)}` }) };
      return report(pool, workload, failure(error) ?? leaving, false);
    }),
  ].sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** Losing a race is no failure. */
function failure(error: unknown): State | undefined {
  if (!error || error instanceof ConflictError) return undefined;
  return { state: "Failed", message: messageOf(error).slice(0, LONGEST_MESSAGE) };
}

function stateOf({ pool, live, wanted, restarts, error }: Slot): State {
  if (wanted && restarts && !error) return { state: "Waiting", message: "spec.maxUpdating is reached" };
  if (live && !wanted && isComplete(live)) return { state: "Ready" };
  return { state: "Progressing", ...(!pool.hasReadyNode && { message: "it has no ready node" }) };
}

/** Such as "a, b and 3 more". */
export function listOf(pools: PoolReport[]): string {
  const names = pools.slice(0, 5).map(({ name }) => name);
  return names.join(", ") + (pools.length > names.length ? ` and ${pools.length - names.length} more` : "");
}
