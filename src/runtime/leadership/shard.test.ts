import { describe, expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";
import { addPod, namesOf } from "../../../test/support/objects.ts";
import * as builtIn from "../../controllers/index.ts";
import { ConfigMap, InputError, Lease, Namespace, Node, Pod, Secret } from "../../index.ts";
import { addVirtualNodes, simulatedProvider } from "../../virtual-node/index.ts";

const NAMESPACES = ["a", "b", "c", "d"];
const Marked = ConfigMap.where({ labels: "tier" });

async function scene(shards) {
  const cluster = await sandbox();
  for (const namespace of NAMESPACES) {
    await cluster.client.create(Namespace, { metadata: { name: namespace } });
    for (const tier of ["gold", "tin"])
      await cluster.client.create(ConfigMap, { metadata: { name: tier, namespace, labels: { tier } } });
  }
  const seen = Object.fromEntries(shards.map(({ name }) => [name, new Set()]));
  const join = (shard) =>
    cluster.run(
      (manager) =>
        manager
          .controller(Marked)
          .owns(Secret)
          .reconcile(async ({ metadata }, { apply }) => {
            seen[shard.name].add(`${metadata.namespace}/${metadata.name}`);
            await apply(Secret, { stringData: { by: shard.name } });
          }),
      { shard, leaderElection: true },
    );
  const operators = [];
  for (const shard of shards) operators.push(await join(shard));
  await cluster.settle();
  return { cluster, operators, join, work: () => Object.values(seen).map((keys) => [...keys].sort().join(" ")) };
}

test("shards by namespace each do their own part at once, cache no more, and hold their own Lease", async () => {
  const { cluster, operators, work } = await scene([
    { name: "one", namespaces: ["a"] },
    { name: "two", namespaces: ["b", "c"] },
    { name: "rest", excludeNamespaces: ["a", "b", "c"] },
  ]);
  await cluster.client.create(ConfigMap, { metadata: { name: "new", namespace: "d", labels: { tier: "" } } });
  await cluster.settle();
  expect(work()).toEqual(["a/gold a/tin", "b/gold b/tin c/gold c/tin", "d/gold d/new d/tin"]);
  expect(operators.map(({ manager }) => manager.watch(Secret).size)).toEqual([2, 4, 3]);
  expect(await namesOf(cluster.client, Lease)).toEqual(["operator-one", "operator-rest", "operator-two"]);
});

test("a selector parts the reconciled objects, whose children need no label, and an object can move", async () => {
  const { cluster, work } = await scene([
    { name: "gold", namespaces: ["a"], selector: { tier: "gold" } },
    { name: "rest", namespaces: ["a"], selector: "tier!=gold" },
  ]);
  expect(work()).toEqual(["a/gold", "a/tin"]);
  const tin = { namespace: "a", name: "tin" };
  await cluster.client.patch(ConfigMap, tin, { merge: { metadata: { labels: { tier: "gold" } } } });
  await cluster.settle();
  await cluster.client.delete(Secret, tin);
  await cluster.settle();
  expect(atob((await cluster.client.get(Secret, tin)).data.by)).toBe("gold");
});

test("a second instance of a shard stands by", async () => {
  const shard = { name: "one", namespaces: ["a"] };
  const { cluster, operators, join } = await scene([shard]);
  const second = await join(shard);
  await cluster.advance("1m");
  expect([operators[0].manager.isLeading, second.manager.isLeading]).toEqual([true, false]);
});

test("pod GC keeps to its namespaces", async () => {
  const { cluster } = await scene([]);
  for (const namespace of NAMESPACES)
    await addPod(cluster.client, namespace, { phase: "Succeeded", metadata: { namespace } });
  const settings = { terminatedPodGCThreshold: 0, retention: { minAge: 0, rules: [{ maxPerNamespace: 0 }] } };
  await cluster.run((manager) => builtIn.addPodGC(manager, settings), { shard: { name: "s", namespaces: ["a", "c"] } });
  await cluster.advance("1m");
  expect(await namesOf(cluster.client, Pod)).toEqual(["b", "d"]);
});

describe("a refusal says why", () => {
  const byNamespace = { name: "s", namespaces: ["a"] };
  const byLabel = { name: "s", selector: "a=b" };
  const of = (subject, options) => (manager) => manager.controller(subject, options).reconcile(() => {});
  const ipam = (manager) => builtIn.addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.0.0.0/8" });
  const virtual = (manager) => addVirtualNodes(manager, simulatedProvider());
  const wholeCluster = [
    builtIn.addPodGC,
    builtIn.addNodeLifecycle,
    builtIn.addTaintEviction,
    builtIn.addRollouts,
    ipam,
    virtual,
    of("zones"),
  ];

  test.for([
    ...wholeCluster.flatMap((setup) =>
      [byNamespace, byLabel].map((shard) => [shard, /needs the whole cluster, because/, setup]),
    ),
    [byLabel, /needs whole namespaces, because/, builtIn.addAutoscaler],
    [byNamespace, /a Node is in no namespace/, of(Node)],
    [byNamespace, /it watches namespace b, which is outside this shard/, of(Pod.where({ namespace: "b" }))],
    [{ name: "s", excludeNamespaces: ["b"] }, /outside this shard/, of(Pod.where({ namespace: "b" }))],
    [{ namespaces: ["a"] }, /needs a name/],
    [{ name: "s" }, /needs namespaces, excludeNamespaces or a selector/],
    [{ name: "s", namespaces: [] }, /namespaces: got/],
    [{ name: "s", selector: "" }, /selector: got/],
    [{ ...byNamespace, excludeNamespaces: ["b"] }, /not both/],
  ])("%j: %s", async ([shard, message, setup]) => {
    const error = await (await sandbox()).run(setup, { shard }).catch((error) => error);
    expect([error instanceof InputError, error.message]).toEqual([true, expect.stringMatching(message)]);
  });

  test.for([
    [byLabel, of(Node)],
    [byNamespace, of("zones", { needsWhole: false })],
    [byNamespace, of(Pod.where({ namespace: "a" }))],
    [byLabel, builtIn.addPools],
    [byNamespace, builtIn.addAutoscaler],
  ])("and there is none where the work divides: %j", async ([shard, setup]) => {
    const { manager } = await (await sandbox()).run(setup, { shard });
    expect(manager.problems()).toEqual([]);
  });
});
