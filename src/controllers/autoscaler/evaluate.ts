import { thousandths } from "./arithmetic.ts";
import type { MetricsApi } from "./metrics-api.ts";
import { MetricError, requestOf, type WarmUp } from "./pods.ts";
import {
  type PodTarget,
  type Proposal,
  proposeFromPods,
  proposeFromShare,
  proposeFromValue,
  type Workload,
} from "./proposals.ts";
import type { Metric } from "./resource.ts";

type Target = NonNullable<Metric["resource"]>["target"];

/** Fetches one metric, and gives the size that it asks for. */
export async function evaluate(metric: Metric, workload: Workload, api: MetricsApi, warmUp: WarmUp): Promise<Proposal> {
  const { resource, containerResource, pods, object, external } = metric;
  const used = resource ?? containerResource;
  if (used) {
    const { name, target } = used;
    const container = containerResource?.container;
    const wanted: PodTarget =
      target.averageValue === undefined
        ? { percent: BigInt(target.averageUtilization ?? 0), requestOf: (pod) => requestOf(pod, name, container) }
        : { averageValue: amountOf(target, "averageValue") };
    return proposeFromPods(workload, await api.usage(name, container), wanted, name === "cpu" ? warmUp : undefined);
  }
  if (pods) {
    return proposeFromPods(workload, await api.ofPods(pods.metric), {
      averageValue: amountOf(pods.target, "averageValue"),
    });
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

/** Such as "cpu of container app". */
export function describeMetric({ resource, containerResource, pods, object, external }: Metric): string {
  if (containerResource) return `${containerResource.name} of container ${containerResource.container}`;
  return resource?.name ?? (pods ?? object ?? external)?.metric.name ?? "";
}
