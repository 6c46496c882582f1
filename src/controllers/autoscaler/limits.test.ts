import { Deployment, HorizontalPodAutoscaler, Namespace } from "trimtab";
import { Autoscaler } from "trimtab/controllers";
import { describe, expect, test } from "vitest";
import { setUp } from "../../../test/support/autoscaler-sandbox.ts";
import { CASES, METRICS, prepareTarget, times } from "../../../test/support/autoscaling.ts";
import { warningsOf } from "../../../test/support/helpers.ts";

const HPA = HorizontalPodAutoscaler;
const { cpuAt, external } = METRICS;
const HOUR = 3_600_000;

const valuesOf = (count) => Array.from({ length: count }, (_, at) => `value-${at}`);
const selectorOf = (values) => ({ matchExpressions: [{ key: "app", operator: "In", values }] });
const selecting = (count) => ({
  type: "External",
  external: { metric: { name: "a", selector: selectorOf(valuesOf(count)) }, target: { type: "Value", value: "1" } },
});
const policies = (count) => ({ scaleUp: { policies: times(count, { type: "Pods", value: 9, periodSeconds: 9 }) } });

describe.each([
  ["an HPA", HPA],
  ["an Autoscaler", Autoscaler],
])("%s", (_name, kind) => {
  test("at the limits is served", async () => {
    const { add, sizeOf } = await setUp();
    await add(kind, "a", { ...CASES.above, metrics: times(100, cpuAt(50)), behavior: policies(32) });
    expect(await sizeOf()).toBe(6);
  });

  test.for([
    ["spec.metrics: it has 101 metrics, and the limit is 100", { metrics: times(101, cpuAt(50)) }],
    ["spec.behavior.scaleUp.policies: it has 33 policies, and the limit is 32", { behavior: policies(33) }],
    ["bytes as JSON, and the limit is 65536", { metrics: [cpuAt(50), selecting(6000)] }],
    ["metric.name: it is longer than the limit", { metrics: [cpuAt(50), external("x".repeat(1025), { value: "1" })] }],
  ])("is refused alone, until it is mended, with %s", async ([words, spec]) => {
    const { client, add, sizeOf, sizesAfter, stateOf } = await setUp();
    await add(kind, "a", CASES.above, { spec });
    await add(kind, "b", CASES.above);
    expect(await stateOf(kind, "a")).toMatchObject({ reason: "InvalidSpec", message: expect.stringContaining(words) });
    expect(await warningsOf(client, "a")).toEqual([expect.stringContaining(words)]);
    expect({ a: await sizeOf("a"), b: await sizeOf("b") }).toEqual({ a: 4, b: 6 });
    await client.patch(kind, { name: "a" }, { merge: { spec: { metrics: [cpuAt(50)], behavior: null } } });
    expect(await sizesAfter(0)).toEqual([6]);
  });
});

test("a metric with too long a selector, or too long a reply, fails alone", async () => {
  const { client, add, api, sizeOf } = await setUp();
  api.values.many = times(10_000, "1");
  await add(HPA, "a", { ...CASES.above, metrics: [selecting(500), external("many", { value: "1" }), cpuAt(50)] });
  expect(await sizeOf()).toBe(6);
  expect(await warningsOf(client, "a")).toEqual([
    expect.stringContaining("characters, and the limit is 4096"),
    expect.stringContaining("longer than the limit of 1048576 bytes"),
  ]);
});

test.for([
  [500, "ScalingActive", "InvalidSelector"],
  [10_000, "AbleToScale", "FailedGetScale"],
])("a target whose selector has %i values is left alone", async ([count, type, reason]) => {
  const { cluster, client, api, stateOf } = await setUp();
  const draft = await prepareTarget(client, api, "a", CASES.above);
  const { spec } = await client.get(Deployment, { name: "a" });
  await client.delete(Deployment, { name: "a" });
  const selector = selectorOf(["a", ...valuesOf(count)]);
  await client.create(Deployment, { metadata: { name: "a" }, spec: { ...spec, selector } });
  await client.create(HPA, draft);
  await cluster.advance(0);
  expect(await stateOf(HPA, "a", type)).toMatchObject({ reason, message: expect.stringContaining("limit") });
  expect(api.asked).toEqual([]);
});

test("an autoscaler with many failing metrics records a few short Events", async () => {
  const { client, add, stateOf } = await setUp();
  await add(HPA, "a", { pods: [{}], metrics: times(50, external("x".repeat(1000), { value: "1" })) });
  const warnings = await warningsOf(client, "a");
  expect(warnings).toHaveLength(6);
  for (const text of [...warnings, (await stateOf(HPA, "a")).message]) expect(text.length).toBeLessThan(1100);
});

