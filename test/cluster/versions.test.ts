/** The built-in controllers at work in one `trimtab run`, on the servers that the other tests do not use. */
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { ConfigMap, Deployment, HorizontalPodAutoscaler, Node, Pod, StatefulSet, UNREACHABLE_TAINT } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import { startCluster } from "trimtab/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { CHART } from "../../scripts/chart-files.ts";
import { chartAccount } from "../support/chart.ts";
import { trimtab } from "../support/cli.ts";
import { conditionOf, folderWith } from "../support/helpers.ts";
import { folderOfKubernetes, folderOfStreamingEtcd } from "../support/install-control-plane.ts";
import { Kubelets } from "../support/kubelets.ts";
import { metricsApi, serveOnPlane } from "../support/metrics-api.ts";
import { addNode, addPod, namesOf, workloadSpec } from "../support/objects.ts";
import { handlesOn, onDelete } from "../support/rollouts.ts";

const FLAGS = [
  "--controllers=podgc,nodelifecycle,taint-eviction-controller,nodeipam,horizontalpodautoscaling,rollout-controller,pool-controller",
  "--terminated-pod-gc-threshold=1",
  "--node-monitor-period=1s",
  "--node-monitor-grace-period=25s",
  "--allocate-node-cidrs",
  "--cluster-cidr=10.128.0.0/16",
  "--autoscaler-kinds=HorizontalPodAutoscaler",
  "--horizontal-pod-autoscaler-sync-period=1s",
  // Long enough to outlast the API server's restart on a busy machine.
  "--leader-elect-lease-duration=90s",
  "--leader-elect-renew-deadline=80s",
];

const CACHED = ["horizontalpodautoscalers", "nodes", "pods", "poolsets", "statefulrollouts", "statefulsets"];

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", users: ["system:serviceaccount:kube-system:trimtab"], verbs: ["list", "watch"] }],
};

const SERVERS = [
  { version: "1.30", lists: "paged", programs: () => folderOfKubernetes("1.30") },
  { version: "1.34", lists: "streamed", programs: folderOfStreamingEtcd },
];

test.for(SERVERS)(
  "on Kubernetes $version, with $lists lists, each controller does its job and goes on after the server restarts",
  async ({ version, lists, programs }) => {
    const path = folderWith({ policy: AUDIT_POLICY });
    const cluster = await clusterWith(programs(), [
      `--audit-policy-file=${path("policy")}`,
      `--audit-log-path=${path("audit")}`,
    ]);
    expect((await cluster.client.request("/version")).gitVersion).toContain(`v${version}.`);
    const metrics = metricsApi();
    onTestFinished(await serveOnPlane(cluster.client, metrics));
    await cluster.load(`${CHART}/crds`);
    const kubeconfig = await chartAccount(cluster, FLAGS, "trimtab");
    const running = trimtab(["run", `--kubeconfig=${kubeconfig}`, "--status-address=127.0.0.1:0", ...FLAGS]);
    await running.says(/leading/);

    const everydayJobs = (round) =>
      Promise.all(
        [collectsPods, givesAddresses, scales, rollsOut, fillsPools].map((job) => job(cluster, round, metrics)),
      );
    await Promise.all([evictsFromFailedNode(cluster), everydayJobs(1)]);
    expect(running.stderr).not.toMatch(/"level":"(warn|error)"/);
    expect(firstListsIn(path("audit"))).toEqual(forEachCache([lists]));

    // No cache holds the newest write now, so none can resume its watch on the new server.
    await cluster.client.create(ConfigMap, { metadata: { name: "newest" } });
    const restartedAt = Date.now();
    await cluster.restartApiServer();
    await everydayJobs(2);
    expect(relistsIn(path("audit"), restartedAt)).toEqual(forEachCache(lists));
    expect(await running.stop()).toMatchObject({ code: 0 });
  },
);

