import { CustomResourceDefinition, Deployment, describeAction } from "trimtab";
import { describe, expect, test } from "vitest";
import { conditionOf, warningsOf, writesOf } from "../../../test/support/helpers.ts";
import { namesOf } from "../../../test/support/objects.ts";
import {
  daemon,
  definitionOf,
  inheritedDeployment,
  NODE_POOL,
  NodePool,
  playOpenYurt,
  YurtAppDaemon,
} from "../../../test/support/openyurt.ts";
import { imageOf, SITE, setUp, withImage } from "../../../test/support/pools.ts";

const yurt = { definitions: [NodePool, YurtAppDaemon], settings: { yurtAppDaemon: { enabled: true } } };
const addPool = (client, name, labels, taints) =>
  client.create(NodePool, { metadata: { name, labels }, spec: { taints } });

test("a PoolSet takes the NodePools that it selects or names, and none that does not exist", async () => {
  const { client, add, edit, each } = await setUp({}, yurt);
  for (const name of "abcd") await addPool(client, name, name < "c" ? { tier: "edge" } : {});
  await add({ pools: { nodePools: true, names: ["b", "d"], removalDelay: "0s" } });
  await edit({
    pools: { selector: { matchLabels: { tier: "edge" } }, names: ["c", "ghost"] },
    workload: { spec: withImage("app:2") },
  });
  expect(await each(imageOf)).toEqual({ "web-a": "app:2", "web-b": "app:2", "web-c": "app:2" });
});

test("a YurtAppDaemon keeps its own node selector, tolerates its pool's taint, and has its status", async () => {
  const { cluster, client, each } = await setUp({ hz: { labels: { disk: "ssd" }, taints: [SITE] } }, yurt);
  await addPool(client, "hz", {}, [SITE]);
  await client.create(YurtAppDaemon, daemon("web", { nodeSelector: { disk: "ssd" } }));
  await cluster.advance("7s");
  expect((await each(({ spec }) => spec.template.spec))["web-hz"]).toMatchObject({
    nodeSelector: { disk: "ssd", [NODE_POOL]: "hz" },
    tolerations: [{ key: "site", operator: "Exists", effect: "NoSchedule" }],
  });
  expect((await client.get(YurtAppDaemon, { name: "web" })).status).toMatchObject({
    templateType: "Deployment",
    nodepools: ["hz"],
    workloadSummary: [{ workloadName: "web-hz", replicas: 1, readyReplicas: 1, availableCondition: "True" }],
  });
});

test("OpenYurt's workloads are taken over with no restart, a duplicate goes, and the next change is made our way", async () => {
  const { cluster, client, run, each, flush, podIds } = await setUp(
    { hz: { labels: { disk: "ssd" } } },
    { ...yurt, runs: false },
  );
  await addPool(client, "hz", {}, [SITE]);
  const owner = await client.create(YurtAppDaemon, daemon("web", { nodeSelector: { disk: "ssd" } }));
  await client
    .create(Deployment, inheritedDeployment(owner, "hz", { taints: [{ key: "old", effect: "NoSchedule" }, SITE] }))
    .then(flush);
  const before = await podIds();
  await client.create(Deployment, inheritedDeployment(owner, "hz", { suffix: "zzzzz" })).then(flush);
  await run();
  await cluster.advance("11m");
  expect([await podIds(), await namesOf(client, Deployment)]).toEqual([before, ["web-hz-x7k2p"]]);
  const deploymentTemplate = { spec: withImage("app:2") };
  await client
    .patch(YurtAppDaemon, owner, { merge: { spec: { workloadTemplate: { deploymentTemplate } } } })
    .then(flush);
  const { metadata, spec } = (await each((it) => it.spec.template))["web-hz-x7k2p"];
  expect([
    Object.keys(metadata.labels).length,
    spec.nodeSelector.disk,
    spec.tolerations.length,
    spec.containers[0].image,
  ]).toEqual([2, "ssd", 1, "app:2"]);
});

test("a YurtAppDaemon whose selector is changed keeps its workloads", async () => {
  const { cluster, client, podIds } = await setUp({ hz: {} }, yurt);
  await addPool(client, "hz");
  await client.create(YurtAppDaemon, daemon("web"));
  await cluster.advance("7s");
  const before = await podIds();
  await client.patch(YurtAppDaemon, { name: "web" }, { merge: { spec: daemon("other").spec } });
  await cluster.advance("20m");
  expect([before.length, await podIds()]).toEqual([1, before]);
});

test("a YurtAppDaemon is left alone unless that is turned on, or if it has an overrider", async () => {
  for (const settings of [{}, yurt.settings]) {
    const { cluster, client, run } = await setUp({}, { ...yurt, settings, runs: false });
    await addPool(client, "hz");
    const owner = await client.create(YurtAppDaemon, daemon("web"));
    await client.patch(
      YurtAppDaemon,
      owner,
      { merge: { status: { overriderRef: settings.yurtAppDaemon && "o" } } },
      { subresource: "status" },
    );
    await run();
    await cluster.advance("7s");
    const failure = conditionOf(await client.get(YurtAppDaemon, owner), "WorkLoadFailure");
    expect([await namesOf(client, Deployment), failure?.message]).toEqual([
      [],
      settings.yurtAppDaemon && expect.stringContaining("YurtAppOverrider o"),
    ]);
  }
});

