/** What a rollout's status says of a scene. */
import { type Condition, formatDuration, formatSelector, parseSelector, withCondition } from "../../../index.ts";
import { HELD_BY_BUDGET } from "./budget-wait.ts";
import { type Members, refusalOf } from "../members.ts";
import { WAITING_FOR_BUDGET } from "../other-budgets.ts";
import type { Hold } from "./ranking.ts";
import type { DrainRecord, Move, Spec, StatefulRollout } from "../resource.ts";
import type { Scene } from "./state.ts";

const MOST_LISTED = 100;

type Status = NonNullable<StatefulRollout["status"]>;

export function countsOf({ members, ranking: { candidates } }: Scene): Status {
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
export const isStandingStill = (scene: Scene, drains: DrainRecord[]): boolean =>
  drains.every((it) => it.phase === "Drained" && scene.podOf(it) && !scene.isLeaving(it));

/** What it is doing, or undefined if it has nothing to do. */
export function activityOf(
  scene: Scene,
  drains: DrainRecord[],
  turn: string | undefined,
  budgetWait: Hold | undefined,
): Hold | undefined {
  const { members, ranking, unavailable, size } = scene;
  const [drain] = drains;
  const waiting = unavailable[0] && `waiting for ${unavailable.slice(0, 5).join(", ")}`;
  if (budgetWait && isStandingStill(scene, drains)) return budgetWait;
  if (drain) {
    const detail = drain.phase === "Drained" && !scene.isLeaving(drain) ? (waiting ?? turn) : drain.message;
    const state = scene.podOf(drain) ? drain.phase.toLowerCase() : "gone";
    return { reason: "Draining", message: `pod ${drain.pod} is ${state}${detail ? `: ${detail}` : ""}` };
  }
  if (!members.isObserved) return { reason: "WaitingForStatefulSet", message: "its status does not show its spec yet" };
  if (waiting) return { reason: "WaitingForPods", message: waiting };
  if (ranking.candidates.length === 0 && size === members.replicas) return undefined;
  return turn
    ? { reason: "WaitingForGroup", message: turn }
    : { reason: "Progressing", message: "it is about to move a pod" };
}

/** Ready is true only when there is nothing to do. Stalled is true when that takes a person. `held` is a budget's objection. */
export function conditionsOf(
  { metadata, status }: StatefulRollout,
  activity: Hold | undefined,
  stall: Hold | undefined,
  held: Hold | undefined,
  now: number,
): Condition[] {
  // Stalled already says that there is a second budget, so Ready can say what that budget is waiting for.
  const isBudgetWait = activity?.reason === WAITING_FOR_BUDGET && stall?.reason === "OtherBudget";
  const state = isBudgetWait ? activity : (stall ?? activity);
  const conditions: Condition[] = [
    {
      type: "Ready",
      status: state ? "False" : "True",
      ...(state ?? { reason: "UpToDate", message: "no pod needs to be moved" }),
    },
    { type: "Stalled", status: stall ? "True" : "False", ...(stall ?? { reason: "NotStalled" }) },
  ];
  if (held) conditions.push({ type: HELD_BY_BUDGET, status: "True", ...held });
  const stored = (status?.conditions as Condition[] | undefined) ?? [];
  const before: readonly Condition[] = stored.filter(({ type }) => held || type !== HELD_BY_BUDGET);
  return [
    ...conditions.reduce(
      (all, it) => withCondition(all, { ...it, observedGeneration: metadata.generation }, now),
      before,
    ),
  ];
}

export function overdue(drains: DrainRecord[], { drain: { timeout } }: Spec, now: number): Hold[] {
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

export function unschedulable(members: Members, moves: Move[]): Hold[] {
  const forced = new Map(
    moves.filter(({ reasons }) => reasons.includes("UnschedulableNode")).map((it) => [it.pod, it]),
  );
  return members.pods.flatMap((pod) => {
    const { name } = pod.metadata;
    const refusal = refusalOf(pod);
    const move = forced.get(name);
    const hint = move ? ` It was moved off node ${move.from.at(-1)}: if it can run only there, uncordon that.` : "";
    const message = `pod ${name} cannot be scheduled.${hint} The scheduler says: ${refusal}`;
    return refusal === undefined ? [] : { reason: "PodUnschedulable", message };
  });
}

/** The pods that have kept others waiting for longer than a drain may take, and when the next will have. */
export function longUnready(
  { members, ranking, top }: Scene,
  { drain: { timeout } }: Spec,
  now: number,
): { holds: Hold[]; dueIn: number } {
  const unready = (ranking.candidates.length > 0 || top ? members.pods : []).flatMap(
    ({ metadata: { name }, status }) => {
      const since = status?.conditions?.find(
        ({ type, status }) => type === "Ready" && status !== "True",
      )?.lastTransitionTime;
      return since ? { name, left: Date.parse(since) + timeout - now } : [];
    },
  );
  const message = `has not been ready for ${formatDuration(timeout)}, and others wait for it`;
  return {
    holds: unready
      .filter(({ left }) => left <= 0)
      .map(({ name }) => ({ reason: "PodNotReady", message: `pod ${name} ${message}` })),
    dueIn: unready.reduce((soonest, { left }) => (left > 0 ? Math.min(soonest, left) : soonest), Infinity),
  };
}
