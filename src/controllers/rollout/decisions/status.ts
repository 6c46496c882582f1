/** What a rollout's status says of its state. */
import {
  type Condition,
  findCondition,
  formatDuration,
  formatSelector,
  parseSelector,
  withCondition,
} from "../../../index.ts";
import { schedulingFailureOf } from "../members.ts";
import { WAITING_FOR_BUDGET } from "../other-budgets.ts";
import type { Cause, RolloutStatus, StatefulRollout } from "../resource.ts";
import { budgetTimedOut, HELD_BY_BUDGET, isHeldTooLong } from "./budget-wait.ts";
import { isLeaving, podOf, type RolloutState } from "./state.ts";

const MOST_LISTED = 100;

/** What a sync came up against, which the state alone does not show. */
export interface SyncResult {
  /** Why it is not this rollout's turn in its group. */
  groupWait?: string | undefined;
  /** The first thing that someone else's budget has put off. */
  budgetWait?: Cause | undefined;
  /** Set if departing pods that run nothing are kept. */
  scaleDownRefusal?: Cause | undefined;
  /** Whether a drained pod has been deleted, evicted or scaled away. */
  hasRemovedPod: boolean;
  /** Milliseconds until something falls due that no event will tell of. */
  dueIn: number;
}

export const NOTHING_SYNCED: Readonly<SyncResult> = { hasRemovedPod: false, dueIn: Infinity };

/** What one reconcile has to report. */
export interface Findings {
  /** What the rollout is doing, or undefined if it has nothing to do. */
  activity: Cause | undefined;
  /** What only a person can put right, the most important first. */
  stalls: Cause[];
  /** Set if another budget is all that the rollout waits for. */
  heldByBudget?: Cause | undefined;
  counts?: RolloutStatus;
  /** Milliseconds until the rollout must be reconciled again, even with no event. */
  dueIn: number;
}

interface Faults {
  hookFailures: readonly Cause[];
  /** The budgets of others that clash with the rollout's own. */
  budgetClashes: readonly Cause[];
}

export function findingsOf(state: RolloutState, result: SyncResult, faults: Faults, now: number): Findings {
  const { rollout, spec, members, ranking } = state;
  const { budgetWait, groupWait, scaleDownRefusal, hasRemovedPod } = result;
  // A wait for a budget usually ends by itself, so it is no stall at first. Any other refusal by a budget is a stall.
  const wait = budgetWait?.reason === WAITING_FOR_BUDGET ? budgetWait : undefined;
  const refusal = wait ? undefined : budgetWait;
  const heldByBudget = !hasRemovedPod && areAllDrained(state) ? budgetWait : undefined;
  const timedOut = heldByBudget && wait && isHeldTooLong(rollout, spec, now) ? budgetTimedOut(wait, spec) : undefined;
  const unready = longUnreadyPods(state, now);
  const untilAvailable = members.pods.map((it) => members.untilAvailable(it) || Infinity);
  return {
    activity: spec.paused ? { reason: "Paused", message: "spec.paused is true" } : activityOf(state, groupWait, wait),
    stalls: [
      ...overdueDrains(state, now),
      ...faults.hookFailures,
      ...[scaleDownRefusal, refusal, timedOut].filter((it) => it !== undefined),
      ...unschedulablePods(state),
      ...ranking.stalls,
      ...unready.stalls,
      ...faults.budgetClashes,
    ],
    heldByBudget,
    counts: countsOf(state),
    dueIn: untilAvailable.reduce((a, b) => Math.min(a, b), Math.min(result.dueIn, unready.dueIn)),
  };
}

/** The one cause that the condition Stalled gives: the reason of the first stall, with the messages of the first five. */
export function stallOf({ stalls }: Findings): Cause | undefined {
  const messages = stalls.slice(0, 5).map(({ message }) => message);
  return stalls[0] && { reason: stalls[0].reason, message: messages.join("; ") };
}

/** Ready is true only when there is nothing to do. Stalled is true when the rollout needs a person. */
export function conditionsOf({ metadata, status }: StatefulRollout, findings: Findings, now: number): Condition[] {
  const { activity, heldByBudget } = findings;
  const stall = stallOf(findings);
  // Stalled already says that there is a second budget, so Ready can say what that budget is waiting for.
  const isBudgetWait = activity?.reason === WAITING_FOR_BUDGET && stall?.reason === "OtherBudget";
  const whyNotReady = isBudgetWait ? activity : (stall ?? activity);
  const conditions: Condition[] = [
    {
      type: "Ready",
      status: whyNotReady ? "False" : "True",
      ...(whyNotReady ?? { reason: "UpToDate", message: "no pod needs to be moved" }),
    },
    { type: "Stalled", status: stall ? "True" : "False", ...(stall ?? { reason: "NotStalled" }) },
  ];
  if (heldByBudget) conditions.push({ type: HELD_BY_BUDGET, status: "True", ...heldByBudget });
  const stored = (status?.conditions as Condition[] | undefined) ?? [];
  const before: readonly Condition[] = stored.filter(({ type }) => heldByBudget || type !== HELD_BY_BUDGET);
  return [
    ...conditions.reduce(
      (all, it) => withCondition(all, { ...it, observedGeneration: metadata.generation }, now),
      before,
    ),
  ];
}

