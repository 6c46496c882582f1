import fc from "fast-check";
import { ControllerRevision, Deployment, describeAction, Node, Pod, StatefulSet } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import { describe, expect, test } from "vitest";
import { conditionOf, crashAtEveryWrite, warningsOf, writesOf } from "../../../test/support/helpers.ts";
import { namesOf, workloadSpec } from "../../../test/support/objects.ts";
import { imageOf, SITE, setUp, withImage } from "../../../test/support/pools.ts";
import { ownerLabel, workloadName } from "./names.ts";

test.each([Deployment, StatefulSet])(
  "each pool gets a $resource.kind on its own nodes, and then nothing is written, even after a restart",
  async (kind) => {
    const { cluster, client, add, get, each, operator } = await setUp({ a: {}, hz: { taints: [SITE] } });
    await add({
      workload: {
        kind: kind.resource.kind,
        spec: workloadSpec(
          "web",
          { replicas: 2 },
          { containers: [{ name: "main", image: "i", resources: { requests: { cpu: 0.5 } } }] },
        ),
      },
    });
    expect(
      (await client.list(Pod)).items.map(
        ({ metadata, spec }) => `${metadata.labels["trimtab.dev/pool"]} ${spec.nodeName}`,
      ),
    ).toEqual(["a a1", "a a1", "hz hz1", "hz hz1"]);
    expect(await each(({ spec }) => spec.template.spec.tolerations, kind)).toEqual({
      "web-a": undefined,
      "web-hz": [{ key: "site", operator: "Exists", effect: "NoSchedule" }],
    });
    expect((await get()).status).toMatchObject({
      totalPools: 2,
      readyPools: 2,
      updatedPools: 2,
      pools: [{ name: "a", workload: "web-a", state: "Ready", replicas: 2, readyReplicas: 2 }, { name: "hz" }],
      conditions: [{ type: "Ready", status: "True" }],
    });
    const writes = writesOf(cluster, "pool");
    operator.crash({ restartAfter: "1s" });
    await cluster.advance("20m");
    expect(writes).toEqual([]);
  },
);

describe("overrides", () => {
  const edge = { labels: { tier: "edge" } };
  const overrides = (patches) => [
    { selector: { matchLabels: { tier: "edge" } }, replicas: 2, patches },
    { pools: ["a", "c"], replicas: 5 },
  ];

  test("set replicas in order and then patch, and restart no pod of any pool", async () => {
    const { add, edit, each, podIds } = await setUp({ a: edge, b: edge, c: {} });
    await add({ workload: { spec: workloadSpec("web", { replicas: 1 }) } });
    const before = await podIds();
    await edit({ overrides: overrides([{ op: "replace", path: "/spec/replicas", value: 7 }]) });
    expect(Object.values(await each(({ spec }) => spec.replicas))).toEqual([7, 7, 5]);
    expect(await podIds()).toEqual(expect.arrayContaining(before));
    await edit({ overrides: overrides() });
    expect(Object.values(await each(({ spec }) => spec.replicas))).toEqual([5, 2, 5]);
  });

  test("follow a pool's labels, fill in its name, and cannot take its pods out of it", async () => {
    const { client, add, each, flush } = await setUp({ a: edge, b: {} });
    const patches = [
      { op: "add", path: "/spec/template/spec/nodeSelector", value: { pool: "b" } },
      { op: "add", path: "/spec/template/spec/containers/0/args", value: ["--site={{pool}}"] },
    ];
    await add({ overrides: [{ selector: { matchLabels: { tier: "edge" } }, images: { main: "edge:1" }, patches }] });
    expect((await each(({ spec }) => spec.template.spec))["web-a"]).toMatchObject({
      nodeSelector: { pool: "a" },
      containers: [{ image: "edge:1", args: ["--site=a"] }],
    });
    await client.patch(Node, { name: "a1" }, { merge: { metadata: { labels: { tier: null } } } }).then(flush);
    expect(await each(imageOf)).toEqual({ "web-a": "example.com/app:1", "web-b": "example.com/app:1" });
  });

  test("that miss their pools get a condition and one Warning, until the pools are there", async () => {
    const { client, add, addNode, get, flush } = await setUp({ a: {} });
    await add({ overrides: [{ pools: ["a"], replicas: 2 }, ...overrides()] });
    const message =
      "spec.overrides[1] has a selector that matches no pool; spec.overrides[2] names pool c, which is not one of the chosen pools";
    expect([conditionOf(await get(), "UnmatchedOverrides"), await warningsOf(client, "web")]).toMatchObject([
      { status: "True", message },
      [`UnmatchedOverrides: ${message}`],
    ]);
    await addNode("c1", "c", edge).then(flush);
    expect((await get()).status.conditions).toMatchObject([{ type: "Ready", status: "True" }]);
  });
});

