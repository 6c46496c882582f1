/** How long another budget has been all that a rollout waits for. A condition keeps that time, to outlast a restart. */
import { findCondition, formatDuration } from "../../../index.ts";
import type { Cause, Spec, StatefulRollout } from "../resource.ts";

export const HELD_BY_BUDGET = "HeldByBudget";

const conditionOf = ({ status }: StatefulRollout) => findCondition(status?.conditions, HELD_BY_BUDGET);

export const isHeldByBudget = (rollout: StatefulRollout): boolean => conditionOf(rollout) !== undefined;

export function isHeldTooLong(rollout: StatefulRollout, { drain }: Spec, now: number): boolean {
  const since = conditionOf(rollout)?.lastTransitionTime;
  return !!since && now - Date.parse(since) >= drain.timeout;
}

export function budgetTimedOut({ message }: Cause, { drain }: Spec): Cause {
  return {
    reason: "BudgetTimedOut",
    message: `no pod could go for ${formatDuration(drain.timeout)}, which is spec.drain.timeout: ${message}`,
  };
}
