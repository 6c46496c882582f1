import { ConfigMap, Node, Pod, parseSettings, section, UNREACHABLE_TAINT } from "trimtab";
import { describe, expect, test } from "vitest";
import { METRICS, prepareTarget } from "../../test/support/autoscaling.ts";
import { recordingLog, sandbox, writesOf } from "../../test/support/helpers.ts";
import { metricsApi, serveInSandbox } from "../../test/support/metrics-api.ts";
import { addNode, addPod, namesOf } from "../../test/support/objects.ts";
import { nestedFrom } from "../api/objects.ts";
import { diagnose } from "../runtime/observe/diagnosis.ts";
import { settingsIn } from "../settings/declare.ts";
import { loadAll } from "./catalog.ts";

const BUILT_IN = await loadAll();

/** Runs a built-in controller, and gives a function that changes its settings. */
async function running(cluster, key, given = {}, options = {}) {
  const { addTo, settings } = BUILT_IN.find((it) => it.key === key);
  const parse = (values) => parseSettings(section({ [key]: settings }), { [key]: values }, "the test")[key];
  let configure;
  const { manager } = await cluster.run((manager) => {
    configure = addTo(manager, parse(given));
  }, options);
  return {
    manager,
    /** Gives a function that ends the wait. */
    async preview(changes) {
      const wait = new AbortController();
      const previewed = configure.preview(parse({ ...given, ...changes }), wait.signal);
      await cluster.advance(0).then(() => previewed);
      return () => wait.abort();
    },
    change: (changes) => cluster.advance(0).then(() => configure(parse({ ...given, ...changes }))),
  };
}

async function finished(client, count) {
  for (let at = 0; at < count; at++)
    await addPod(client, `p${at}`, { phase: "Succeeded", finishedAt: 1000 * (at + 1) });
}
const left = async (client) => (await namesOf(client, Pod)).length;

test.each(BUILT_IN.map(({ key }) => key))(
  "every queue of %s takes new settings, and status knows it by its key",
  async (key) => {
    const given = {
      nodeIPAM: { allocateNodeCIDRs: true, clusterCIDR: "10.0.0.0/16" },
      pool: { yurtAppDaemon: { enabled: true } },
      virtualNode: { kubelet: { enabled: false } },
    }[key];
    const { manager, change } = await running(await sandbox(), key, given);
    const queues = settingsIn(BUILT_IN.find((it) => it.key === key).settings).filter(
      ({ path }) => path.at(-1) === "workers",
    );
    await change(
      nestedFrom(
        queues.map(({ path }, at) => [path, 900 + at]),
        structuredClone(given ?? {}),
      ),
    );
    const tuned = manager
      .status()
      .controllers.flatMap(({ tunedBy, settings }) => (tunedBy ? `${tunedBy}.workers=${settings.workers}` : []));
    expect(new Set(tuned)).toEqual(new Set(queues.map(({ path }, at) => `${key}.${path.join(".")}=${900 + at}`)));
  },
);