test("silent metrics are read four at a time, after CPU, and for one minute in all", async () => {
  const { add, api, sizesAfter } = await setUp({ syncPeriod: "1h" });
  api.latencyOf = (path) => (path.includes("external") ? HOUR : 0);
  await add(HPA, "a", { ...CASES.above, metrics: [...times(99, external("x", { value: "1" })), cpuAt(50)] });
  expect(api.asked.filter(({ url }) => url.includes("external"))).toHaveLength(4);
  expect(await sizesAfter("59s", "2s")).toEqual([4, 6]);
});

test("pods with very many labels are still counted, and still seen to be shared", async () => {
  const { cluster, client, add, sizeOf, stateOf } = await setUp();
  const labels = { app: "a", ...Object.fromEntries(valuesOf(100).map((name) => [name, ""])) };
  const { spec } = await add(HPA, "a", { pods: times(4, { cpu: "75m", metadata: { labels } }) });
  expect(await sizeOf()).toBe(6);
  await client.create(HPA, { metadata: { name: "b" }, spec });
  await cluster.advance(0);
  expect((await stateOf(HPA, "b")).reason).toBe("AmbiguousSelector");
});

test("many autoscalers over the same pods each name the same few others, sync after sync", async () => {
  const { cluster, client, add } = await setUp();
  const { spec } = await add(HPA, "a", CASES["just-within"]);
  for (const name of valuesOf(12)) {
    await client.create(HPA, { metadata: { name }, spec });
    await cluster.advance("1s");
  }
  await cluster.advance("30s");
  const { items } = await client.list(HPA);
  expect(items[0].status.conditions.find(({ type }) => type === "ScalingActive").message.split(", ")).toHaveLength(5);
  await cluster.advance("1m");
  expect((await client.list(HPA)).items).toEqual(items);
});

test("one namespace's large autoscalers have their status written one at a time, and others meanwhile", {
  tags: "long",
}, async () => {
  const { cluster, client, api, add, stateOf } = await setUp();
  cluster.inject("latency", { kind: HPA, verbs: ["patch"], delay: "5s" });
  await client.create(Namespace, { metadata: { name: "x" } });
  const annotations = { padding: "x".repeat(200_000) };
  for (const name of valuesOf(12)) {
    const { spec } = await prepareTarget(client, api, name, { pods: [] }, "x");
    await client.create(HPA, { metadata: { name, namespace: "x", annotations }, spec });
  }
  await cluster.advance("1s");
  await add(HPA, "a", CASES.above);
  await cluster.advance("5s");
  expect((await stateOf(HPA, "a"))?.reason).toBe("ValidMetricFound");
  expect((await client.list(HPA.where({ namespace: "x" }))).items.filter((it) => it.status?.conditions)).toHaveLength(
    1,
  );
});

test("a silent adapter delays no autoscaler of the same namespace that needs only CPU", { tags: "long" }, async () => {
  const { cluster, client, api, add } = await setUp();
  api.latencyOf = (path) => (path.includes("external") ? HOUR : 0);
  const metrics = valuesOf(3).map((name) => external(name, { value: "1" }));
  for (const name of valuesOf(80))
    await client.create(HPA, await prepareTarget(client, api, name, { pods: [{}], metrics }));
  await cluster.advance("1s");
  const createdAt = cluster.clock.now();
  await add(HPA, "a", CASES["just-within"]).then(() => cluster.advance("35s"));
  const asked = api.asked.filter(({ url }) => !url.includes("external"));
  expect(asked.map(({ at }) => (at - createdAt) / 1000)).toEqual([0, 15, 30]);
});

describe("namespaces whose metrics are silent", () => {
  async function setUpTenants(tenants, count) {
    const fixture = await setUp({ queue: { workers: 8 } });
    const { cluster, client, api } = fixture;
    api.latencyOf = (path) => (path.includes("/default/") ? 100 : HOUR);
    for (const namespace of tenants) {
      await client.create(Namespace, { metadata: { name: namespace } });
      for (const name of valuesOf(count))
        await client.create(HPA, await prepareTarget(client, api, name, fixture.following(1, "1"), namespace));
    }
    await cluster.advance("1s");
    return fixture;
  }

  test.for([[["x"]], [["x", "y", "z"]]])("do not delay another namespace's syncs: %j", async ([tenants]) => {
    const { cluster, add, api } = await setUpTenants(tenants, 20);
    const createdAt = cluster.clock.now();
    await add(HPA, "a", CASES["just-within"]);
    await cluster.advance("50s");
    const asked = api.asked.filter(({ url }) => url.includes("/default/"));
    expect(asked.map(({ at }) => (at - createdAt) / 1000)).toEqual([0, 15, 30, 45]);
  });

  test("still have each of their autoscalers synced in turn, though some that wait are deleted", async () => {
    const { cluster, client } = await setUpTenants(["x"], 20);
    for (const name of valuesOf(12).slice(4)) await client.delete(HPA, { name, namespace: "x" });
    await cluster.advance("30s");
    expect((await client.list(HPA)).items.map(({ status }) => status?.conditions?.[1]?.reason)).toEqual(
      times(12, "FailedGetExternalMetric"),
    );
  });
});
