/** Rollouts that take turns, such as one for each zone's StatefulSet. */

import { isHeldByBudget } from "./budget-wait.ts";
import type { Members } from "../members.ts";
import { type Geography, rank } from "./ranking.ts";
import type { StatefulRollout } from "../resource.ts";

export interface Fellow {
  rollout: StatefulRollout;
  members: Members | undefined;
}

export function unreadyAmong(fellows: Fellow[]): string | undefined {
  return fellows.map(({ members }) => members?.unavailable()[0]).find(Boolean);
}

/** Whether a pod of another set is being replaced. One that is down and still waits for that does not count. */
export function isAnyRecovering(fellows: Fellow[], geography: Geography): boolean {
  return fellows.some(({ rollout: { spec, status }, members }) => {
    if (status?.drains?.some(({ wasDown }) => wasDown)) return true;
    if (!members?.unavailable().length) return false;
    // The status lags, and names pods only. One that it lists as pending may already be the successor of that pod.
    const pending = new Set(status?.pending?.map(({ pod }) => pod));
    const { candidates } = rank(members, geography, status?.moves ?? [], spec);
    const waiting = new Set(candidates.map(({ pod }) => pod.metadata.name).filter((name) => pending.has(name)));
    return members.unavailable().some((name) => !waiting.has(name));
  });
}

export function drainingAmong(fellows: Fellow[]): string | undefined {
  return fellows.find(({ rollout }) => rollout.status?.drains?.length)?.rollout.metadata.name;
}

/** The one that should go first: it has the more urgent pod, or else the earlier name. So each finishes before the next. */
export function aheadOf({ metadata }: StatefulRollout, score: number, fellows: Fellow[]): string | undefined {
  // The lowest bit is no reason to move a pod.
  const urgency = (of: number): number => of >> 1;
  return fellows.find(({ rollout }) => {
    const { metadata: other, spec, status } = rollout;
    const theirs = urgency(status?.pending?.[0]?.score ?? 0);
    const isAhead = theirs > urgency(score) || (theirs === urgency(score) && other.name < metadata.name);
    // One that cannot use its turn gives it up.
    return theirs > 0 && isAhead && !spec.paused && !isHeldByBudget(rollout);
  })?.rollout.metadata.name;
}
