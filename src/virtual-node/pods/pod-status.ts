import { formatTime, isConditionTrue, isFinished } from "../../index.ts";
import type { PodReport } from "../reports.ts";
import { areSame, type ContainerStatus, containerStatusesOf, statusesIn } from "./container-status.ts";
import type { NodePod, Workload } from "./workload.ts";

const KILLED = 137;

export interface Circumstances {
  now: number;
  isNodeReady: boolean;
  hostIP: string | undefined;
  /** Whether the API server stores `observedGeneration`. It does by default from Kubernetes 1.34. */
  keepsGenerations: boolean;
}

export function hasStarted(pod: NodePod): boolean {
  return pod.status?.phase === "Running" || statusesIn(pod).some(({ state }) => state?.running ?? state?.terminated);
}

/** The fields of ours that the API's copy has wrong, as a strategic merge patch. Undefined if there are none. */
export function statusPatchFor(workload: Workload, circumstances: Circumstances): object | undefined {
  const old = workload.pod.status ?? {};
  if (isFinished(old)) return undefined;
  const report = reportFor(workload);
  const why = report ?? workload.trouble ?? workload.nonsense;
  if (!why) return undefined;
  const patch: Record<string, unknown> = report ? changesFor(workload, report, circumstances) : {};
  if ((why.reason ?? "") !== (old.reason ?? "")) patch.reason = why.reason ?? null;
  if ((why.message ?? "") !== (old.message ?? "")) patch.message = why.message ?? null;
  const { generation } = workload;
  const isBehind = generation !== undefined && generation !== old.observedGeneration;
  // It goes with any other change, which is how we learn that a server has begun to store it.
  const isNeeded = Object.keys(patch).length > 0 || (isBehind && tracksGenerations(workload, circumstances));
  return isNeeded ? { ...patch, observedGeneration: generation } : undefined;
}

/** A server that has stopped storing them still does for a pod that has one. */
function tracksGenerations({ pod, generation }: Workload, { keepsGenerations }: Circumstances): boolean {
  return generation !== undefined && (keepsGenerations || !!pod.status?.observedGeneration);
}

/** The provider's word, with ours laid over it. Undefined if we know no more than the API does. */
function reportFor({ pod, report, failure, stage, trouble, nonsense, refusedUpdate }: Workload): PodReport | undefined {
  if (failure && (stage !== "held" || isFinished(report))) {
    return { exitCode: KILLED, ...report, phase: "Failed", ...failure };
  }
  if (isFinished(report)) return report;
  const why = trouble ?? nonsense ?? refusedUpdate;
  if (report) return why ? { ...report, ...why } : report;
  return why && !hasStarted(pod) ? { phase: "Pending", ...why } : undefined;
}

function changesFor(workload: Workload, report: PodReport, circumstances: Circumstances): Record<string, unknown> {
  const { now, hostIP } = circumstances;
  const old = workload.pod.status ?? {};
  const phase = report.phase === "Pending" && old.phase === "Running" ? old.phase : report.phase;
  const inits = containerStatusesOf(workload, report, true, now);
  const mains = containerStatusesOf(workload, report, false, now);
  const conditions = conditionsFor(workload, phase, inits ?? [], mains, circumstances);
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

/** Only those that change, so that the others keep their times and other writers keep theirs. */
function conditionsFor(
  workload: Workload,
  phase: string,
  inits: ContainerStatus[],
  mains: ContainerStatus[] | undefined,
  circumstances: Circumstances,
): object[] {
  const { spec, status } = workload.pod;
  const { now, isNodeReady } = circumstances;
  const old = status?.conditions;
  const isOver = isFinished({ phase });
  const areReady = !isOver && !!mains?.every(({ ready }) => ready) && inits.every(({ ready }) => ready);
  const unready = isOver ? (phase === "Failed" ? "PodFailed" : "PodCompleted") : "ContainersNotReady";
  const passesGates = spec?.readinessGates?.every((it) => isConditionTrue(old, it.conditionType)) ?? true;
  // The control plane marks the pods of a failed node, and that must stand until the node is well.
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
  const observedGeneration = workload.generation;
  const isTracked = tracksGenerations(workload, circumstances);
  return wanted.flatMap(([type, isSo, otherwise]) => {
    const status = isSo ? "True" : "False";
    const known = old?.find((it) => it.type === type && it.status === status);
    if (known) return isTracked && known.observedGeneration !== observedGeneration ? { type, observedGeneration } : [];
    const reason = isSo ? null : otherwise;
    return { type, status, reason, message: null, lastTransitionTime: formatTime(now), observedGeneration };
  });
}
