import { Deployment, parseSettings } from "trimtab";
import { addPodGC, addPools, addRollouts } from "trimtab/controllers";
import { expect, test } from "vitest";
import { sandbox } from "../../test/support/helpers.ts";
import { setUp as setUpPools } from "../../test/support/pools.ts";
import { recordingHook, setUpRollout } from "../../test/support/rollouts.ts";
import { builtIn as podGC } from "./pod-gc/index.ts";
import { podGCSettings } from "./pod-gc/settings.ts";

const release = (name) => ({ leaderElection: { name } });
const standsDown = (job) => [expect.stringContaining(`${job} stands down, because the manager with the Lease`)];

test("a second release calls no drain hook while the first runs the rollouts, and takes them over afterwards", async () => {
  const fixture = await setUpRollout(2, {}, { options: release("first") });
  const hook = recordingHook();
  const second = await fixture.cluster.run(
    (manager) => addRollouts(manager, { hooks: { test: hook } }),
    release("second"),
  );
  await fixture.release(2).then(() => fixture.pass());
  expect([await fixture.isUpToDate(), hook.calls]).toEqual([true, []]);
  expect(second.manager.problems()).toEqual(standsDown("rollout-controller"));
  await fixture.operator.stop();
  await fixture.release(3).then(() => fixture.pass());
  expect([await fixture.isUpToDate(), hook.drained.size, second.manager.problems()]).toEqual([true, 2, []]);
});

test("a rollout that stands down in the middle of a reconcile calls no further hook", async () => {
  const { operator, hook, release, pass } = await setUpRollout(2, { maxUnavailable: 2 }, { takes: 3_600_000 });
  await release(2).then(() => pass());
  const checked = [];
  hook.check = ({ name }) => {
    operator.manager.exclusiveJob("rollout-controller").standDown("another has begun");
    checked.push(name);
    return { waiting: "data is left" };
  };
  await pass();
  expect([hook.open(), checked.length]).toEqual([2, 1]);
});

test("a second release leaves the PoolSets to the first, and takes them over afterwards", async () => {
  const { cluster, operator, add, addNode, each } = await setUpPools({ a: {} }, { options: release("first") });
  const second = await cluster.run((manager) => addPools(manager), release("second"));
  await add();
  expect(second.manager.problems()).toEqual(standsDown("pool-controller"));
  await operator.stop();
  await addNode("b1", "b").then(() => cluster.advance("1m"));
  expect([Object.keys(await each(() => 0, Deployment)), second.manager.problems()]).toEqual([["web-a", "web-b"], []]);
});

test("pod GC's claim follows a live change, and a rule that only keeps pods claims nothing", async () => {
  const cluster = await sandbox();
  const withRules = (...rules) => parseSettings(podGCSettings, { retention: { rules } }, "podGC");
  let configure;
  const sweeps = await cluster.run((manager) => (configure = podGC.addTo(manager, withRules())), release("sweeps"));
  const retention = { sweeps: [], retention: { rules: [{ maxAge: "1h" }] } };
  const other = await cluster.run((manager) => addPodGC(manager, retention), release("retention"));
  async function problemsWith(rule) {
    configure(withRules(rule));
    await cluster.advance("10s");
    return [sweeps.manager.problems(), other.manager.problems()];
  }
  expect(await problemsWith({ keep: true })).toEqual([[], []]);
  expect(await problemsWith({ maxAge: "2h" })).toEqual([standsDown("pod-garbage-collector-controller"), []]);
});
