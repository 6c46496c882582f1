import fc from "fast-check";
import { Pod, PodDisruptionBudget } from "trimtab";
import { expect, test } from "vitest";
import { conditionOf } from "../../../test/support/helpers.ts";
import { setUpRollout } from "../../../test/support/rollouts.ts";

const SLOW = { "trimtab.dev/start-delay": "20s" };

async function setUp(replicas, spec, options) {
  const scene = await setUpRollout(replicas, spec, options);
  const budget = async (terms, name = "theirs") => {
    const selector = { matchLabels: { app: "es" } };
    await scene.client.apply(PodDisruptionBudget, { metadata: { name }, spec: { selector, ...terms } });
    await scene.pass(0);
  };
  return { ...scene, budget };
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

test("whatever the two limits are, a rollout ends, and takes down no more pods than the stricter allows", async () => {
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
