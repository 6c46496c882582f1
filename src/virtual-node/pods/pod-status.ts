import { formatTime, isConditionTrue, isFinished } from "../../index.ts";
import type { PodReport } from "../reports.ts";
import { areSame, type ContainerStatus, containerStatusesOf, statusesIn } from "./container-status.ts";
import type { NodePod } from "./node-pod.ts";
import type { TrackedPod } from "./tracked-pod.ts";

const KILLED = 137;

export interface StatusContext {
  now: number;
  isNodeReady: boolean;
  hostIP: string | undefined;
  /** Whether the API server stores `observedGeneration`. It does by default from Kubernetes 1.34. */
  keepsGenerations: boolean;
}

export function hasStarted(pod: NodePod): boolean {
  return pod.status?.phase === "Running" || statusesIn(pod).some(({ state }) => state?.running ?? state?.terminated);
}

/** This controller's fields that the API's copy has wrong, as a strategic merge patch. Undefined if there are none. */
export function statusPatchFor(tracked: TrackedPod, context: StatusContext): object | undefined {
  const old = tracked.pod.status ?? {};
  if (isFinished(old)) return undefined;
  const report = reportFor(tracked);
  const why = report ?? tracked.state.syncProblem ?? tracked.reported.invalidReport;
  if (!why) return undefined;
  const patch: Record<string, unknown> = report ? changesFor(tracked, report, context) : {};
  if ((why.reason ?? "") !== (old.reason ?? "")) patch.reason = why.reason ?? null;
  if ((why.message ?? "") !== (old.message ?? "")) patch.message = why.message ?? null;
  const { generation } = tracked.state;
  const isBehind = generation !== undefined && generation !== old.observedGeneration;
  // `observedGeneration` is sent with any other change too, which shows when a server has begun to store it.
  const isNeeded = Object.keys(patch).length > 0 || (isBehind && tracksGenerations(tracked, context));
  return isNeeded ? { ...patch, observedGeneration: generation } : undefined;
}

/** A server that has stopped storing `observedGeneration` still stores it for a pod that already has one. */
function tracksGenerations({ pod, state }: TrackedPod, { keepsGenerations }: StatusContext): boolean {
  return state.generation !== undefined && (keepsGenerations || !!pod.status?.observedGeneration);
}

/**
 * The provider's report, with the controller's own findings laid over it. Undefined if neither adds to what the API
 * has.
 */
function reportFor({ pod, reported, state }: TrackedPod): PodReport | undefined {
  const { report, invalidReport } = reported;
  const { failure, stage, syncProblem, refusedUpdate } = state;
  if (failure && (stage !== "held" || isFinished(report))) {
    return { exitCode: KILLED, ...report, phase: "Failed", ...failure };
  }
  if (isFinished(report)) return report;
  const why = syncProblem ?? invalidReport ?? refusedUpdate;
  if (report) return why ? { ...report, ...why } : report;
  return why && !hasStarted(pod) ? { phase: "Pending", ...why } : undefined;
}

function changesFor(tracked: TrackedPod, report: PodReport, context: StatusContext): Record<string, unknown> {
  const { now, hostIP } = context;
  const old = tracked.pod.status ?? {};
  const phase = report.phase === "Pending" && old.phase === "Running" ? old.phase : report.phase;
  const inits = containerStatusesOf(tracked, report, true, now);
  const mains = containerStatusesOf(tracked, report, false, now);
  const conditions = conditionsFor(tracked, phase, inits ?? [], mains, context);
  const patch: Record<string, unknown> = {};
  if (phase !== old.phase) patch.phase = phase;
  if (!old.startTime) patch.startTime = formatTime(now);
  if (report.podIP && report.podIP !== old.podIP) patch.podIP = report.podIP;
  if (hostIP && hostIP !== old.hostIP) patch.hostIP = hostIP;
  if (inits && !areSame(inits, old.initContainerStatuses)) patch.initContainerStatuses = inits;
  if (mains && !areSame(mains, old.containerStatuses)) patch.containerStatuses = mains;
  if (conditions.length > 0) patch.conditions = conditions;
  return patch;
}

/**
 * Gives only the conditions that change, so that the others keep their times and other writers keep their conditions.
 */
function conditionsFor(
  tracked: TrackedPod,
  phase: string,
  inits: ContainerStatus[],
  mains: ContainerStatus[] | undefined,
  context: StatusContext,
): object[] {
  const { spec, status } = tracked.pod;
  const { now, isNodeReady } = context;
  const old = status?.conditions;
  const isOver = isFinished({ phase });
  const areReady = !isOver && !!mains?.every(({ ready }) => ready) && inits.every(({ ready }) => ready);
  const unready = isOver ? (phase === "Failed" ? "PodFailed" : "PodCompleted") : "ContainersNotReady";
  const passesGates = spec?.readinessGates?.every((it) => isConditionTrue(old, it.conditionType)) ?? true;
  // The control plane marks the pods of a failed node not ready, and that must stand until the node is Ready again.
  const mayBeReady = isNodeReady || isConditionTrue(old, "Ready");
  const isInitialized =
    isConditionTrue(old, "Initialized") || (!!mains && inits.every((it) => it.ready)) || phase === "Running";
  const wanted: [type: string, isSo: boolean, otherwise: string][] = [
    ["PodScheduled", true, ""],
    ["Initialized", isInitialized, "ContainersNotInitialized"],
    ["ContainersReady", areReady, unready],
    [
      "Ready",
      areReady && passesGates && mayBeReady,
      !areReady ? unready : passesGates ? "NodeNotReady" : "ReadinessGatesNotReady",
    ],
  ];
  const observedGeneration = tracked.state.generation;
  const isTracked = tracksGenerations(tracked, context);
  return wanted.flatMap(([type, isSo, otherwise]) => {
    const status = isSo ? "True" : "False";
    const known = old?.find((it) => it.type === type && it.status === status);
    if (known) return isTracked && known.observedGeneration !== observedGeneration ? { type, observedGeneration } : [];
    const reason = isSo ? null : otherwise;
    return { type, status, reason, message: null, lastTransitionTime: formatTime(now), observedGeneration };
  });
}
