import fc from "fast-check";
import { Pod, PodDisruptionBudget, StatefulSet } from "trimtab";
import { expect, test } from "vitest";
import { conditionOf, warningsOf } from "../../../test/support/helpers.ts";
import { handlesOn, onDelete, setUpRollout, TEST_DRAIN } from "../../../test/support/rollouts.ts";

const SLOW = { "trimtab.dev/start-delay": "20s" };

async function setUp(replicas, spec, options) {
  const fixture = await setUpRollout(replicas, spec, options);
  const budget = async (terms, name = "theirs") => {
    const selector = { matchLabels: { app: "es" } };
    await fixture.client.apply(PodDisruptionBudget, { metadata: { name }, spec: { selector, ...terms } });
    await fixture.pass(0);
  };
  return { ...fixture, budget };
}

test.for([true, false])(
  "no drain begins against another budget, with disruptionBudget %s",
  async (disruptionBudget) => {
    const { budget, release, pass, hook, state, seen } = await setUp(3, { disruptionBudget });
    await budget({ minAvailable: 3 });
    await release(2).then(() => pass());
    expect([hook.calls, await state()]).toMatchObject([
      [],
      {
        reason: "WaitingForBudget",
        message: "pod es-0 waits for PodDisruptionBudget theirs, which needs 3 healthy pods and has 3",
      },
    ]);
    await budget({ minAvailable: 2 }).then(() => pass());
    expect(seen).toMatchObject({ gone: ["es-0", "es-1", "es-2"], undrained: [] });
  },
);

test("a drained pod is kept for a budget that came during its drain, even one that the cache has not seen", async () => {
  const { cluster, budget, release, pass, seen, state } = await setUp(2, {}, { takes: 10_000 });
  await release(2).then(() => pass("5s"));
  cluster.inject("stale-watch", { kind: PodDisruptionBudget, delay: "1m" });
  await budget({ maxUnavailable: 0 }).then(() => pass("30s"));
  expect([seen.gone, (await state()).reason]).toEqual([[], "WaitingForBudget"]);
});

test("a pod is kept if its budget is spent just before it would go", async () => {
  const { cluster, client, budget, annotate, pass, seen } = await setUp(3, { disruptionBudget: false });
  await budget({ maxUnavailable: 1 });
  const slow = cluster.inject("latency", { kind: Pod, verbs: ["create", "delete"], delay: "5s" });
  await annotate(0, { "trimtab.dev/draining": "" }).then(() => pass("1s"));
  await annotate(1, { "trimtab.dev/fail": "ready" }).then(() => pass("30s"));
  slow.remove();
  expect([seen.gone, (await client.get(Pod, { name: "es-0" })).metadata.labels]).toEqual([
    [],
    expect.not.objectContaining({ "trimtab.dev/evictable": "" }),
  ]);
});

test("a pod with two budgets of others stalls the rollout, as the server would evict it under neither", async () => {
  const { budget, release, pass, seen, get } = await setUp(2, { disruptionBudget: false });
  await budget({ maxUnavailable: 1 }, "a");
  await budget({ maxUnavailable: 1 }, "b");
  await release(2).then(() => pass());
  expect([seen.gone, conditionOf(await get(), "Stalled").message]).toEqual([[], expect.stringContaining("a and b")]);
});

test.for([
  [{ minAvailable: 2 }, [2]],
  [{ minAvailable: "100%" }, [2, 1]],
  [{ maxUnavailable: 0 }, [2, 1]],
])("scaling 3 pods to 1 under the budget %j goes through the sizes %j", async ([terms, sizes]) => {
  const { budget, edit, pass, seen } = await setUp(3, { replicas: 3 });
  await budget(terms);
  await edit({ replicas: 1 }).then(() => pass());
  expect(seen.sizes).toEqual(sizes);
});

