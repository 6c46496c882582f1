/** What a pod requests, and whether its sample counts. */
import { findCondition, isFinished, type ObjectOf, Pod, TrimtabError } from "../../index.ts";
import { parseThousandths, sum } from "./arithmetic.ts";

export const ScaledPod = Pod.select({
  metadata: { labels: true, ownerReferences: true },
  spec: {
    containers: { name: true, resources: { requests: true } },
    initContainers: { name: true, restartPolicy: true, resources: { requests: true } },
    resources: { requests: true },
    overhead: true,
  },
  status: { phase: true, startTime: true, conditions: { type: true, status: true, lastTransitionTime: true } },
});
export type ScaledPod = ObjectOf<typeof ScaledPod>;

type Container = NonNullable<NonNullable<ScaledPod["spec"]>["initContainers"]>[number];

/** A metric cannot be worked out. */
export class MetricError extends TrimtabError {}

export interface Sample {
  /** The value, in thousandths. */
  value: bigint;
  /** When the sample's window began, in epoch milliseconds. */
  since: number;
}

/** What decides whether a pod's CPU sample counts yet. All are in milliseconds. */
export interface WarmUp {
  now: number;
  cpuInitializationPeriod: number;
  initialReadinessDelay: number;
}

export type PodGroup = "ignored" | "unready" | "missing" | "ready";

/** Give `warmUp` for CPU, which a starting pod uses more of than it will later. */
export function podGroupOf(pod: ScaledPod, sample: Sample | undefined, warmUp: WarmUp | undefined): PodGroup {
  const { phase } = pod.status ?? {};
  if (pod.metadata.deletionTimestamp || isFinished(pod.status)) return "ignored";
  if (phase === "Pending") return "unready";
  if (!sample) return "missing";
  return warmUp && isWarmingUp(pod, sample, warmUp) ? "unready" : "ready";
}

function isWarmingUp({ status }: ScaledPod, sample: Sample, warmUp: WarmUp): boolean {
  const ready = findCondition(status?.conditions, "Ready");
  if (!ready || !status?.startTime) return true;
  const startedAt = Date.parse(status.startTime);
  const changedAt = Date.parse(ready.lastTransitionTime ?? "") || 0;
  return warmUp.now < startedAt + warmUp.cpuInitializationPeriod
    ? ready.status === "False" || sample.since < changedAt
    : ready.status === "False" && changedAt < startedAt + warmUp.initialReadinessDelay;
}

const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === "Always";

/** The whole pod's request, or that of one container, in thousandths. A missing request is an error, and not 0. */
export function requestOf(pod: ScaledPod, resource: string, only?: string): bigint {
  const { containers = [], initContainers = [], resources } = pod.spec ?? {};
  const podLevel = resources?.requests ?? {};
  if (only === undefined && ("cpu" in podLevel || "memory" in podLevel)) return podLevelRequestOf(pod, resource);
  const counted = [...containers, ...initContainers.filter(isSidecar)].filter(({ name }) => name === (only ?? name));
  if (counted.length === 0) throw new MetricError(`pod ${pod.metadata.name} has no container ${only}`);
  const requests = counted.map((container) => {
    const request = parseThousandths(container.resources?.requests?.[resource]);
    if (request !== undefined) return request;
    throw new MetricError(`container ${container.name} of pod ${pod.metadata.name} has no ${resource} request`);
  });
  return sum(requests);
}

/** The request of a pod that has pod-level requests, whose containers need none. */
function podLevelRequestOf({ metadata, spec }: ScaledPod, resource: string): bigint {
  const { containers = [], initContainers = [], resources, overhead } = spec ?? {};
  let isRequested = false;
  const amountIn = (requests: Record<string, string | number> | undefined): bigint | undefined => {
    const amount = parseThousandths(requests?.[resource]);
    isRequested ||= amount !== undefined;
    return amount;
  };
  const own =
    amountIn(resources?.requests) ?? peakOf(containers, initContainers, (it) => amountIn(it.resources?.requests) ?? 0n);
  const request = own + (amountIn(overhead) ?? 0n);
  if (!isRequested) throw new MetricError(`pod ${metadata.name} has no ${resource} request`);
  return request;
}

/** The most that is needed at one time. An init container runs beside the sidecars that came before it. */
function peakOf(containers: Container[], initContainers: Container[], need: (container: Container) => bigint): bigint {
  let sidecars = 0n;
  let peak = 0n;
  for (const container of initContainers) {
    const stage = sidecars + need(container);
    if (stage > peak) peak = stage;
    if (isSidecar(container)) sidecars = stage;
  }
  const running = sidecars + sum(containers.map(need));
  return running > peak ? running : peak;
}
