import { Deployment, Node } from "trimtab";
import { expect, test } from "vitest";
import { writesOf } from "../../../test/support/helpers.ts";
import { imageOf, SITE, setUp } from "../../../test/support/pools.ts";

const taint = (key, effect = "NoSchedule") => ({ key, effect });
const HOLD = taint("example.com/hold");
const NAMED = { pools: { nodeLabel: "pool", names: ["a"] } };

/** Pool a, with one node that has these taints. */
async function poolWith(taints, spec, more) {
  const fixture = await setUp({ a: { taints, ...more } }, { standIns: ["nodes"] });
  const { cluster, client, each, flush, operator } = fixture;
  await fixture.add(spec);
  return {
    ...fixture,
    tolerated: async () => (await each((it) => it.spec.template.spec.tolerations?.map(({ key }) => key)))["web-a"],
    retaint: (name, taints) => client.patch(Node, { name }, { merge: { spec: { taints } } }).then(flush),
    remove: (name) => client.delete(Node, { name }).then(flush),
    async whileAway(change) {
      operator.crash({ restartAfter: "1m" });
      await change();
      await cluster.advance("2m");
    },
  };
}

test("a pool starts with the taints that its nodes share, less those of their state or of maintenance", async () => {
  const passing = [
    "node.kubernetes.io/disk-pressure",
    "ToBeDeletedByClusterAutoscaler",
    "node-role.kubernetes.io/control-plane",
    "example.com/maintenance",
  ];
  const { addNode, add, each, flush } = await setUp({}, { standIns: [] });
  await addNode("a1", "a", { taints: [SITE, HOLD, ...passing.map((key) => taint(key))] });
  await addNode("a2", "a", { taints: [SITE, ...passing.map((key) => taint(key))] }).then(flush);
  await add();
  expect(await each(({ spec }) => spec.template.spec.tolerations)).toEqual({
    "web-a": [{ key: "site", operator: "Exists", effect: "NoSchedule" }],
  });
});

test.each([1, 3])("a taint that is put on all %i nodes changes no workload, even for a new manager", async (count) => {
  const { cluster, addNode, retaint, whileAway, get } = await poolWith([SITE]);
  for (let at = 2; at <= count; at++) await addNode(`a${at}`, "a", { taints: [SITE] });
  await cluster.advance("1m");
  const writes = writesOf(cluster, "pool");
  for (let at = 1; at <= count; at++) await retaint(`a${at}`, [SITE, HOLD]);
  await whileAway(() => retaint("a1", [SITE, HOLD, taint("site", "NoExecute")]));
  await cluster.advance("1h");
  expect(writes.filter((it) => !it.endsWith("/status"))).toEqual([]);
  expect((await get()).status.pools[0].message).toContain("example.com/hold:NoSchedule is taken for maintenance");
});

test("a workload that is deleted during maintenance is made again as it was", async () => {
  const { client, retaint, flush, tolerated } = await poolWith([SITE]);
  await retaint("a1", [SITE, HOLD]);
  await client.delete(Deployment, { name: "web-a" }).then(flush);
  expect(await tolerated()).toEqual(["site"]);
});

test("a taint comes to define a pool once all its nodes have registered with it", async () => {
  const { addNode, remove, retaint, flush, tolerated } = await poolWith([]);
  await addNode("a2", "a", { taints: [SITE] }).then(flush);
  await retaint("a1", [SITE]);
  expect(await tolerated()).toBeUndefined();
  await remove("a1");
  expect(await tolerated()).toEqual(["site"]);
});

test("the taint of a replaced node group defines its pool, though the manager restarts in between", async () => {
  const { cluster, addNode, remove, retaint, whileAway, tolerated } = await poolWith([]);
  await addNode("a2", "a", { taints: [SITE] }).then(() => cluster.advance("2m"));
  await retaint("a1", [SITE]);
  await whileAway(() => addNode("a3", "a", { taints: [SITE] }));
  expect(await tolerated()).toBeUndefined();
  await remove("a1");
  expect(await tolerated()).toEqual(["site"]);
});

