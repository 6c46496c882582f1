import { CustomResourceDefinition, Deployment, Lease, Namespace, Node, Pod } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { generatedAccount } from "../support/chart.ts";
import { trimtab } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { addPod, namesOf, podSpec } from "../support/objects.ts";

const NAMESPACES = ["a", "b", "c", "d"];

let cluster;
let client;
beforeAll(async () => {
  cluster = await startCluster({ real: true, standIns: [] });
  client = cluster.client;
  await client.create(Node, { metadata: { name: "n", labels: { pool: "p" } } });
  await client.create(CustomResourceDefinition, PoolSet.definition());
  await cluster.until(() => client.list(PoolSet));
  for (const name of NAMESPACES) await client.create(Namespace, { metadata: { name } });
});
afterAll(() => cluster?.stop());

/** With only the rights that are generated for it. */
async function startShard(...flags) {
  const kubeconfig = await generatedAccount(cluster, flags);
  const running = trimtab(["run", `--kubeconfig=${kubeconfig}`, "--status-address=127.0.0.1:0", ...flags]);
  await running.says(/is now leading/);
  return running;
}

test("shards by namespace lead at once, and each deletes in its own namespaces alone", async () => {
  const podGC = { sweeps: [], retention: { minAge: 0, rules: [{ maxPerNamespace: 1 }] } };
  const common = ["--controllers=podgc", `--config=${folderWith({ config: { podGC } })("config")}`];
  const finish = (namespace, at) =>
    addPod(client, `done-${at}`, { phase: "Succeeded", finishedAt: at * 1000, metadata: { namespace } });
  for (const namespace of NAMESPACES) for (const at of [1, 2]) await finish(namespace, at);
  const shards = await Promise.all([
    startShard(...common, "--shard=one", "--shard-namespaces=a"),
    startShard(...common, "--shard=two", "--shard-namespaces=b,c"),
    startShard(...common, "--shard=rest", "--shard-exclude-namespaces=a,b,c"),
  ]);
  for (const namespace of NAMESPACES) await finish(namespace, 3);
  await cluster.until(async () => String(await namesOf(client, Pod)) === "done-3,done-3,done-3,done-3");
  const logs = await Promise.all(shards.map(async (it) => (await it.stop()).stderr));
  expect(
    logs.map((log) =>
      log
        .match(/(?<="namespace":")\w(?=")/g)
        .sort()
        .join(""),
    ),
  ).toEqual(["aa", "bbcc", "dd"]);
  expect(logs.join("")).not.toMatch(/"level":"(warn|error)"/);
  expect(await namesOf(client, Lease)).toEqual(expect.arrayContaining(["trimtab-one", "trimtab-rest", "trimtab-two"]));
});

test("a shard by selector serves only what matches, and takes an object that is relabelled", async () => {
  const workload = { kind: "Deployment", spec: { template: { spec: podSpec() } } };
  for (const tier of ["gold", "tin"]) {
    await client.create(PoolSet, {
      metadata: { name: tier, labels: { tier } },
      spec: { pools: { nodeLabel: "pool" }, workload },
    });
  }
  await startShard("--controllers=pool-controller", "--shard=gold", "--shard-selector=tier=gold");
  const owners = async () =>
    (await client.list(Deployment)).items.map(({ metadata }) => metadata.ownerReferences[0].name);
  await cluster.until(async () => (await client.get(PoolSet, { name: "gold" })).status);
  await cluster.settle();
  expect(await owners()).toEqual(["gold"]);
  await client.patch(PoolSet, { name: "tin" }, { merge: { metadata: { labels: { tier: "gold" } } } });
  await cluster.until(async () => String(await owners()) === "gold,tin");
});
