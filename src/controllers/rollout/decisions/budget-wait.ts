/** How long another budget has been all that a rollout waits for. It is kept in a condition, which outlasts a restart. */
import { formatDuration } from "../../../index.ts";
import type { Hold } from "./ranking.ts";
import type { Spec, StatefulRollout } from "../resource.ts";

export const HELD_BY_BUDGET = "HeldByBudget";

const conditionOf = ({ status }: StatefulRollout) => status?.conditions?.find(({ type }) => type === HELD_BY_BUDGET);

export const isHeldByBudget = (rollout: StatefulRollout): boolean => conditionOf(rollout) !== undefined;

export function isHeldTooLong(rollout: StatefulRollout, { drain }: Spec, now: number): boolean {
  const since = conditionOf(rollout)?.lastTransitionTime;
  return !!since && now - Date.parse(since) >= drain.timeout;
}

export function budgetTimedOut({ message }: Hold, { drain }: Spec): Hold {
  return {
    reason: "BudgetTimedOut",
    message: `no pod could go for ${formatDuration(drain.timeout)}, which is spec.drain.timeout: ${message}`,
  };
}