describe("pod GC", () => {
  test("deletes each pod of a backlog once, whatever changes meanwhile", async () => {
    const cluster = await sandbox();
    await finished(cluster.client, 61);
    cluster.inject("latency", { verbs: ["delete"], delay: "100ms" });
    const writes = writesOf(cluster, "pod-garbage");
    const { change } = await running(cluster, "podGC", { terminatedPodGCThreshold: 20, queue: { workers: 1 } });
    for (const [terminatedPodGCThreshold, workers] of [
      [10, 4],
      [10, 2],
      [1, 8],
    ])
      await cluster.advance("450ms").then(() => change({ terminatedPodGCThreshold, queue: { workers } }));
    await cluster.settle();
    expect([await namesOf(cluster.client, Pod), writes.length]).toEqual([["p60"], 60]);
  });

  test("spares the pods that wait for the cap when the threshold is raised", async () => {
    const cluster = await sandbox();
    await finished(cluster.client, 30);
    const { change } = await running(cluster, "podGC", { terminatedPodGCThreshold: 1 }, { qps: 1, burst: 1 });
    await cluster.advance("2500ms");
    await change({ terminatedPodGCThreshold: 100 });
    await cluster.advance("1m");
    expect(await left(cluster.client)).toBe(27);
  });

  test("takes up its first retention rule, with the fields that this needs", async () => {
    const cluster = await sandbox();
    for (const name of ["goes", "stays"])
      await addPod(cluster.client, name, {
        phase: "Succeeded",
        finishedAt: cluster.clock.now(),
        metadata: { labels: { name } },
      });
    const { change } = await running(cluster, "podGC");
    await change({ retention: { rules: [{ selector: "name!=stays", maxAge: "5m" }] } });
    await cluster.advance("299s");
    expect(await left(cluster.client)).toBe(2);
    await cluster.advance("2s");
    expect(await namesOf(cluster.client, Pod)).toEqual(["stays"]);
  });

  test("names the pods that a waiting change would delete, and deletes them only once it is applied", async () => {
    const [cluster, log] = [await sandbox(), recordingLog()];
    await finished(cluster.client, 2);
    await cluster.advance("1h");
    await addPod(cluster.client, "young", { phase: "Succeeded" });
    const { preview, change } = await running(cluster, "podGC", {}, { log });
    const next = { retention: { rules: [{ maxAge: "30m" }] } };
    const endWait = await preview(next);
    await cluster.advance("30s");
    expect([await left(cluster.client), log.lines.find(({ level }) => level === "warn")]).toMatchObject([
      3,
      {
        message: "the waiting change would delete 2 more pods within a minute, and 1 more later",
        byNamespace: { default: 2 },
        examples: [expect.stringMatching(/^default\/p0: retention rule 0: .*maxAge is 30m/), expect.any(String)],
      },
    ]);
    await change(next).then(endWait);
    await cluster.advance(0);
    expect(await namesOf(cluster.client, Pod)).toEqual(["young"]);
  });

  test("spares at once what waiting rules spare, and goes back to the old ones if the change is withdrawn", async () => {
    const cluster = await sandbox();
    await finished(cluster.client, 2);
    const { preview } = await running(cluster, "podGC", { retention: { rules: [{ maxAge: "1m" }] } });
    const endWait = await preview({ retention: { rules: [{ namespaces: "other", maxAge: "1m" }] } });
    await cluster.advance("2m");
    const whileWaiting = await left(cluster.client);
    endWait();
    await cluster.advance(0);
    expect([whileWaiting, await left(cluster.client)]).toEqual([2, 0]);
  });

  test("honours a first keep rule for a pod that a sweep was about to take, until the rule is removed", async () => {
    const cluster = await sandbox();
    await addPod(cluster.client, "a", { node: "gone", phase: "Succeeded", metadata: { labels: { keep: "" } } });
    const { change } = await running(cluster, "podGC");
    await cluster.advance("39s");
    await change({ retention: { rules: [{ selector: "keep", keep: true }] } });
    await cluster.advance("1h");
    const whileKept = await left(cluster.client);
    await change({});
    await cluster.advance("1m");
    expect([whileKept, await left(cluster.client)]).toEqual([1, 0]);
  });
});

test("a node's grace and a pod's countdown are measured anew, from when they began", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  await addNode(client, "quiet");
  await addNode(client, "lost", { taints: [{ key: UNREACHABLE_TAINT, effect: "NoExecute" }] });
  await addPod(client, "p", { node: "lost" });
  const eviction = await running(cluster, "taintEviction");
  await cluster.advance("2m");
  await eviction.change({ podEvictionTimeout: "130s" });
  const isEvicted = async (wait) =>
    cluster.advance(wait).then(async () => !!(await client.get(Pod, { name: "p" })).metadata.deletionTimestamp);
  expect([await isEvicted("9s"), await isEvicted("2s")]).toEqual([false, true]);

  const lifecycle = await running(cluster, "nodeLifecycle");
  await cluster.advance("10s");
  await lifecycle.change({ nodeMonitorGracePeriod: "20s" });
  const readiness = async (wait) =>
    cluster.advance(wait).then(async () => (await client.get(Node, { name: "quiet" })).status.conditions[0].status);
  expect([await readiness("9s"), await readiness("2s")]).toEqual(["True", "Unknown"]);
});

