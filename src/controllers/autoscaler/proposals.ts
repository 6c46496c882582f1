/** The number of replicas that one metric asks for. Amounts are in thousandths. */
import { isConditionTrue } from "../../index.ts";
import { directionOf, divideUp, isWithin, type Ratio, saturate, scaled, sum, type Tolerance } from "./arithmetic.ts";
import { MetricError, type Sample, type ScaledPod, standingOf, type WarmUp } from "./pods.ts";

export interface Workload {
  /** Its `spec.replicas`. */
  current: number;
  /** Its `status.replicas`, which counts a rollout's surge too. */
  existing: number;
  pods: ScaledPod[];
  tolerance: Tolerance;
}

export interface Proposal {
  replicas: number;
  seen: { value?: bigint; averageValue?: bigint; averageUtilization?: number | undefined };
}

export type PodTarget = { averageValue: bigint } | { percent: bigint; requestOf(pod: ScaledPod): bigint };

interface Reading {
  value: bigint;
  request: bigint;
}

/** For a metric with a sample for each pod, by its name. */
export function proposeFromPods(
  { current, pods, tolerance }: Workload,
  samples: ReadonlyMap<string, Sample>,
  target: PodTarget,
  warmUp?: WarmUp,
): Proposal {
  const groups: Record<"ready" | "unready" | "missing", Reading[]> = { ready: [], unready: [], missing: [] };
  for (const pod of pods) {
    const sample = samples.get(pod.metadata.name);
    const standing = standingOf(pod, sample, warmUp);
    if (standing === "ignored") continue;
    groups[standing].push({ value: sample?.value ?? 0n, request: "percent" in target ? target.requestOf(pod) : 0n });
  }
  const { ready, unready, missing } = groups;
  if (pods.length === 0) throw new MetricError("the target has no pods");
  if (ready.length === 0) throw new MetricError(`none of the target's ${pods.length} pods is ready and has a sample`);

  const ratio = ratioOf(ready, target);
  const direction = directionOf(ratio);
  // Pods with no usable sample are taken to argue against the change.
  const assumed =
    direction > 0
      ? [...missing, ...unready].map(({ request }) => ({ value: 0n, request }))
      : missing.flatMap(({ request }) => (direction < 0 ? { value: fullUse(request, target), request } : []));
  const cautious = ratioOf([...ready, ...assumed], target);
  const count = scaled(cautious, ready.length + assumed.length);
  const isAgreed = directionOf(cautious) === direction && Math.sign(count - current) === direction;
  return {
    replicas: isAgreed && !isWithin(cautious, tolerance) ? count : current,
    seen: {
      averageValue: averageOf(ready),
      averageUtilization: "percent" in target ? saturate(ratio.used) : undefined,
    },
  };
}

function averageOf(readings: Reading[]): bigint {
  return sum(readings.map(({ value }) => value)) / BigInt(readings.length);
}

function ratioOf(readings: Reading[], target: PodTarget): Ratio {
  if (!("percent" in target)) return { used: averageOf(readings), wanted: target.averageValue };
  const requested = sum(readings.map(({ request }) => request));
  if (requested === 0n) throw new MetricError("the pods request none of it, so it has no utilization");
  return { used: (100n * sum(readings.map(({ value }) => value))) / requested, wanted: target.percent };
}

function fullUse(request: bigint, target: PodTarget): bigint {
  return "percent" in target ? (request * (target.percent > 100n ? target.percent : 100n)) / 100n : target.averageValue;
}

/** For one value, which the ready pods are to bring to the target together. */
export function proposeFromValue({ current, pods, tolerance }: Workload, value: bigint, target: bigint): Proposal {
  const ratio = { used: value, wanted: target };
  const seen = { value };
  if (current === 0) return { replicas: scaled(ratio, 1), seen };
  if (isWithin(ratio, tolerance)) return { replicas: current, seen };
  if (pods.length === 0) throw new MetricError("the target has no pods");
  const ready = pods.filter(({ status }) => status?.phase === "Running" && isConditionTrue(status.conditions, "Ready"));
  const count = scaled(ratio, ready.length);
  return { replicas: Math.sign(count - current) === directionOf(ratio) ? count : current, seen };
}

/** For one value, of which each pod is to take the target. */
export function proposeFromShare({ current, existing, tolerance }: Workload, value: bigint, target: bigint): Proposal {
  const isSteady = existing > 0 && isWithin({ used: value, wanted: target * BigInt(existing) }, tolerance);
  return {
    replicas: isSteady ? current : scaled({ used: value, wanted: target }, 1),
    seen: { averageValue: divideUp(value, BigInt(existing || 1)) },
  };
}