test("a hand edit or a deletion is put right, but an autoscaler's count, a restart and others' labels stay", async () => {
  const { client, add, edit, flush } = await setUp({ a: {} });
  const patch = (merge) => client.patch(Deployment, { name: "web-a" }, { merge }).then(flush);
  const annotations = { "kubectl.kubernetes.io/restartedAt": "now" };
  await add();
  await patch({ metadata: { labels: { team: "x" } }, spec: { replicas: 3, template: { metadata: { annotations } } } });
  await patch({
    metadata: { labels: { "trimtab.dev/pool-set": null } },
    spec: { template: { spec: { hostNetwork: true } } },
  });
  const mended = await client.get(Deployment, { name: "web-a" });
  expect([mended.spec.template.spec.hostNetwork, mended.metadata.labels["trimtab.dev/pool-set"]]).toEqual([
    undefined,
    "web",
  ]);
  await edit({ workload: { spec: withImage("app:2") } });
  expect(await client.get(Deployment, { name: "web-a" })).toMatchObject({
    metadata: { labels: { team: "x" } },
    spec: { replicas: 3, ...withImage("app:2", annotations) },
  });
  await client.delete(Deployment, { name: "web-a" }).then(flush);
  expect(await namesOf(client, Deployment)).toEqual(["web-a"]);
});

describe("a pool that vanishes", () => {
  test("keeps its workload for the delay, across a restart, and for good if it comes back", async () => {
    const { cluster, client, add, addNode, states, operator } = await setUp({ a: {}, b: {}, c: {} });
    await add();
    for (const name of ["a1", "b1"]) await client.delete(Node, { name });
    await cluster.advance("9m");
    expect(await states()).toEqual({ a: "Leaving", b: "Leaving", c: "Ready" });
    operator.crash({ restartAfter: "1s" });
    await addNode("b2", "b");
    await cluster.advance("62s");
    expect(await namesOf(client, Deployment)).toEqual(["web-b", "web-c"]);
    await client.delete(Node, { name: "b2" });
    await cluster.advance("9m");
    expect(await namesOf(client, Deployment)).toEqual(["web-b", "web-c"]);
  });

  test("gets the whole delay again if it came back while it was failing", async () => {
    const { cluster, client, add, edit, addNode, flush } = await setUp({ a: {} });
    await add();
    await edit({ overrides: [{ pools: ["a"], patches: [{ op: "remove", path: "/spec/no/such" }] }] });
    await client.delete(Node, { name: "a1" }).then(flush);
    await addNode("a2", "a").then(() => cluster.advance("20m"));
    await client.delete(Node, { name: "a2" }).then(() => cluster.advance("9m"));
    expect(await namesOf(client, Deployment)).toEqual(["web-a"]);
  });

  test("keeps the overrides that its labels chose, if it is named", async () => {
    const { client, add, each, flush } = await setUp({ a: { labels: { gpu: "yes" } } });
    await add({
      pools: { nodeLabel: "pool", names: ["a"] },
      overrides: [{ selector: { matchLabels: { gpu: "yes" } }, images: { main: "gpu" } }],
    });
    await client.delete(Node, { name: "a1" }).then(flush);
    expect(await each(imageOf)).toEqual({ "web-a": "gpu" });
  });

  test("is not believed gone on a stale watch, or a failed read", async () => {
    const { cluster, client, add, addNode } = await setUp({ a: {}, b: {} });
    await add({ pools: { nodeLabel: "pool", removalDelay: "1m" } });
    for (const name of ["a1", "b1"]) await client.delete(Node, { name });
    await cluster.advance("50s");
    cluster.inject("stale-watch", { kind: Node, delay: "5m" });
    const failing = cluster.inject("500", { kind: Node, verbs: ["list"] });
    await addNode("a2", "a");
    await cluster.advance("1m");
    expect(await namesOf(client, Deployment)).toEqual(["web-a", "web-b"]);
    failing.remove();
    await cluster.advance("2m");
    expect(await namesOf(client, Deployment)).toEqual(["web-a"]);
  });
});

