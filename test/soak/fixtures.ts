/** The objects that a soak works on. */
import {
  Deployment,
  type Draft,
  HorizontalPodAutoscaler,
  NOT_READY_TAINT,
  Node,
  StatefulSet,
  UNREACHABLE_TAINT,
} from "trimtab";
import { Autoscaler, PoolSet, StatefulRollout } from "trimtab/controllers";
import type { TestCluster } from "trimtab/testing";
import type { Pace } from "./pace.ts";

/** This node never fails, so there is always room, and never an outage of every zone. */
export const ANCHOR = "anchor";
export const VIRTUAL_NODE = "virtual";
export const ELECTION = { namespace: "kube-system", name: "soak" };

export const MACHINE = { "example.com/machine": "true" };
export const POOL = "example.com/pool";
export const POOL_OF_WORKLOAD = "trimtab.dev/pool";
export const MAINTENANCE = "example.com/maintenance";
export const OUT_OF_SERVICE = "node.kubernetes.io/out-of-service";
export const FAIL = "trimtab.dev/fail";

export const THRESHOLD = 3;
/**
 * Pods with these names get the label that pod GC's keep rule selects. They are few, since they stay for the whole
 * soak.
 */
export const KEPT_PODS = /^batch-[0246]$/;
export const REVISIONS = 2;
export const LARGEST_SIZE = 3;
/** What each pod of an autoscaled workload is meant to take of the load. */
export const LOAD_PER_POD = 10;
export const AUTOSCALED = ["web", "api"];

export const containersOf = (version: number): { name: string; image: string }[] => [
  { name: "main", image: `example.com/app:${version}` },
];

export function machine(name: string, pool: string, zone: string): Draft<Node> {
  return {
    metadata: { name, labels: { ...MACHINE, [POOL]: pool, "topology.kubernetes.io/zone": zone } },
    status: { capacity: { cpu: "16", memory: "64Gi", pods: "110" } },
  };
}

export async function createFixtures(cluster: TestCluster, pace: Pace): Promise<void> {
  const { client } = cluster;
  const workload = (app: string, tolerated: string[]) => {
    const tolerations = [NOT_READY_TAINT, UNREACHABLE_TAINT, ...tolerated].map((key) => {
      return { key, operator: "Exists", effect: "NoExecute", tolerationSeconds: pace.toleration / 1000 } as const;
    });
    const template = { metadata: { labels: { app } }, spec: { containers: containersOf(0), tolerations } };
    return { selector: { matchLabels: { app } }, template, revisionHistoryLimit: 1 };
  };
  const scaling = (name: string) => ({
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
    maxReplicas: LARGEST_SIZE,
    metrics: [
      {
        type: "External" as const,
        external: {
          metric: { name: "load" },
          target: { type: "AverageValue" as const, averageValue: `${LOAD_PER_POD}` },
        },
      },
    ],
  });

  await cluster.load(...[Autoscaler, PoolSet, StatefulRollout].map((kind) => kind.definition()));
  await client.create(Node, machine(ANCHOR, "main", "zone-a"));
  for (const name of AUTOSCALED) await client.create(Deployment, { metadata: { name }, spec: workload(name, []) });
  await client.create(HorizontalPodAutoscaler, { metadata: { name: "web" }, spec: scaling("web") });
  await client.create(Autoscaler, { metadata: { name: "api" }, spec: scaling("api") });
  await client.create(StatefulSet, {
    metadata: { name: "db" },
    spec: {
      ...workload("db", [MAINTENANCE]),
      replicas: 2,
      serviceName: "db",
      podManagementPolicy: "Parallel",
      updateStrategy: { type: "OnDelete" },
    },
  });
  await client.create(StatefulRollout, {
    metadata: { name: "db" },
    spec: { statefulSet: "db", replicas: 2, drain: { custom: { name: "db" }, checkPeriod: `${pace.syncPeriod}ms` } },
  });
  await client.create(PoolSet, {
    metadata: { name: "cache" },
    spec: {
      pools: { nodeLabel: POOL, removalDelay: `${pace.removalDelay}ms` },
      revisionHistoryLimit: REVISIONS,
      workload: { kind: "Deployment", spec: { ...workload("cache", []), replicas: 1 } },
    },
  });
}