/** A real cluster whose programs come from this folder if it has them, and otherwise from the usual places. */
async function clusterWith(folder, apiServerFlags) {
  vi.stubEnv("PATH", [process.env.KUBEBUILDER_ASSETS, process.env.PATH].filter(Boolean).join(delimiter));
  vi.stubEnv("KUBEBUILDER_ASSETS", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const cluster = await startCluster({ real: true, apiServerFlags });
  onTestFinished(() => cluster.stop());
  return cluster;
}

const forEachCache = (value) => Object.fromEntries(CACHED.map((resource) => [resource, value]));

/** By the server's own record, the lists and watches of whole resources that are cached. */
function requestsIn(auditLog) {
  const entries = readFileSync(auditLog, "utf8").trim().split("\n").map(JSON.parse);
  return entries
    .filter(({ objectRef }) => CACHED.includes(objectRef.resource) && !objectRef.namespace)
    .map(({ verb, objectRef, requestURI, responseStatus, requestReceivedTimestamp }) => {
      const query = new URL(requestURI, "https://server").searchParams;
      const way = verb === "list" ? "paged" : query.has("sendInitialEvents") && "streamed";
      return {
        resource: objectRef.resource,
        way,
        query,
        code: responseStatus.code,
        at: Date.parse(requestReceivedTimestamp),
      };
    });
}

/** Every way in which each resource's cache was filled: "paged", "streamed" or both. */
function firstListsIn(auditLog) {
  const ways = {};
  for (const { resource, way, query, code } of requestsIn(auditLog)) {
    // A list with no version is a controller's live read, which passes the cache by.
    const isLiveRead = way === "paged" && !query.has("resourceVersion");
    if (way && code === 200 && !isLiveRead) ways[resource] = [...new Set(ways[resource]).add(way)];
  }
  return ways;
}

/** How each resource's cache was first filled after a restart. Such a list can look like a live read, but comes before any. */
function relistsIn(auditLog, restartedAt) {
  const ways = {};
  for (const { resource, way, query, code, at } of requestsIn(auditLog)) {
    // A server that has just started refuses requests until it has loaded its roles, and the cache then tries pages.
    const counts = code === 200 || (code === 403 && way === "streamed");
    // A list of one object only checks the cache's position.
    if (way && counts && at >= restartedAt && query.get("limit") !== "1") ways[resource] ??= way;
  }
  return ways;
}

async function evictsFromFailedNode(cluster) {
  const { client } = cluster;
  const kubelets = new Kubelets(client);
  await kubelets.add("failing", "zone-a");
  await kubelets.silence();
  const tolerating = (tolerationSeconds) => [{ key: UNREACHABLE_TAINT, effect: "NoExecute", tolerationSeconds }];
  const hasty = await kubelets.addReadyPod("hasty", "failing", tolerating(1));
  const patient = await kubelets.addReadyPod("patient", "failing", tolerating(3600));
  await cluster.until(async () => (await client.get(Pod, hasty)).metadata.deletionTimestamp);
  await cluster.until(async () => conditionOf(await client.get(Pod, patient), "Ready").status === "False");
  expect((await client.get(Pod, patient)).metadata.deletionTimestamp).toBeUndefined();
}

async function collectsPods(cluster, round) {
  const labels = { app: "done" };
  for (const at of [1, 2]) {
    const finished = { phase: "Succeeded", finishedAt: (round * 10 + at) * 1000 };
    await addPod(cluster.client, `done-${round}-${at}`, {
      ...finished,
      metadata: { labels },
      spec: { schedulerName: "none" },
    });
  }
  await cluster.until(async () => String(await namesOf(cluster.client, Pod.where({ labels }))) === `done-${round}-2`);
}

async function givesAddresses(cluster, round) {
  await addNode(cluster.client, `new-${round}`);
  const blocks = await cluster.until(async () => {
    const given = (await cluster.client.list(Node)).items.map(({ spec }) => spec.podCIDR);
    return given.every(Boolean) && given;
  });
  expect([...new Set(blocks)]).toEqual(blocks.map(() => expect.stringMatching(/^10\.128\.\d+\.0\/24$/)));
}

async function scales(cluster, round, metrics) {
  const metadata = { name: `web-${round}` };
  const external = { metric: { name: "depth" }, target: { type: "AverageValue", averageValue: 10 } };
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", ...metadata };
  metrics.values.depth = ["30"];
  await cluster.client.create(Deployment, { metadata, spec: workloadSpec(metadata.name) });
  await cluster.client.create(HorizontalPodAutoscaler, {
    metadata,
    spec: { scaleTargetRef, maxReplicas: 5, metrics: [{ type: "External", external }] },
  });
  await cluster.until(async () => (await cluster.client.get(Deployment, metadata)).status.readyReplicas === 3);
}

async function rollsOut(cluster, round) {
  const name = `db-${round}`;
  const set = handlesOn(cluster, name);
  await cluster.client.create(StatefulSet, onDelete(name, 2));
  await set.add({});
  await cluster.until(set.isUpToDate);
  await set.release(2);
  await cluster.until(async () => {
    const { items } = await cluster.client.list(Pod.where({ labels: { app: name } }));
    return items.filter(({ metadata }) => metadata.annotations?.version === "2").length === 2 && set.isUpToDate();
  });
}

async function fillsPools(cluster, round) {
  const name = `cache-${round}`;
  await cluster.client.create(PoolSet, {
    metadata: { name },
    spec: {
      pools: { nodeLabel: "topology.kubernetes.io/zone", names: ["zone-b", "zone-c"] },
      workload: { kind: "Deployment", spec: workloadSpec(name) },
    },
  });
  await cluster.until(async () => {
    const { items } = await cluster.client.list(Pod.where({ labels: { app: name } }));
    return String(items.map(({ spec }) => spec.nodeName).sort()) === "node-2,node-3";
  });
}
