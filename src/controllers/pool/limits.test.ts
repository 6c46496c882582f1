import fc from "fast-check";
import { Deployment, Node } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import { expect, test } from "vitest";
import { conditionOf, metric, writesOf } from "../../../test/support/helpers.ts";
import { namesOf, workloadSpec } from "../../../test/support/objects.ts";
import { setUp, withImage } from "../../../test/support/pools.ts";
import { sizeOf } from "./limits.ts";

const many = (count, prefix = "p") => Array.from({ length: count }, (_, at) => `${prefix}${at}`);
const named = (names) => ({ pools: { nodeLabel: "pool", names } });
const adding = (value) => [{ selector: {}, patches: [{ op: "add", path: "/metadata/annotations/x", value }] }];

test("a size is at least the length of the keys and strings, and counting can stop early", () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.array(fc.string())), fc.nat(2000), (value, enough) => {
      const parts = Object.entries(value).flat(2);
      expect(sizeOf(value)).toBe(parts.join("").length + 32 * (1 + parts.length));
      expect(sizeOf(value, enough) > enough).toBe(sizeOf(value) > enough);
    }),
  );
});

test.each([
  ["the size of spec is over the limit of 2048 KiB", { overrides: adding(Array(100_000).fill(0)) }],
  ["the size of spec.workload is over", { workload: { spec: withImage("x".repeat(550_000)) } }],
  ["pool a have a size of 5", { overrides: adding("x".repeat(550_000)) }],
  ["may have 512 KiB", { ...named(["a", "b".repeat(63)]), overrides: adding("{{pool}}".repeat(10_000)) }],
  ["over the limit of 48 MiB", { ...named(["a", ...many(200)]), overrides: adding("x".repeat(300_000)) }],
  [
    "the size of the selectors is over",
    { pools: { selector: { matchExpressions: [{ key: "pool", operator: "In", values: many(30_000) }] } } },
  ],
])("a PoolSet past a limit is told %j, keeps its workloads, and stops no other", async (words, change) => {
  const { cluster, client, add, edit, get } = await setUp({ a: {} }, { standIns: [] });
  await add();
  const writes = writesOf(cluster, "pool");
  await edit(change);
  await cluster.advance("15m");
  expect(conditionOf(await get(), "Ready")).toMatchObject({
    reason: "InvalidSpec",
    message: expect.stringContaining(words),
  });
  expect(writes.filter((it) => !it.endsWith("/status"))).toEqual([]);
  await add({}, "other");
  expect(await namesOf(client, Deployment)).toEqual(["other-a", "web-a"]);
});

test("a PoolSet with many pools to write gives up the only worker to another, and then finishes", async () => {
  const { cluster, client, add } = await setUp({ a: {} }, { standIns: [], settings: { queue: { workers: 1 } } });
  cluster.inject("latency", { kind: Deployment, verbs: ["create"], delay: "1s" });
  await add(named(many(100)));
  await add({}, "other");
  await cluster.advance("2s");
  const early = await namesOf(client, Deployment);
  expect([early.includes("other-a"), early.length < 100]).toEqual([true, true]);
  await cluster.advance("1m");
  expect(await namesOf(client, Deployment)).toHaveLength(101);
});

test("a large PoolSet has as many writes under way as the client allows, and another still gets its turn", async () => {
  const { cluster, client, operator } = await setUp({ a: {} }, { standIns: [] });
  const create = (name, spec) =>
    client.create(PoolSet, { metadata: { name }, spec: { workload: { spec: workloadSpec(name) }, ...spec } });
  cluster.inject("latency", { kind: Deployment, verbs: ["create"], delay: "100ms" });
  await create("web", named(many(600)));
  await cluster.until(() => operator.manager.status().client.inFlight > 32);
  await create("other", named(["a"]));
  await cluster.advance("250ms");
  const names = await namesOf(client, Deployment);
  expect(names).toContain("other-a");
  expect(names.length).toBeLessThan(600);
});

test("pools that fail slowly do not keep the others from being tried", async () => {
  const { cluster, client, add, get } = await setUp({}, { standIns: [] });
  cluster.inject("latency", { kind: Deployment, verbs: ["create"], delay: "1s" });
  const overrides = [{ pools: many(110), patches: [{ op: "add", path: "/spec/replcas", value: 1 }] }];
  await add({ ...named([...many(110), "z"]), overrides });
  await cluster.advance("1m");
  const { pools } = (await get()).status;
  expect({
    made: await namesOf(client, Deployment),
    failed: pools.filter(({ state }) => state === "Failed").length,
    messages: pools.filter(({ message }) => message).length,
  }).toEqual({ made: ["web-z"], failed: 110, messages: 100 });
});

test("no workload is made while too much is leaving, and then they are", { tags: "long" }, async () => {
  const { cluster, add, edit, states } = await setUp({}, { standIns: [] });
  const withPools = (prefix) => ({ ...named(many(60, prefix)), workload: { spec: withImage("x".repeat(450_000)) } });
  await add(withPools("a"));
  for (const prefix of "bc") await edit(withPools(prefix));
  expect(await states()).toMatchObject({ a0: "Leaving", b0: "Leaving", c0: "Failed" });
  await cluster.advance("11m");
  expect(Object.values(await states())).toEqual(Array(60).fill("Progressing"));
});

test("a node's change wakes only the PoolSets that go by one of its labels", async () => {
  const { client, add, flush, operator } = await setUp({ a: {} }, { standIns: [] });
  await add({ pools: { nodeLabel: "rack" } });
  const passes = () => metric(operator.manager, "controller_runtime_reconcile_total");
  const label = (labels) => client.patch(Node, { name: "a1" }, { merge: { metadata: { labels } } }).then(flush);
  const before = await passes();
  await label({ other: "x" });
  expect(await passes()).toBe(before);
  await label({ rack: "r" });
  expect(await namesOf(client, Deployment)).toEqual(["web-r"]);
});
