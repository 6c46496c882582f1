/** The number of replicas that one metric asks for. Amounts are in thousandths. */
import { directionOf, divideUp, isWithin, type Ratio, saturate, scaled, type Tolerance } from "./arithmetic.ts";
import { MetricError, podGroupOf, type Sample, type ScaledPod, type WarmUp } from "./pods.ts";

export interface Workload {
  /** The target's `spec.replicas`. */
  current: number;
  /** The target's `status.replicas`, which counts a rollout's surge too. */
  existing: number;
  pods: ScaledPod[];
  /** How many of the pods are running and ready. */
  ready: number;
  tolerance: Tolerance;
}

export interface Proposal {
  replicas: number;
  seen: { value?: bigint; averageValue?: bigint; averageUtilization?: number | undefined };
}

export type PodTarget = { averageValue: bigint } | { percent: bigint; requestOf(pod: ScaledPod): bigint };

/** The sums over some pods. */
interface Totals {
  count: number;
  value: bigint;
  request: bigint;
}

const NONE: Totals = { count: 0, value: 0n, request: 0n };

const plus = (a: Totals, b: Totals): Totals => ({
  count: a.count + b.count,
  value: a.value + b.value,
  request: a.request + b.request,
});

/** Sums up a metric that has a sample for each pod. Add each of the workload's pods, and then ask for the proposal. */
export class PodTally {
  readonly #target: PodTarget;
  readonly #warmUp: WarmUp | undefined;
  /**
   * A pod with no usable sample is assumed to count against the change. In these totals, a pod whose sample is missing
   * is in full use.
   */
  readonly #totals = { ready: NONE, unready: NONE, missing: NONE };

  constructor(target: PodTarget, warmUp?: WarmUp) {
    this.#target = target;
    this.#warmUp = warmUp;
  }

  add(pod: ScaledPod, sample: Sample | undefined): void {
    const group = podGroupOf(pod, sample, this.#warmUp);
    if (group === "ignored") return;
    const request = "percent" in this.#target ? this.#target.requestOf(pod) : 0n;
    const value = sample?.value ?? fullUse(request, this.#target);
    this.#totals[group] = plus(this.#totals[group], { count: 1, value, request });
  }

  propose({ current, pods, tolerance }: Workload): Proposal {
    const { ready, unready, missing } = this.#totals;
    if (pods.length === 0) throw new MetricError("the target has no pods");
    if (ready.count === 0) throw new MetricError(`none of the target's ${pods.length} pods is ready and has a sample`);

    const ratio = ratioOf(ready, this.#target);
    const direction = directionOf(ratio);
    // Against a scale-up, the missing and unready pods count as idle.
    const assumed = direction > 0 ? { ...plus(missing, unready), value: 0n } : direction < 0 ? missing : NONE;
    const all = plus(ready, assumed);
    const cautious = ratioOf(all, this.#target);
    const count = scaled(cautious, all.count);
    const isAgreed = directionOf(cautious) === direction && Math.sign(count - current) === direction;
    return {
      replicas: isAgreed && !isWithin(cautious, tolerance) ? count : current,
      seen: {
        averageValue: averageOf(ready),
        averageUtilization: "percent" in this.#target ? saturate(ratio.used) : undefined,
      },
    };
  }
}

const averageOf = ({ value, count }: Totals): bigint => value / BigInt(count);

function ratioOf(totals: Totals, target: PodTarget): Ratio {
  if (!("percent" in target)) return { used: averageOf(totals), wanted: target.averageValue };
  if (totals.request === 0n) throw new MetricError("the pods request none of it, so it has no utilization");
  return { used: (100n * totals.value) / totals.request, wanted: target.percent };
}

function fullUse(request: bigint, target: PodTarget): bigint {
  return "percent" in target ? (request * (target.percent > 100n ? target.percent : 100n)) / 100n : target.averageValue;
}

/** The proposal for a `Value` target: one value, which the ready pods together are to bring to the target. */
export function proposeFromValue(
  { current, pods, ready, tolerance }: Workload,
  value: bigint,
  target: bigint,
): Proposal {
  const ratio = { used: value, wanted: target };
  const seen = { value };
  if (current === 0) return { replicas: scaled(ratio, 1), seen };
  if (isWithin(ratio, tolerance)) return { replicas: current, seen };
  if (pods.length === 0) throw new MetricError("the target has no pods");
  const count = scaled(ratio, ready);
  return { replicas: Math.sign(count - current) === directionOf(ratio) ? count : current, seen };
}

/** The proposal for an `AverageValue` target: one value, of which each pod is to take the target amount. */
export function proposeFromShare({ current, existing, tolerance }: Workload, value: bigint, target: bigint): Proposal {
  const isSteady = existing > 0 && isWithin({ used: value, wanted: target * BigInt(existing) }, tolerance);
  return {
    replicas: isSteady ? current : scaled({ used: value, wanted: target }, 1),
    seen: { averageValue: divideUp(value, BigInt(existing || 1)) },
  };
}
