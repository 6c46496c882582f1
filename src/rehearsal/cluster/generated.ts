/** The objects that a few lines of a scenario stand for. */
import { NOT_READY_TAINT, UNREACHABLE_TAINT, ZONE_LABEL } from "../../index.ts";
import { type Manifest, PLACE } from "../../testing/internal.ts";
import { SIMULATED } from "../environment/kubelets.ts";
import type { Scenario } from "../scenario.ts";
import type { ClusterShape, WorkloadShape } from "./shape.ts";

export function generatedManifests({ cluster, placeOf }: Scenario): Manifest[] {
  const nodes = Array.from({ length: cluster.nodes }, (_, index) =>
    nodeOf(cluster, index, placeOf(["cluster", "nodes"])),
  );
  const workloads = cluster.workloads.flatMap((shape, index) => {
    const place = placeOf(["cluster", "workloads", index]);
    const names = Array.from({ length: shape.copies }, (_, copy) =>
      shape.copies > 1 ? `${shape.name}-${copy + 1}` : shape.name,
    );
    return names.flatMap((name) => workloadOf({ ...shape, name }).map((object) => ({ ...object, [PLACE]: place })));
  });
  return [...nodes, ...workloads];
}

function nodeOf({ zones, nodeSize }: ClusterShape, index: number, place: string): Manifest {
  const name = `node-${index + 1}`;
  const labels = {
    ...SIMULATED,
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    [ZONE_LABEL]: zones[index % zones.length] as string,
  };
  const capacity = { ...nodeSize, "ephemeral-storage": "100Gi", pods: String(nodeSize.pods) };
  return {
    [PLACE]: place,
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels },
    status: { capacity, allocatable: capacity },
  };
}

function workloadOf(shape: WorkloadShape): Omit<Manifest, typeof PLACE>[] {
  const { name, namespace, kind, replicas, cpu, tolerate, maxUnavailable, autoscale } = shape;
  const metadata = { name, namespace };
  const labels = { app: name };
  const selector = { matchLabels: labels };
  const tolerations = (tolerate === undefined ? [] : [NOT_READY_TAINT, UNREACHABLE_TAINT]).map((key) => {
    return { key, operator: "Exists", effect: "NoExecute", tolerationSeconds: Math.ceil((tolerate ?? 0) / 1000) };
  });
  const containers = [{ name: "main", image: `example.com/${name}:1`, resources: { requests: { cpu } } }];
  const spec = { replicas, selector, template: { metadata: { labels }, spec: { containers, tolerations } } };
  const budget = { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { selector, maxUnavailable } };
  const autoscaler = autoscale && {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata,
    spec: {
      scaleTargetRef: { apiVersion: "apps/v1", kind, name },
      minReplicas: autoscale.min ?? replicas,
      maxReplicas: autoscale.max,
      metrics: [
        {
          type: "Resource",
          resource: { name: "cpu", target: { type: "Utilization", averageUtilization: autoscale.cpu } },
        },
      ],
    },
  };
  const workload = { apiVersion: "apps/v1", kind, metadata, spec };
  return [workload, ...(maxUnavailable === undefined ? [] : [budget]), ...(autoscaler ? [autoscaler] : [])];
}