test("a scale-down does not trust a budget's status that still counts the pod that it removed last", async () => {
  const { client, budget, edit, pass, seen } = await setUp(
    3,
    { replicas: 3 },
    { standIns: ["scheduler", "statefulset", "nodes"] },
  );
  await budget({ minAvailable: 2 });
  const status = {
    observedGeneration: 1,
    expectedPods: 3,
    currentHealthy: 3,
    desiredHealthy: 2,
    disruptionsAllowed: 1,
  };
  await client.patch(PodDisruptionBudget, { name: "theirs" }, { merge: { status } }, { subresource: "status" });
  await edit({ replicas: 1 }).then(() => pass());
  expect(seen.sizes).toEqual([2]);
  expect((await client.get(PodDisruptionBudget, { name: "theirs" })).metadata.annotations).toHaveProperty([
    "trimtab.dev/recount",
  ]);
});

test("a drained pod that a budget keeps gives its lock up to the pod that the budget is waiting for", async () => {
  const { budget, annotate, pass, seen, hook } = await setUp(3, { maxUnavailable: 2 }, { takes: 30_000 });
  const { start } = hook;
  hook.start = async (drain) => (await drain.lock("cluster")) ?? start(drain);
  await budget({ maxUnavailable: 1 });
  await annotate(0, { "trimtab.dev/draining": "" }).then(() => pass("5s"));
  await annotate(2, { "trimtab.dev/draining": "", "trimtab.dev/fail": "ready" }).then(() => pass("5m"));
  expect(seen).toMatchObject({ gone: ["es-2", "es-0"], undrained: [] });
});

test("whatever the two limits are, a rollout ends, and takes down no more pods than the stricter allows", {
  tags: "long",
}, async () => {
  const limit = fc.integer({ min: 1, max: 4 });
  const play = async (ours, theirs, seed) => {
    const { budget, release, pass, seen, cluster } = await setUp(4, { maxUnavailable: ours }, { takes: 1000, seed });
    await budget({ maxUnavailable: theirs });
    await release(2, SLOW).then(() => pass("3m"));
    expect([seen.gone.length, seen.mostDown]).toEqual([4, Math.min(ours, theirs)]);
    await cluster.stop();
  };
  await fc.assert(fc.asyncProperty(limit, limit, fc.nat(), play), { numRuns: 6 });
});

/** The sets `es` and `fs`, of two pods each, under one budget that needs three of the four. */
async function setUpShared() {
  const fixture = await setUp(2, { replicas: 2 }, { nodes: 4 });
  const other = handlesOn(fixture.cluster, "fs");
  await fixture.client.create(StatefulSet, onDelete("fs", 2));
  await other.add({ replicas: 2, drain: TEST_DRAIN });
  const selector = { matchExpressions: [{ key: "app", operator: "In", values: ["es", "fs"] }] };
  await fixture.budget({ minAvailable: 3, selector }).then(() => fixture.pass("1m"));
  return { ...fixture, other };
}

test("of two scale-downs that share a budget with room for one, only one is made", async () => {
  const { cluster, edit, other, pass, seen } = await setUpShared();
  cluster.inject("latency", { kind: StatefulSet, verbs: ["update"], delay: "3s" });
  await Promise.all([edit({ replicas: 1 }), other.edit({ replicas: 1 })]).then(() => pass());
  expect([seen.sizes, seen.gone.length]).toEqual([[1], 1]);
});

test("a pod is not evicted on the room that a scale-down is about to use", async () => {
  const { cluster, edit, other, pass, seen } = await setUpShared();
  cluster.inject("latency", { kind: StatefulSet, verbs: ["update"], delay: "3s" });
  await edit({ replicas: 1 }).then(() => pass("1s"));
  await other.annotate(0, { "trimtab.dev/draining": "" }).then(() => pass());
  expect(seen.gone).toEqual(["es-1"]);
});