test.each([
  ["5s", ["site"]],
  ["2m", undefined],
])("a pool whose first node is tainted %s after it was labelled tolerates %j", async (wait, expected) => {
  const { cluster, client, addNode, retaint, each } = await poolWith([]);
  await addNode("b1", "").then(() => cluster.advance("1h"));
  await client.patch(Node, { name: "b1" }, { merge: { metadata: { labels: { pool: "b" } } } });
  await cluster.advance(wait).then(() => retaint("b1", [SITE]));
  expect((await each((it) => it.spec.template.spec.tolerations?.map(({ key }) => key)))["web-b"]).toEqual(expected);
});

test.each([
  ["is named", NAMED],
  ["was about to leave", {}],
])("a pool that %s takes the taints of nodes that came while no manager ran", async (_, spec) => {
  const { addNode, remove, whileAway, tolerated } = await poolWith([], spec);
  await remove("a1");
  await whileAway(() => addNode("a2", "a", { taints: [SITE] }));
  expect(await tolerated()).toEqual(["site"]);
});

test("a taint outlasts the pool's last node, and a new node has 10 minutes to be given it", async () => {
  const { cluster, addNode, remove, tolerated } = await poolWith([SITE], NAMED);
  await remove("a1").then(() => cluster.advance("1h"));
  await addNode("a2", "a").then(() => cluster.advance("9m"));
  expect(await tolerated()).toEqual(["site"]);
  await cluster.advance("2m");
  expect(await tolerated()).toBeUndefined();
});

test("a taint stays while any node has it, and once lifted from all is not tolerated when it comes back", async () => {
  const { cluster, addNode, retaint, tolerated } = await poolWith([HOLD]);
  await addNode("a2", "a").then(() => cluster.advance("1h"));
  expect(await tolerated()).toEqual([HOLD.key]);
  await retaint("a1", []);
  for (const name of ["a1", "a2"]) await retaint(name, [HOLD]);
  expect(await tolerated()).toBeUndefined();
});

test("tolerateTaints can be turned off, and on again", async () => {
  const { edit, tolerated, whileAway } = await poolWith([SITE]);
  await edit({ pools: { tolerateTaints: false } });
  expect(await tolerated()).toBeUndefined();
  await whileAway(() => edit({ pools: { tolerateTaints: true } }));
  expect(await tolerated()).toEqual(["site"]);
});

test("a new node has 10 minutes to be given a label that an override selects by", async () => {
  const overrides = [{ selector: { matchLabels: { gpu: "yes" } }, images: { main: "gpu" } }];
  const { cluster, addNode, each } = await poolWith([], { overrides }, { labels: { gpu: "yes" } });
  await cluster.advance("1h");
  await addNode("a2", "a").then(() => cluster.advance("9m"));
  expect(await each(imageOf)).toEqual({ "web-a": "gpu" });
  await cluster.advance("2m");
  expect(await each(imageOf)).toEqual({ "web-a": "example.com/app:1" });
});

test("a workload of the first release keeps its pods, whatever taints it tolerates", async () => {
  const { cluster, client, add, run, flush } = await setUp(
    { a: { taints: [SITE, taint("maintenance", "NoExecute")] } },
    { standIns: [], runs: false },
  );
  const labels = { app: "web", "trimtab.dev/pool-set": "web", "trimtab.dev/pool": "a" };
  const tolerations = [
    { key: "maintenance", operator: "Exists", effect: "NoExecute" },
    { key: "site", operator: "Exists", effect: "NoSchedule" },
  ];
  const containers = [{ name: "main", image: "example.com/app:1" }];
  const before = await client.create(Deployment, {
    metadata: {
      name: "web-a",
      labels,
      annotations: {
        "trimtab.dev/pod-hash": "0ac2f235de",
        "trimtab.dev/pool-taints": "maintenance:NoExecute,site:NoSchedule",
      },
    },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers, nodeSelector: { pool: "a" }, tolerations } },
    },
  });
  await add();
  await run().then(flush);
  await cluster.advance("1h");
  const { metadata, spec } = await client.get(Deployment, before);
  expect([metadata.ownerReferences.length, spec]).toEqual([1, before.spec]);
  expect(metadata.annotations).toMatchObject(before.metadata.annotations);
});
