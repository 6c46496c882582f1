/** Rollouts that take turns, such as one for each zone's StatefulSet. */
import type { Members } from "../members.ts";
import type { NodeLookup } from "../nodes.ts";
import type { StatefulRollout } from "../resource.ts";
import { isHeldByBudget } from "./budget-wait.ts";
import { rank } from "./ranking.ts";
import type { RolloutState } from "./state.ts";

/** Another rollout of the same group. */
export interface OtherRollout {
  readonly rollout: StatefulRollout;
  /** Undefined if its StatefulSet does not exist. */
  readonly members: Members | undefined;
}

export interface GroupHealth {
  /** Whether every pod of the group's other StatefulSets is available. */
  readonly isGroupAvailable: boolean;
  /** Whether a pod of another StatefulSet is being replaced. A pod that is down and still waits for that does not count. */
  readonly isGroupRecovering: boolean;
}

export function groupHealthOf(others: readonly OtherRollout[], nodes: NodeLookup): GroupHealth {
  return {
    isGroupAvailable: !firstUnavailablePod(others),
    isGroupRecovering: others.some((it) => isRecovering(it, nodes)),
  };
}

/** Why it is not this rollout's turn in its group, or undefined if it is. */
export function groupWaitOf({ rollout, others, ranking, unavailable, drains }: RolloutState): string | undefined {
  const unready = firstUnavailablePod(others);
  if (unready) return `pod ${unready}, of the same group, is not ready`;
  const draining = others.find((it) => it.rollout.status?.drains?.length);
  // A rollout that is already disrupted holds all the others up, so it must not wait for them.
  const isDisrupted = unavailable.length + drains.length > 0;
  const first =
    draining ?? (isDisrupted ? undefined : firstAheadOf(rollout, ranking.candidates[0]?.score ?? 0, others));
  return first && `rollout ${first.rollout.metadata.name} goes first`;
}

function firstUnavailablePod(others: readonly OtherRollout[]): string | undefined {
  return others.map(({ members }) => members?.unavailable()[0]).find(Boolean);
}

function isRecovering({ rollout: { spec, status }, members }: OtherRollout, nodes: NodeLookup): boolean {
  if (status?.drains?.some(({ wasDown }) => wasDown)) return true;
  if (!members?.unavailable().length) return false;
  // The status lags, and has no UIDs. A pod that has the name of a pending pod may already be that pod's successor.
  const pending = new Set(status?.pending?.map(({ pod }) => pod));
  const { candidates } = rank(members, nodes, status?.moves ?? [], spec);
  const waiting = new Set(candidates.map(({ pod }) => pod.metadata.name).filter((name) => pending.has(name)));
  return members.unavailable().some((name) => !waiting.has(name));
}

/** A rollout is ahead if it has the more urgent pod, or else the earlier name. So each rollout finishes before the next. */
function firstAheadOf(
  { metadata }: StatefulRollout,
  score: number,
  others: readonly OtherRollout[],
): OtherRollout | undefined {
  // A score's lowest bit says only that the StatefulSet is being resized, which is no reason to move a pod.
  const urgency = (of: number): number => of >> 1;
  return others.find(({ rollout }) => {
    const { metadata: other, spec, status } = rollout;
    const theirs = urgency(status?.pending?.[0]?.score ?? 0);
    const isAhead = theirs > urgency(score) || (theirs === urgency(score) && other.name < metadata.name);
    // A rollout that cannot use its turn gives the turn up.
    return theirs > 0 && isAhead && !spec.paused && !isHeldByBudget(rollout);
  });
}