test("a pod that is past its StatefulSet's size counts as gone, though it is still ready", async () => {
  const { client, budget, annotate, pass, seen, state } = await setUp(1, { disruptionBudget: false });
  await client.create(StatefulSet, onDelete("fs", 2, { podManagementPolicy: "OrderedReady" }));
  await budget({ minAvailable: 1, selector: {} }).then(() => pass("10s"));
  // In order, fs-0 is deleted only once fs-1 has gone.
  await client.patch(Pod, { name: "fs-1" }, { merge: { metadata: { finalizers: ["example.com/slow"] } } });
  await client.patch(StatefulSet, { name: "fs" }, { merge: { spec: { replicas: 0 } } }).then(() => pass("1s"));
  await annotate(0, { "trimtab.dev/draining": "" }).then(() => pass());
  expect([seen.gone, (await state()).reason]).toEqual([["fs-1"], "WaitingForBudget"]);
});

test.for([
  [{ maxUnavailable: 1 }, ["es-0", "es-0"]],
  [{ minAvailable: 1 }, ["es-0"]],
  [{ minAvailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" }, ["es-0", "es-0"]],
])("a corrected template reaches a lone crash-looping pod unless its budget objects: %j", async ([spec, gone]) => {
  const { budget, release, pass, seen } = await setUp(1, {});
  await release(2, { "trimtab.dev/fail": "crash" }).then(() => pass("5m"));
  await budget(spec);
  await release(3).then(() => pass("10m"));
  expect(seen.gone).toEqual(gone);
});

test("a wait for a budget is a stall after drain.timeout, even across a restart, and until the budget allows", async () => {
  const { budget, release, pass, operator, get, isUpToDate } = await setUp(2, { disruptionBudget: false });
  await budget({ minAvailable: 2 });
  await release(2).then(() => pass("59m"));
  expect(conditionOf(await get(), "Stalled").status).toBe("False");
  operator.crash({ restartAfter: "1s" });
  await pass();
  expect(conditionOf(await get(), "Stalled")).toMatchObject({
    reason: "BudgetTimedOut",
    message: expect.stringContaining("PodDisruptionBudget theirs"),
  });
  await budget({ minAvailable: 1 }).then(() => pass());
  expect([await isUpToDate(), conditionOf(await get(), "HeldByBudget")]).toEqual([true, undefined]);
});

test("a drain that a budget holds for drain.timeout is undone once, and begins again when the budget allows", async () => {
  const drain = { ...TEST_DRAIN, timeout: "5m" };
  const { budget, release, pass, hook, state, seen } = await setUp(2, { drain }, { takes: 30_000 });
  await release(2).then(() => pass("5s"));
  await budget({ minAvailable: 2 }).then(() => pass("7m"));
  expect((await state()).reason).toBe("BudgetTimedOut");
  await pass("20m");
  expect([hook.calls, (await state()).reason]).toEqual([["start es-0", "undo es-0"], "BudgetTimedOut"]);
  await budget({ minAvailable: 1 }).then(() => pass());
  expect(seen).toMatchObject({ gone: ["es-0", "es-1"], undrained: [] });
});

test("a rollout that a budget only slows is not stalled, however long it takes in all", async () => {
  const spec = { maxUnavailable: 6, disruptionBudget: false, drain: { timeout: "1m" } };
  const { client, budget, release, pass, isUpToDate } = await setUp(6, spec);
  await budget({ maxUnavailable: 1 });
  await release(2, SLOW).then(() => pass("3m"));
  expect([await isUpToDate(), await warningsOf(client, "es")]).toEqual([true, []]);
});

test("a rollout that its own budget holds lets the others of its group go first", async () => {
  const { cluster, client, budget, release, pass, seen } = await setUp(1, { group: "g" }, { nodes: 3 });
  const other = handlesOn(cluster, "fs");
  await client.create(StatefulSet, onDelete("fs", 2));
  await other.add({ group: "g", drain: TEST_DRAIN });
  await budget({ minAvailable: 1 });
  await release(2).then(() => pass("1m"));
  await other.release(2, SLOW).then(() => pass());
  expect(seen.gone).toEqual(["fs-0", "fs-1"]);
  await budget({ minAvailable: 0 }).then(() => pass());
  expect(seen).toMatchObject({ gone: ["fs-0", "fs-1", "es-0"], mostDown: 1 });
});