test("their absence stops nothing, and their removal deletes no workload", async () => {
  const { cluster, client, add, operator } = await setUp({}, { ...yurt, definitions: [NodePool] });
  await addPool(client, "a");
  await add({ pools: { nodePools: true } });
  await client.delete(CustomResourceDefinition, definitionOf(NodePool));
  await cluster.advance("30m");
  expect([await namesOf(client, Deployment), operator.manager.problems()]).toEqual([["web-a"], []]);
});

describe("beside OpenYurt's own controller", () => {
  async function withDaemon(options) {
    const fixture = await setUp({ hz: {}, sh: {} }, { ...yurt, runs: false, options });
    await addPool(fixture.client, "hz");
    await fixture.client.create(YurtAppDaemon, daemon("web"));
    return { ...fixture, runOpenYurt: () => fixture.cluster.run(playOpenYurt, { name: "yurt-manager" }) };
  }

  test("a daemon is left alone, with a Warning and one write a minute, and is taken over once that has stopped", async () => {
    const { cluster, client, run, runOpenYurt } = await withDaemon();
    const openYurt = await runOpenYurt();
    const writes = writesOf(cluster, "pool");
    await run();
    await cluster.advance("9m30s");
    expect(await namesOf(client, Deployment)).toEqual([]);
    expect(await warningsOf(client, "web")).toContainEqual(expect.stringContaining("OpenYurt's own controller serves"));
    expect(writes).toHaveLength(10);

    await openYurt.stop();
    await cluster.advance("66s");
    expect(await namesOf(client, Deployment)).toEqual(["web-hz"]);
  });

  test("a daemon is given back when that starts, in a state that it can read", async () => {
    const { cluster, client, run, runOpenYurt } = await withDaemon();
    await run();
    await cluster.advance("1m");
    await runOpenYurt();
    await cluster.settle();
    await addPool(client, "sh");
    await cluster.advance("5m");
    expect(await namesOf(client, Deployment)).toEqual(["web-hz"]);
  });

  test("a daemon is left alone during a reconcile of OpenYurt's that takes longer than the wait", async () => {
    const { cluster, client, run, runOpenYurt, flush } = await withDaemon();
    await addPool(client, "sh");
    await run().then(flush);
    await client.create(Deployment, inheritedDeployment(await client.get(YurtAppDaemon, { name: "web" }), "hz"));
    await cluster.advance("5m");
    expect(await namesOf(client, Deployment)).toEqual(["web-hz-x7k2p"]);

    // The end of OpenYurt's reconcile shows that a probe would be answered, so the takeover need not wait for an hour.
    const openYurt = await runOpenYurt();
    await cluster.advance("2m");
    await openYurt.stop();
    await cluster.advance("66s");
    expect(await namesOf(client, Deployment)).toEqual(["web-hz-x7k2p", "web-sh"]);
  });

  test("a workload that a failing reconcile of OpenYurt's has rewritten is not put back for an hour", async () => {
    const { cluster, client, run, each } = await withDaemon();
    await run();
    await cluster.advance("1m");
    const { template } = withImage("theirs:1");
    template.metadata.labels = { "apps.openyurt.io/controller-revision-hash": "web-5d8b7c6f9" };
    await client.patch(Deployment, { name: "web-hz" }, { merge: { spec: { template } } });
    await cluster.advance("59m");
    expect(await each(imageOf)).toEqual({ "web-hz": "theirs:1" });
    await cluster.advance("2m");
    expect(await each(imageOf)).toEqual({ "web-hz": "app:1" });
  });

  test("a daemon that is ours does not wait again, even after a restart", async () => {
    const { cluster, client, run, flush } = await withDaemon();
    const operator = await run();
    await cluster.advance("1m");
    await operator.stop();
    await run();
    await addPool(client, "sh").then(flush);
    expect(await namesOf(client, Deployment)).toEqual(["web-hz", "web-sh"]);
  });

  test("a manager that restarts during the wait still waits for 5 s", async () => {
    const { cluster, client, run, flush } = await withDaemon();
    const operator = await run();
    await flush();
    await operator.stop();
    await run();
    await cluster.advance("4s");
    expect(await namesOf(client, Deployment)).toEqual([]);
    await flush();
    expect(await namesOf(client, Deployment)).toEqual(["web-hz"]);
  });

  test("a dry run says what it would do", async () => {
    const { client, run, runOpenYurt, flush } = await withDaemon({ dryRun: true });
    await runOpenYurt();
    const decisions = [];
    (await run()).manager.onDecision((it) => decisions.push(`${describeAction(it)}: ${it.message}`));
    await addPool(client, "sh").then(flush);
    expect(decisions).toContain("create deployment web-sh of yurtappdaemon default/web: pool sh had none");
  });
});
