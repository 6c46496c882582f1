import { type Clock, messageOf } from "../../index.ts";
import { thousandths } from "./arithmetic.ts";
import { actionFor, type Instruments } from "./instruments.ts";
import { METRICS_AT_ONCE } from "./limits.ts";
import type { MetricsApi } from "./metrics-api.ts";
import { MetricError, requestOf, type Sample, type WarmUp } from "./pods.ts";
import {
  PodTally,
  type PodTarget,
  type Proposal,
  proposeFromShare,
  proposeFromValue,
  type Workload,
} from "./proposals.ts";
import type { Metric } from "./resource.ts";
import type { ForEach } from "./time-slicer.ts";

type Target = NonNullable<Metric["resource"]>["target"];

/** What the metrics of one sync have in common. */
export interface Evaluation {
  workload: Workload;
  api: MetricsApi;
  warmUp: WarmUp;
  forEach: ForEach;
  clock: Clock;
  instruments: Instruments;
}

/** What came of one metric. `why` names the metric. */
export type Outcome = (Proposal & { why: string }) | { reason: string; message: string; error: unknown };

/** Reads a few metrics at a time. The outcomes are in the order of the metrics. */
export async function evaluateAll(metrics: Metric[], evaluation: Evaluation): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  // CPU and memory go first, so that they are read even if every other metric is silent.
  const rank = ({ resource, containerResource }: Metric): number => ((resource ?? containerResource) ? 0 : 1);
  const unread = [...metrics.entries()].sort(([, a], [, b]) => rank(a) - rank(b)).values();
  const readOn = async (): Promise<void> => {
    for (const [at, metric] of unread) outcomes[at] = await outcomeOf(metric, at, evaluation);
  };
  await Promise.all(Array.from({ length: METRICS_AT_ONCE }, readOn));
  return outcomes;
}

async function outcomeOf(metric: Metric, at: number, evaluation: Evaluation): Promise<Outcome> {
  const { workload, clock, instruments } = evaluation;
  const why = `spec.metrics[${at}] (${describeMetric(metric)})`;
  const began = clock.elapsed();
  try {
    const proposal = await evaluate(metric, evaluation);
    const action = actionFor(workload.current, proposal.replicas);
    instruments.computed({ action, error: "none" }, metric.type, clock.elapsed() - began);
    return { ...proposal, why };
  } catch (error) {
    instruments.computed({ action: "none", error: "internal" }, metric.type, clock.elapsed() - began);
    return { reason: `FailedGet${metric.type}Metric`, message: `${why}: ${messageOf(error)}`, error };
  }
}

/** Fetches one metric, and gives the size that it asks for. */
async function evaluate(metric: Metric, { workload, api, warmUp, forEach }: Evaluation): Promise<Proposal> {
  const fromPods = async (samples: Map<string, Sample>, tally: PodTally): Promise<Proposal> => {
    await forEach(workload.pods, (pod) => tally.add(pod, samples.get(pod.metadata.name)));
    return tally.propose(workload);
  };
  const { resource, containerResource, pods, object, external } = metric;
  const used = resource ?? containerResource;
  if (used) {
    const { name, target } = used;
    const container = containerResource?.container;
    const wanted: PodTarget =
      target.averageValue === undefined
        ? { percent: BigInt(target.averageUtilization ?? 0), requestOf: (pod) => requestOf(pod, name, container) }
        : { averageValue: amountOf(target, "averageValue") };
    return fromPods(await api.usage(name, container), new PodTally(wanted, name === "cpu" ? warmUp : undefined));
  }
  if (pods) {
    return fromPods(
      await api.ofPods(pods.metric),
      new PodTally({ averageValue: amountOf(pods.target, "averageValue") }),
    );
  }
  const fromOne = (value: bigint, target: Target, isShared: boolean): Proposal =>
    isShared
      ? proposeFromShare(workload, value, amountOf(target, "averageValue"))
      : proposeFromValue(workload, value, amountOf(target, "value"));
  if (object) {
    if (object.target.type === "Utilization") throw new MetricError("an object's target is a Value or an AverageValue");
    return fromOne(
      await api.ofObject(object.describedObject, object.metric),
      object.target,
      object.target.type !== "Value",
    );
  }
  const { metric: identifier, target } = external as NonNullable<typeof external>;
  return fromOne(await api.external(identifier), target, target.averageValue !== undefined);
}

function amountOf(target: Target, field: "value" | "averageValue"): bigint {
  const amount = target[field];
  if (amount === undefined) throw new MetricError(`a target of type ${target.type} needs ${field}`);
  return thousandths(amount);
}

/** Names a metric for a message, such as "cpu of container app". */
function describeMetric({ resource, containerResource, pods, object, external }: Metric): string {
  if (containerResource) return `${containerResource.name} of container ${containerResource.container}`;
  return resource?.name ?? (pods ?? object ?? external)?.metric.name ?? "";
}
