import { ConfigMap, Namespace, Pod, PodDisruptionBudget, StatefulSet } from "trimtab";
import { StatefulRollout } from "trimtab/controllers";
import { expect, test } from "vitest";
import { handlesOn, onDelete, setUpRollout, TEST_DRAIN } from "../../../test/support/rollouts.ts";

const wait = (clock, time) => new Promise((resolve) => clock.after(time, resolve));

test("a namespace's slow hooks take no worker and at most 16 calls at once, and its rollouts are called in turn", {
  tags: "long",
}, async () => {
  const { cluster, client, hook, release, pass, seen } = await setUpRollout(
    1,
    {},
    { settings: { queue: { workers: 1 } } },
  );
  const { check } = hook;
  const [calling, called] = [[], new Set()];
  let most = 0;
  hook.check = async (drain) => {
    if (drain.namespace === "default") return check(drain);
    if (calling.includes(drain.name)) most = Infinity;
    most = Math.max(most, calling.push(drain.name));
    called.add(drain.name);
    await wait(drain.clock, 60_000);
    calling.splice(calling.indexOf(drain.name), 1);
    return false;
  };
  const namespace = "slow";
  await client.create(Namespace, { metadata: { name: namespace } });
  for (let at = 0; at < 20; at++) {
    const metadata = { name: `db${at}`, namespace };
    await client.create(StatefulSet, { ...onDelete(metadata.name, 1), metadata });
    await client.create(StatefulRollout, { metadata, spec: { statefulSet: metadata.name, drain: TEST_DRAIN } });
  }
  await pass("1s");
  for (const pod of (await client.list(Pod.where({ namespace }))).items) {
    await client.patch(Pod, pod, { merge: { metadata: { annotations: { "trimtab.dev/draining": "" } } } });
  }
  await pass("1s");
  await release(2).then(() => pass("1s"));
  expect([seen.gone, called.size]).toEqual([["es-0"], 16]);
  await pass("1m");
  expect([called.size, most]).toEqual([20, 16]);
  await cluster.stop();
});

test("a rollout with many slow drains ends each reconcile in time, and calls them all in turn", async () => {
  const { cluster, hook, release, pass, get } = await setUpRollout(3, { maxUnavailable: 3 });
  const called = [];
  cluster.inject("latency", { kind: ConfigMap, delay: "61s" });
  hook.check = ({ name, client }) => called.push(name) && client.find(ConfigMap, { name });
  await release(2).then(() => pass("62s"));
  expect((await get()).status.conditions[0].reason).toBe("Draining");
  await pass("90s");
  expect(called).toEqual(["es-0", "es-1", "es-2"]);
});

test("at most 100 drains are open at once", async () => {
  const { release, pass, hook } = await setUpRollout(101, { maxUnavailable: "100%" }, { nodes: 3, takes: Infinity });
  await release(2).then(() => pass("1s"));
  expect(hook.open()).toBe(100);
});

test("a group of 33 moves nothing and says why, and works again as soon as it has 32", async () => {
  const { cluster, client, release, pass, seen, state } = await setUpRollout(1, { group: "g" });
  for (let at = 0; at < 32; at++) await handlesOn(cluster, `other${at}`).add({ group: "g" });
  await release(2).then(() => pass("1s"));
  expect([seen.gone, await state()]).toMatchObject([
    [],
    { reason: "TooLarge", message: "group g is past the limit of 32 rollouts" },
  ]);
  await client.delete(StatefulRollout, { name: "other0" }).then(() => pass("1s"));
  expect(seen.gone).toEqual(["es-0"]);
});

test("budgets that are too large to match move nothing, and the rollout's own still protects the pods", async () => {
  const { client, release, pass, seen, state } = await setUpRollout(1);
  const values = Array.from({ length: 20_000 }, (_, at) => `v${at}`);
  const selector = { matchExpressions: [{ key: "a", operator: "In", values }] };
  await client.create(PodDisruptionBudget, { metadata: { name: "huge" }, spec: { selector } });
  await release(2).then(() => pass("1s"));
  expect([seen.gone, (await state()).reason]).toEqual([[], "TooLarge"]);
  await expect(client.evict(Pod, { name: "es-0" })).rejects.toThrow("disruption budget");
});
