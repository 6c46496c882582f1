/** What a pod requests, and whether its sample counts. */
import { isFinished, type ObjectOf, Pod, TrimtabError } from "../../index.ts";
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
  /** Thousandths. */
  value: bigint;
  /** When the stretch that it covers began, in epoch milliseconds. */
  since: number;
}

/** Milliseconds. */
export interface WarmUp {
  now: number;
  cpuInitializationPeriod: number;
  initialReadinessDelay: number;
}

export type Standing = "ignored" | "unready" | "missing" | "ready";

/** Give `warmUp` for CPU, which a starting pod uses more of than it will later. */
export function standingOf(pod: ScaledPod, sample: Sample | undefined, warmUp: WarmUp | undefined): Standing {
  const { phase } = pod.status ?? {};
  if (pod.metadata.deletionTimestamp || isFinished(pod.status)) return "ignored";
  if (phase === "Pending") return "unready";
  if (!sample) return "missing";
  return warmUp && isWarmingUp(pod, sample, warmUp) ? "unready" : "ready";
}

function isWarmingUp({ status }: ScaledPod, sample: Sample, warmUp: WarmUp): boolean {
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  if (!ready || !status?.startTime) return true;
  const startedAt = Date.parse(status.startTime);
  const changedAt = Date.parse(ready.lastTransitionTime ?? "") || 0;
  return warmUp.now < startedAt + warmUp.cpuInitializationPeriod
    ? ready.status === "False" || sample.since < changedAt
    : ready.status === "False" && changedAt < startedAt + warmUp.initialReadinessDelay;
}

/** In thousandths: the whole pod's request, or that of one container. */
export function requestOf({ metadata, spec }: ScaledPod, resource: string, only?: string): bigint {
  const { containers = [], initContainers = [], resources, overhead } = spec ?? {};
  const asked = (container: Container): bigint | undefined =>
    parseThousandths(container.resources?.requests?.[resource]);
  const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === "Always";
  const lasting = [...containers, ...initContainers.filter(isSidecar)];
  const podLevel = resources?.requests ?? {};
  if (only === undefined && ("cpu" in podLevel || "memory" in podLevel)) {
    const total = (some: Container[]): bigint => sum(some.map((it) => asked(it) ?? 0n));
    // An init container runs beside the sidecars that came before it.
    const stages = initContainers.map((it, at) => total([it, ...initContainers.slice(0, at).filter(isSidecar)]));
    const [peak = 0n] = [total(lasting), ...stages].sort((a, b) => Number(b - a));
    return (parseThousandths(podLevel[resource]) ?? peak) + (parseThousandths(overhead?.[resource]) ?? 0n);
  }
  const requests = lasting
    .filter(({ name }) => name === (only ?? name))
    .map((container) => {
      const request = asked(container);
      if (request !== undefined) return request;
      throw new MetricError(`container ${container.name} of pod ${metadata.name} has no ${resource} request`);
    });
  return sum(requests);
}
