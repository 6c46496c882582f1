/** Which drains to begin. */
import { formatTime } from "../../../index.ts";
import type { Budget } from "../budget.ts";
import { hookKindOf } from "../hooks/index.ts";
import { MOST_OPEN_DRAINS } from "../limits.ts";
import { isRunning, isStuck } from "../members.ts";
import { OtherBudgets } from "../other-budgets.ts";
import type { Cause, DrainRecord, Spec, StatefulRollout } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import { Disruption } from "./disruption.ts";
import type { Candidate } from "./ranking.ts";
import { isLeaving, podOf, type RolloutState } from "./state.ts";

export interface PlannedDrain extends Pick<DrainRecord, "purpose" | "reasons" | "isStuck" | "wasDown"> {
  pod: RolledPod;
  /** The pod is stuck, and none of its containers is running. */
  runsNothing?: boolean;
}

interface NewDrains {
  allowed: PlannedDrain[];
  /** The first pod that someone else's budget keeps from being drained. */
  firstRefusal: { pod: RolledPod; cause: Cause } | undefined;
}

/**
 * The possible drains that the group and the budgets allow. No pod is drained that another budget would then keep,
 * serving nothing, for as long as that budget likes.
 */
export function drainsToBegin(
  state: RolloutState,
  allBudgets: readonly Budget[],
  mustWaitForGroup: boolean,
): NewDrains {
  const result: NewDrains = { allowed: [], firstRefusal: undefined };
  const wanted = possibleDrains(state).filter((it) => it.wasDown || !mustWaitForGroup);
  if (wanted.length === 0) return result;
  const budgets = new OtherBudgets(allBudgets, state.members);
  for (const record of state.drains) {
    const pod = podOf(state, record);
    if (pod && !isLeaving(state, record)) budgets.take(pod, record.purpose);
  }
  for (const planned of wanted) {
    const cause = budgets.take(planned.pod, planned.purpose);
    if (cause) result.firstRefusal ??= { pod: planned.pod, cause };
    else result.allowed.push(planned);
  }
  return result;
}

/** The drains that the rollout's own spec lets begin. Growing comes before any drain, and replacing before shrinking. */
export function possibleDrains(state: RolloutState): PlannedDrain[] {
  const { drains, spec, members, ranking, unavailable, size } = state;
  const room = MOST_OPEN_DRAINS - drains.length;
  if (!members.isObserved || members.replicas < (spec.replicas ?? 0) || room <= 0) return [];
  const open = new Set(drains.map(({ uid }) => uid));
  const candidates = ranking.candidates.filter(({ pod }) => !open.has(pod.metadata.uid));
  const isDown = ({ pod }: Candidate): boolean => members.untilAvailable(pod) === Infinity;
  const planned = drainsOfDownPods(state, candidates.filter(isDown), room);
  if (!state.isGroupAvailable || members.replicas < size) return planned;

  const spare = size > (spec.replicas ?? Infinity) ? members.nameAt(members.first + size - 1) : undefined;
  const isSpareDown = spare !== undefined && unavailable.includes(spare);
  const draining = new Set(drains.map(({ pod }) => pod));
  const disruption = new Disruption(state, [...unavailable, ...draining]);
  for (const { pod, reasons } of candidates.filter((it) => !isDown(it))) {
    const { name } = pod.metadata;
    if (planned.length === room) break;
    // A pod's last drain is cleaned up before its next begins.
    if ((isSpareDown && spare !== name) || draining.has(name) || !disruption.allows(name)) continue;
    disruption.add(name);
    planned.push({ pod, purpose: "Replace", reasons });
  }
  return drains.length + planned.length > 0 ? planned : drainOfSurplusPod(state);
}

/** The next step of a scale-down, for when no other drain is open or planned. */
function drainOfSurplusPod({ members, unavailable, size, surplusPod }: RolloutState): PlannedDrain[] {
  const pod = surplusPod && members.named(surplusPod);
  if (!pod || pod.metadata.deletionTimestamp || !isRunning(pod)) return [];
  const othersDown = unavailable.filter((name) => name !== surplusPod);
  const mayShrink = othersDown.length === 0 || (isStuck(pod) && othersDown.every((name) => !members.keeps(name, size)));
  return mayShrink ? [{ pod, purpose: "Remove", reasons: [], wasDown: unavailable.includes(pod.metadata.name) }] : [];
}

/**
 * Pods that are down must not wait for each other. But a pod that is not ready may still be part of a quorum, so such
 * pods do wait for the pods that are being replaced. Only a stuck pod that runs nothing waits for no other pod.
 */
function drainsOfDownPods(state: RolloutState, down: Candidate[], room: number): PlannedDrain[] {
  const { members, drains, unavailable, isGroupRecovering } = state;
  const draining = drains.filter((it) => !it.wasDown && podOf(state, it) && !isLeaving(state, it));
  const notYetReplaced = new Set([...down.map(({ pod }) => pod.metadata.name), ...draining.map(({ pod }) => pod)]);
  const recovering = unavailable.filter((name) => !notYetReplaced.has(name));
  const isOrdered = members.set.spec?.podManagementPolicy !== "Parallel";
  const disruption = new Disruption(
    state,
    recovering.filter((name) => !isOrdered || members.named(name)),
  );
  // Under OrderedReady, the missing pods above a pod are waiting for that pod, so only the missing pods below it count.
  const missingBelow = new Map<string, number>();
  let missing = 0;
  for (const name of isOrdered ? unavailable : []) {
    if (members.named(name)) missingBelow.set(name, missing);
    else missing++;
  }
  const planned: PlannedDrain[] = [];
  for (const { pod, reasons, isStuck } of down) {
    const { name } = pod.metadata;
    const runsNothing = isStuck && !isRunning(pod);
    if (planned.length === room) break;
    if (!runsNothing && (isGroupRecovering || !disruption.allows(name, missingBelow.get(name) ?? missing))) continue;
    disruption.add(name);
    planned.push({ pod, purpose: "Replace", reasons, isStuck, wasDown: true, runsNothing });
  }
  return planned;
}

export function recordOf(planned: PlannedDrain, rollout: StatefulRollout, spec: Spec, now: number): DrainRecord {
  const { pod, purpose, reasons, isStuck, wasDown } = planned;
  return {
    pod: pod.metadata.name,
    uid: pod.metadata.uid,
    ip: pod.status?.podIP,
    node: pod.spec?.nodeName,
    purpose,
    reasons,
    phase: "Starting",
    startedAt: formatTime(now),
    isStuck: isStuck || undefined,
    wasDown: wasDown || undefined,
    hook: hookKindOf(spec.drain) ? rollout.spec.drain : undefined,
  };
}