test("a deletion that gets a 429 is not resent, since the pool may have come back meanwhile", async () => {
  const { cluster, client, add, addNode, each } = await setUp({ a: {} });
  await add({ pools: { nodeLabel: "pool", removalDelay: "0s" } });
  const uidOf = ({ metadata }) => metadata.uid;
  const before = await each(uidOf);
  const busy = cluster.inject("429", { kind: Deployment, verbs: ["delete"], times: 1 });
  await client.delete(Node, { name: "a1" });
  await cluster.advance("500ms");
  expect(busy.hits).toBe(1);
  await addNode("a2", "a");
  await cluster.advance("10s");
  expect(await each(uidOf)).toEqual(before);
});

test("maxUpdating stops a bad template at one pool, lets the fix through, and passes over a pool that is down", async () => {
  const { cluster, client, add, edit, each, states } = await setUp({ a: {}, b: {}, c: {}, d: {} });
  await add({ maxUpdating: "25%" });
  await client.patch(
    Node,
    { name: "a1" },
    { merge: { metadata: { annotations: { "trimtab.dev/fail": "not-ready" } } } },
  );
  await cluster.advance("15s");
  await edit({ workload: { spec: withImage("bad", { "trimtab.dev/fail": "start" }) } });
  await cluster.advance("5m");
  expect(await states()).toEqual({ a: "Progressing", b: "Progressing", c: "Waiting", d: "Waiting" });
  await edit({
    workload: { spec: withImage("app:3", { "trimtab.dev/fail": null, "trimtab.dev/start-delay": "10s" }) },
  });
  expect(Object.values(await each(imageOf))).toEqual(["bad", "app:3", "example.com/app:1", "example.com/app:1"]);
  await cluster.advance("10s");
  expect(Object.values(await each(imageOf))).toEqual(["app:3", "app:3", "app:3", "example.com/app:1"]);
  await cluster.advance("20s");
  expect(await states()).toEqual({ a: "Progressing", b: "Ready", c: "Ready", d: "Ready" });
});

test("a pool that waits for its turn is still scaled", async () => {
  const { add, edit, each, states } = await setUp({ a: {}, b: {} });
  await add({ maxUpdating: 1 });
  await edit({ workload: { spec: withImage("bad", { "trimtab.dev/fail": "start" }) } });
  await edit({ overrides: [{ pools: ["b"], replicas: 5 }] });
  expect([(await states()).b, (await each((it) => [it.spec.replicas, imageOf(it)]))["web-b"]]).toEqual([
    "Waiting",
    [5, "example.com/app:1"],
  ]);
});

