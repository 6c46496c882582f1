import type { Pod } from "../../api/kinds.ts";
import { InvalidInputError } from "../../virtual-node/index.ts";
import { usedBy } from "../../virtual-node/simulated/script.ts";

export const POD_METRICS = { apiVersion: "metrics.k8s.io/v1beta1", plural: "pods" };

export type CoresOf = (pod: Pod) => number | undefined;

/** What metrics-server would list: each running pod uses what it would on a simulated node. */
export function podMetrics(pods: Pod[], timestamp: string, coresOf: CoresOf | undefined): object {
  const items = pods.flatMap((pod) => {
    const { name, namespace, labels } = pod.metadata;
    try {
      const total = coresOf?.(pod);
      const containers = usedBy(pod).map(({ name, cores, bytes }, _, all) => ({
        name,
        usage: {
          cpu: `${Math.round((total === undefined ? cores : total / all.length) * 1e9)}n`,
          memory: `${Math.round(bytes)}`,
        },
      }));
      const metrics = { metadata: { name, namespace, labels }, timestamp, window: "15s", containers };
      return pod.status?.phase === "Running" ? metrics : [];
    } catch (error) {
      // A pod with an invalid annotation has no metrics. The pod's status says which annotation is at fault.
      if (error instanceof InvalidInputError) return [];
      throw error;
    }
  });
  return { apiVersion: POD_METRICS.apiVersion, kind: "PodMetricsList", metadata: {}, items };
}
