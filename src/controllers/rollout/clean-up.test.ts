import { Pod, PodDisruptionBudget } from "trimtab";
import { addRollouts, StatefulRollout } from "trimtab/controllers";
import { expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";
import { addPod, namesOf } from "../../../test/support/objects.ts";
import { setUpRollout } from "../../../test/support/rollouts.ts";
import { addCleanUp } from "./clean-up.ts";

async function startCleanUp(cluster, changing) {
  let cleanUp;
  const operator = await cluster.run((manager) => (cleanUp = addCleanUp(manager, 30_000, changing)), {
    name: "cleanup",
  });
  return async () => {
    await cluster.until(cleanUp.isDone, { timeout: "4m" });
    await operator.stop();
    return cleanUp.verdicts.map(({ outcome }) => outcome);
  };
}

const leftovers = async ({ client, get }) => [
  ...(await namesOf(client, PodDisruptionBudget)),
  ...((await get()).metadata.finalizers ?? []),
];

test("a rollout is left as it is while a manager runs it, even one that is in the middle of a call", {
  tags: "long",
}, async () => {
  const fixture = await setUpRollout(1);
  fixture.hook.check = ({ clock }) => new Promise((resolve) => clock.after(110_000, resolve));
  await fixture.release(2).then(() => fixture.pass("1s"));
  const finish = await startCleanUp(fixture.cluster);
  expect([await finish(), await leftovers(fixture)]).toEqual([["attended"], ["es-rollout", "trimtab.dev/undo-drains"]]);
});

test("a manager that answers once as it goes does not keep its rollouts from being released", async () => {
  const fixture = await setUpRollout(1);
  const finish = await startCleanUp(fixture.cluster);
  await fixture.pass("10s").then(() => fixture.operator.stop());
  expect([await finish(), await leftovers(fixture), (await fixture.state()).reason]).toEqual([
    ["released"],
    [],
    "NoManager",
  ]);
  expect(await fixture.client.evict(Pod, { name: "es-0" })).toBe(true);
});

const RELEASE = { namespace: "default", name: "ops", restartChecksum: "new" };

function addReleasePod(client, checksum) {
  const labels = { "app.kubernetes.io/name": "trimtab", "app.kubernetes.io/instance": "ops" };
  const metadata = { labels, annotations: { "trimtab.dev/restart-checksum": checksum } };
  return addPod(client, checksum, { node: "node-1", phase: "Running", metadata });
}

test("an old pod of the release that answers for minutes does not keep its rollouts from being released", async () => {
  const fixture = await setUpRollout(1);
  await addReleasePod(fixture.client, "old");
  const finish = await startCleanUp(fixture.cluster, RELEASE);
  await fixture.pass("130s").then(() => fixture.operator.stop());
  await fixture.client.delete(Pod, { name: "old" });
  expect([await finish(), await leftovers(fixture)]).toEqual([["released"], []]);
});

test("a manager that answers once the release has only new pods keeps its rollouts", async () => {
  const { cluster, client } = await setUpRollout(1);
  await addReleasePod(client, "new");
  const finish = await startCleanUp(cluster, RELEASE);
  expect(await finish()).toEqual(["attended"]);
});

test("where rollouts are not defined, there is nothing to wait for", async () => {
  const finish = await startCleanUp(await sandbox({ nodes: 1 }), RELEASE);
  expect(await finish()).toEqual([]);
});

test("a rollout that was deleted after its manager stopped goes", async () => {
  const { cluster, client, operator } = await setUpRollout(1);
  await operator.stop();
  await client.delete(StatefulRollout, { name: "es" });
  const finish = await startCleanUp(cluster);
  expect([await finish(), await namesOf(client, StatefulRollout)]).toEqual([["released"], []]);
});

test("a drain that cannot be undone blocks nothing, and the next manager carries on with it", async () => {
  const fixture = await setUpRollout(1, {}, { takes: 5000 });
  const { cluster, hook, operator, release, pass, seen } = fixture;
  await release(2).then(() => pass("1s"));
  await operator.stop();
  const finish = await startCleanUp(cluster);
  expect([await finish(), await leftovers(fixture), seen.gone]).toEqual([["unfinished"], [], []]);
  await cluster.run((manager) => addRollouts(manager, { hooks: { test: hook } }));
  await pass();
  expect([seen.gone, seen.undrained, hook.open(), await leftovers(fixture)]).toEqual([
    ["es-0"],
    [],
    0,
    ["es-rollout", "trimtab.dev/undo-drains"],
  ]);
});