test("a shorter sync period counts at once, and keeps the autoscaler's history", async () => {
  const cluster = await sandbox();
  const api = metricsApi(() => cluster.clock.now());
  serveInSandbox(cluster, api);
  await cluster.load({
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    ...(await prepareTarget(cluster.client, api, "a", {
      pods: [{}],
      replicas: 5,
      metrics: [METRICS.external("a", { averageValue: "1" })],
      values: ["1"],
    })),
  });
  const writes = writesOf(cluster, "horizontal");
  const { change } = await running(cluster, "horizontalPodAutoscaler", { syncPeriod: "1h" });
  await cluster.advance("4m").then(() => change({ syncPeriod: "10s" }));
  await cluster.advance("75s");
  expect([api.asked.length, writes.filter((it) => it.endsWith("/scale")).length]).toEqual([9, 1]);
});

describe("status names what holds a backlog", () => {
  async function diagnosisOf(cluster, manager) {
    const samples = [];
    while (samples.length < 9) samples.push(await cluster.advance(125).then(() => manager.status()));
    return diagnose(samples).controllers[0];
  }

  test.each([
    ["workers", "podGC.queue.workers", { queue: { workers: 1 } }, {}, ["latency", "100ms"]],
    ["rate", "podGC.queue.rate", { queue: { rate: 10, burst: 1 } }],
    ["client-cap", "client.qps", { queue: { workers: 1 } }, { qps: 10, burst: 1 }],
    ["client-cap", "client.qps", {}, { qps: 10, burst: 1 }],
    ["api-server", undefined, {}, {}, ["429"]],
    ["api-server", undefined, {}, {}, ["latency", "2s"]],
    ["retry-rate", "podGC.queue.retryRate", {}, {}, ["500"]],
    ["errors", undefined, { queue: { retryRate: 0 } }, {}, ["500"]],
  ])("%s, with %s to change, under %j %j %j", async (heldBy, setting, settings, options, [fault, delay] = []) => {
    const cluster = await sandbox();
    await finished(cluster.client, 150);
    if (fault) cluster.inject(fault, { verbs: ["delete"], delay });
    const { manager } = await running(cluster, "podGC", { terminatedPodGCThreshold: 1, ...settings }, options);
    expect(await diagnosisOf(cluster, manager)).toMatchObject({
      heldBy,
      setting,
      ...(!fault && { runsPerSecond: 10, errorsPerSecond: 0 }),
    });
  });

  test("and nothing once the cap is raised, which frees the requests that were waiting", async () => {
    const cluster = await sandbox();
    await finished(cluster.client, 50);
    const { manager } = await running(
      cluster,
      "podGC",
      { terminatedPodGCThreshold: 1 },
      { qps: 0.1, burst: 1, checkRights: false },
    );
    await cluster.advance("1s");
    manager.configure({ qps: 500, burst: 1 });
    expect([await diagnosisOf(cluster, manager), await left(cluster.client)]).toMatchObject([
      { heldBy: undefined, depth: 0 },
      1,
    ]);
  });

  test("a watch that is down", async () => {
    const cluster = await sandbox();
    const { manager } = await cluster.run((manager) => manager.controller(ConfigMap).reconcile(() => {}));
    cluster.inject("dropped-watch", { times: 1 });
    cluster.inject("500", { verbs: ["watch", "list"] });
    await cluster.client.create(ConfigMap, { metadata: { name: "a" } });
    expect([await diagnosisOf(cluster, manager), manager.status().watches]).toMatchObject([
      { heldBy: "watch" },
      [{ name: "configmaps", state: "down" }],
    ]);
  });
});