test("what was pasted from a live Deployment starts no fight, and undoes no restart", async () => {
  const { client, add, edit, flush, podIds } = await setUp({ a: {} });
  const restarted = (at) => ({ template: { metadata: { annotations: { "kubectl.kubernetes.io/restartedAt": at } } } });
  await add({
    workload: { metadata: { annotations: { "deployment.kubernetes.io/revision": "7" } }, spec: workloadSpec("web") },
  });
  await edit({ workload: { spec: restarted("then") } });
  await client.patch(Deployment, { name: "web-a" }, { merge: { spec: restarted("now") } }).then(flush);
  const before = await podIds();
  await edit({ workload: { metadata: { labels: { team: "x" } } } });
  const { metadata } = await client.get(Deployment, { name: "web-a" });
  expect([await podIds(), metadata.annotations["deployment.kubernetes.io/revision"]]).toEqual([before, "3"]);
});

test("a revision that cannot be written gets a Warning, and holds no workload up", async () => {
  const { cluster, client, add, states } = await setUp({ a: {} });
  cluster.inject("500", { kind: ControllerRevision, verbs: ["patch"] });
  await add();
  expect([await states(), await warningsOf(client, "web")]).toEqual([
    { a: "Ready" },
    [expect.stringMatching(/^FailedRevisionProvision/)],
  ]);
});

test("of ten pools, those that fail say why, and the others are made", async () => {
  const { client, add, get } = await setUp(Object.fromEntries([..."abcdefghij"].map((it) => [it, {}])));
  await client.create(Deployment, { metadata: { name: "web-c" }, spec: workloadSpec("theirs") });
  const patching = (pool, op, path) => ({ pools: [pool], patches: [{ op, path, value: 1 }] });
  await add({
    overrides: [
      patching("e", "replace", "/spec/no/such"),
      patching("f", "add", "/spec/replcas"),
      { pools: ["g"], replicas: 0 },
    ],
  });
  const set = await get();
  expect(set.status.pools.filter(({ state }) => state !== "Ready").map(({ message }) => message)).toEqual([
    expect.stringContaining("already a Deployment web-c"),
    expect.stringContaining("spec.overrides[0].patches[0]"),
    expect.stringContaining("replcas"),
  ]);
  expect([set.status.readyPools, conditionOf(set, "Ready").reason, (await warningsOf(client, "web")).length]).toEqual([
    7,
    "PoolsFailed",
    3,
  ]);
  expect((await client.get(Deployment, { name: "web-c" })).metadata.ownerReferences).toBeUndefined();
});

test.each([
  [{ pools: { nodeLabel: null } }, "spec.pools: give either nodeLabel"],
  [{ pools: { nodeLabel: "a b" } }, 'spec.pools.nodeLabel: got "a b"'],
  [{ pools: { removalDelay: "10" } }, 'spec.pools.removalDelay: got "10"'],
  [{ pools: { selector: { matchExpressions: [{ key: "a", operator: "In" }] } } }, "spec.pools.selector: In on"],
  [{ pools: { nodeLabel: null, nodePools: true, removalDelay: "0s" } }, "the cluster has no kind NodePool"],
  [{ maxUpdating: 0 }, "spec.maxUpdating: got 0"],
  [{ overrides: [{ replicas: 2 }] }, "spec.overrides[0]: it needs pools"],
  [
    { overrides: [{ pools: ["a"], images: { mian: "x" } }] },
    "spec.overrides[0].images: got container mian, expected one of main",
  ],
  [{ workload: { kind: "StatefulSet" } }, "kind cannot change"],
  [
    { workload: { spec: { selector: { matchLabels: { app: "other" } } } } },
    "spec.workload.spec.selector: it does not match",
  ],
])("%j gets a condition and a Warning, and changes no workload", async (change, words) => {
  const { cluster, client, add, edit, get } = await setUp({ a: {} });
  await add();
  const writes = writesOf(cluster, "pool");
  await edit(change);
  await cluster.advance("15m");
  expect([conditionOf(await get(), "Ready").message, ...(await warningsOf(client, "web"))]).toEqual(
    Array(2).fill(expect.stringContaining(words)),
  );
  expect(writes.filter((it) => !it.endsWith("/status"))).toEqual([]);
});