function countsOf({ members, ranking: { candidates } }: RolloutState): RolloutStatus {
  return {
    replicas: members.pods.length,
    readyReplicas: members.pods.filter((it) => members.untilAvailable(it) === 0).length,
    pendingReplicas: candidates.length,
    selector: formatSelector(parseSelector(members.set.spec?.selector ?? {})),
    pending: candidates
      .slice(0, MOST_LISTED)
      .map(({ pod, score, reasons }) => ({ pod: pod.metadata.name, score, reasons })),
  };
}

/** Whether the open drains, if any, have done their work and only wait for their pods to be let go. */
function areAllDrained(state: RolloutState): boolean {
  return state.drains.every((it) => it.phase === "Drained" && podOf(state, it) && !isLeaving(state, it));
}

function activityOf(
  state: RolloutState,
  groupWait: string | undefined,
  budgetWait: Cause | undefined,
): Cause | undefined {
  const { members, ranking, unavailable, size } = state;
  const [drain] = state.drains;
  const waiting = unavailable[0] && `waiting for ${unavailable.slice(0, 5).join(", ")}`;
  if (budgetWait && areAllDrained(state)) return budgetWait;
  if (drain) {
    const detail = drain.phase === "Drained" && !isLeaving(state, drain) ? (waiting ?? groupWait) : drain.message;
    const phase = podOf(state, drain) ? drain.phase.toLowerCase() : "gone";
    return { reason: "Draining", message: `pod ${drain.pod} is ${phase}${detail ? `: ${detail}` : ""}` };
  }
  if (!members.isObserved) return { reason: "WaitingForStatefulSet", message: "its status does not show its spec yet" };
  if (waiting) return { reason: "WaitingForPods", message: waiting };
  if (ranking.candidates.length === 0 && size === members.replicas) return undefined;
  return groupWait
    ? { reason: "WaitingForGroup", message: groupWait }
    : { reason: "Progressing", message: "it is about to move a pod" };
}

function overdueDrains({ drains, spec }: RolloutState, now: number): Cause[] {
  const { timeout } = spec.drain;
  return drains
    .filter(
      ({ startedAt, phase }) =>
        (phase === "Starting" || phase === "Draining") && now - Date.parse(startedAt) >= timeout,
    )
    .map(({ pod }) => ({
      reason: "DrainTimedOut",
      message: `pod ${pod} is not drained after ${formatDuration(timeout)}, which is spec.drain.timeout. It is kept, and its drain goes on`,
    }));
}

function unschedulablePods({ members, moves }: RolloutState): Cause[] {
  const forced = new Map(
    moves.filter(({ reasons }) => reasons.includes("UnschedulableNode")).map((it) => [it.pod, it]),
  );
  return members.pods.flatMap((pod) => {
    const { name } = pod.metadata;
    const failure = schedulingFailureOf(pod);
    const move = forced.get(name);
    const hint = move ? ` It was moved off node ${move.from.at(-1)}: if it can run only there, uncordon that.` : "";
    const message = `pod ${name} cannot be scheduled.${hint} The scheduler says: ${failure}`;
    return failure === undefined ? [] : { reason: "PodUnschedulable", message };
  });
}

/** The unready pods that have kept others waiting for longer than a drain may take, and the time until the next has. */
function longUnreadyPods(state: RolloutState, now: number): { stalls: Cause[]; dueIn: number } {
  const { members, ranking, surplusPod, spec } = state;
  const { timeout } = spec.drain;
  const isAnyWaiting = ranking.candidates.length > 0 || surplusPod !== undefined;
  const unready = (isAnyWaiting ? members.pods : []).flatMap(({ metadata: { name }, status }) => {
    const ready = findCondition(status?.conditions, "Ready");
    const since = ready?.status === "True" ? undefined : ready?.lastTransitionTime;
    return since ? { name, left: Date.parse(since) + timeout - now } : [];
  });
  const message = `has not been ready for ${formatDuration(timeout)}, and others wait for it`;
  return {
    stalls: unready
      .filter(({ left }) => left <= 0)
      .map(({ name }) => ({ reason: "PodNotReady", message: `pod ${name} ${message}` })),
    dueIn: unready.reduce((soonest, { left }) => (left > 0 ? Math.min(soonest, left) : soonest), Infinity),
  };
}
