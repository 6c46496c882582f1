/** What becomes of a drain that has begun: whether to undo it, and whether its pod may go. */
import { readAs } from "../../../index.ts";
import type { Budget } from "../budget.ts";
import { hookKindOf } from "../hooks/index.ts";
import { isSafeToReplace } from "../hooks/stopped-pods.ts";
import { isRunning, isStuck, type Members, restartsOf } from "../members.ts";
import { OtherBudgets } from "../other-budgets.ts";
import { type DrainRecord, type DrainSpec, drainShape } from "../resource.ts";
import { DRAINING, type RolledPod } from "../views.ts";
import { Disruption } from "./disruption.ts";
import { TIME_TO_START } from "./size.ts";
import { isLeaving, podOf, type RolloutState } from "./state.ts";

/** Whether the drain's hook has not started, and has noted nothing. */
export const isUntouched = ({ restarts, memo }: DrainRecord): boolean => restarts === undefined && !memo;

/** `spec.drain` as it was when the drain began. */
export function recordedSpecOf({ hook }: DrainRecord): DrainSpec {
  return readAs(drainShape, hook, "status.drains.hook");
}

/** Whether the spec has gone over to another hook since the drain began. */
export function isSuperseded(drain: DrainRecord, spec: DrainSpec): boolean {
  return hookKindOf(spec) !== (drain.hook && hookKindOf(recordedSpecOf(drain)));
}

/** `hasWaitedTooLong` says that another budget has held the rollout for `spec.drain.timeout`. */
export function shouldUndo(
  state: RolloutState,
  drain: DrainRecord,
  budgets: readonly Budget[],
  hasWaitedTooLong: boolean,
): boolean {
  if (isSuperseded(drain, state.spec.drain) || blocksDownPod(state, drain, budgets)) return true;
  // A drained pod serves nothing and may hold a lock. Once undone, the pod is not drained again until the budget allows.
  if (hasWaitedTooLong && drain.phase === "Drained" && isKeptByBudget(state, drain, budgets)) return true;
  // While the StatefulSet's status lags, every pod looks current, and so no drain looks wanted.
  return state.members.isObserved && !isWanted(state, drain);
}

/** Whether the drained pod cannot go while another pod is down, and holds a lock that the other pod's drain needs. */
function blocksDownPod(state: RolloutState, drain: DrainRecord, budgets: readonly Budget[]): boolean {
  const isDownPodWaiting = state.drains.some((it) => it.wasDown && it.phase === "Starting" && podOf(state, it));
  if (!podOf(state, drain) || drain.phase !== "Drained" || !drain.lock || !isDownPodWaiting) return false;
  return !mayFinish(state, drain, []) || isKeptByBudget(state, drain, budgets);
}

function isKeptByBudget(state: RolloutState, drain: DrainRecord, budgets: readonly Budget[]): boolean {
  const pod = podOf(state, drain);
  return !!pod && !!new OtherBudgets(budgets, state.members).take(pod, drain.purpose);
}

function isWanted(state: RolloutState, drain: DrainRecord): boolean {
  if (drain.phase === "Undoing") return false;
  if (drain.purpose === "Remove") return drain.pod === state.surplusPod;
  // A person calls a drain off by taking the annotation away.
  const isMarked = podOf(state, drain)?.metadata.annotations?.[DRAINING] !== undefined;
  return isMarked || state.candidatesByUid.has(drain.uid);
}

/** Whether a drained pod can go now, beside the pods in `going`. Other pods may have failed since its drain began. */
export function mayFinish(state: RolloutState, drain: DrainRecord, going: readonly string[]): boolean {
  const { members, unavailable, isGroupAvailable } = state;
  if (!podOf(state, drain) || isLeaving(state, drain) || !isWanted(state, drain) || !members.isObserved) return false;
  if (drain.wasDown && unavailable.includes(drain.pod)) return true;
  return isGroupAvailable && new Disruption(state, [...unavailable, ...going]).allows(drain.pod);
}

/** Whether a drain of the pod's node may be waiting on our budget, and should get a chance to evict the pod itself. */
export function shouldOpenToEviction({ spec, nodes }: RolloutState, drain: DrainRecord, pod: RolledPod): boolean {
  return spec.disruptionBudget && !!nodes.named(pod.spec?.nodeName)?.isUnschedulable && drain.purpose === "Replace";
}

/** Compares two readings of one pod. A pod that has gone or appeared, or has stopped or begun running, counts too. */
export function hasRestarted(before: RolledPod | undefined, after: RolledPod | undefined): boolean {
  if (!before || !after) return before !== after;
  return restartsOf(before) !== restartsOf(after) || isRunning(before) !== isRunning(after);
}

/** The fields of a record that change when its pod is found to be stuck, or to be ready again. */
export type StuckChange = Partial<Pick<DrainRecord, "isStuck" | "wasDown" | "purpose" | "reasons">>;

/** A crash-looping pod runs now and then, so its drain may have begun before the pod was seen to be stuck. */
export function stuckChangeOf(state: RolloutState, drain: DrainRecord, pod: RolledPod, now: number): StuckChange {
  const { members, candidatesByUid } = state;
  const hasHadTimeToStart = now - Date.parse(drain.startedAt) >= TIME_TO_START;
  const mayCountAsStuck = members.isOutdated(pod) || (drain.purpose === "Remove" && hasHadTimeToStart);
  let change: StuckChange = {};
  if (mayCountAsStuck && isStuck(pod) && isUntouched(drain)) {
    change = { isStuck: true, wasDown: true };
    // A departing pod that a newer template may mend is replaced first, and drained once it runs.
    const candidate = candidatesByUid.get(drain.uid);
    if (candidate?.isStuck) change = { ...change, purpose: "Replace", reasons: candidate.reasons };
  }
  const isReady = members.untilAvailable(pod) < Infinity;
  return isReady ? { ...change, isStuck: undefined } : change;
}

/**
 * A stuck pod is as a rule replaced undrained. Gives whether that could lose data for which a scale-down to `replicas`
 * would keep the pod.
 */
export function risksData(drain: DrainRecord, members: Members, replicas: number | undefined): boolean {
  const pod = members.named(drain.pod);
  const isDeparting = !members.keeps(drain.pod, replicas);
  return drain.purpose === "Replace" && !!drain.isStuck && isDeparting && !!pod && !isSafeToReplace(pod, members.set);
}