test("revisions are numbered by last use, and the oldest go past the limit", async () => {
  const { add, edit, each, get } = await setUp({ a: {} }, { standIns: [] });
  const history = async () =>
    Object.values(
      await each(({ revision, data }) => `${imageOf(data.spec.workload)}=${revision}`, ControllerRevision),
    ).sort();
  await add({ revisionHistoryLimit: 2, workload: { spec: workloadSpec("web", {}, withImage("X").template.spec) } });
  const seen = [];
  for (const image of "YXZ")
    seen.push(await edit({ workload: { spec: { template: { spec: withImage(image).template.spec } } } }).then(history));
  expect(seen).toEqual([
    ["X=1", "Y=2"],
    ["X=3", "Y=2"],
    ["X=3", "Z=4"],
  ]);
  expect((await each(({ revision }) => revision, ControllerRevision))[(await get()).status.currentRevision]).toBe(4);
});

test("workloads that were orphaned are taken up again with their pods, and go with their owner", async () => {
  const { client, add, flush, podIds } = await setUp({ A_b: {} });
  await add();
  const before = await podIds();
  await client.delete(PoolSet, { name: "web" }, { propagation: "Orphan" }).then(flush);
  await add();
  expect([before.length, await podIds()]).toEqual([1, before]);
  await client.delete(PoolSet, { name: "web" }).then(flush);
  expect(await namesOf(client, Deployment)).toEqual([]);
});

test("a name is valid and short for any owner and pool, and two pools never share one", () => {
  const owner = fc.stringMatching(/^[a-z]([a-z.-]{0,90}[a-z])?$/, { size: "max" });
  const pool = fc.stringMatching(/^[aA]([aA_.-]{0,61}[aA])?$/, { size: "max" });
  fc.assert(
    fc.property(owner, pool, pool, (owner, a, b) => {
      expect(workloadName(owner, a)).toMatch(/^[a-z]([a-z0-9-]{0,50}[a-z0-9])$/);
      expect(ownerLabel(owner)).toMatch(/^[a-z]([a-z0-9.-]{0,61}[a-z0-9])?$/);
      for (const other of [b, a.toLowerCase()])
        expect(workloadName(owner, a) === workloadName(owner, other)).toBe(a === other);
    }),
  );
});

test("a dry run changes nothing, and says what it would", async () => {
  const { client, add, operator } = await setUp({ a: {} }, { options: { dryRun: true } });
  const decisions = [];
  operator.manager.onDecision((it) => decisions.push(`${describeAction(it)}: ${it.message}`));
  await add();
  expect([decisions[0], await namesOf(client, Deployment), operator.manager.pending().next().done]).toEqual([
    "create deployment web-a of poolset default/web: pool a had none",
    [],
    true,
  ]);
});

test("a manager that is killed at any write of a change still converges, within the cap and with no duplicate", {
  tags: "long",
}, async () => {
  const writes = await crashAtEveryWrite(async (inject) => {
    const { cluster, client, add, edit, addNode, each, states } = await setUp({ a: {}, b: {}, c: {} });
    await add({ maxUpdating: 1, pools: { nodeLabel: "pool", removalDelay: "20s" } });
    inject(cluster);
    await client.delete(Node, { name: "c1" });
    await edit({ workload: { spec: withImage("app:2", { "trimtab.dev/start-delay": "10s" }) } });
    await cluster.advance("3s");
    expect(Object.values(await each(imageOf)).filter((it) => it === "app:2")).toHaveLength(1);
    await addNode("d1", "d");
    await cluster.advance("45s");
    expect([await each(imageOf), await states()]).toEqual([
      { "web-a": "app:2", "web-b": "app:2", "web-d": "app:2" },
      { a: "Ready", b: "Ready", d: "Ready" },
    ]);
  });
  expect(writes).toBeGreaterThan(15);
});
