import { Node, PersistentVolumeClaim, StatefulSet } from "trimtab";
import { expect, test } from "vitest";
import { namesOf } from "../../../test/support/objects.ts";
import { forgetful, setUp } from "../../../test/support/pools.ts";

const CLAIMS = ["data-web-a-0", "data-web-a-1"];

/** The stand-in for StatefulSets gives claims no owner, so this does. test/cluster has the real controller. */
async function withOwnedClaims(pools) {
  const fixture = await setUp({ a: {} });
  await fixture.add({ pools: { nodeLabel: "pool", ...pools }, workload: forgetful("web", 2) });
  const { apiVersion, kind, metadata } = await fixture.client.get(StatefulSet, { name: "web-a" });
  const merge = { metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] } };
  for (const name of CLAIMS) await fixture.client.patch(PersistentVolumeClaim, { name }, { merge });
  return fixture;
}

test("a lost pool's StatefulSet stays until its claims could be freed of it, and they outlast it", async () => {
  const { cluster, client, states } = await withOwnedClaims();
  const failing = cluster.inject("500", { kind: PersistentVolumeClaim, verbs: ["patch"] });
  await client.delete(Node, { name: "a1" });
  await cluster.advance("15m");
  expect(await states()).toEqual({ a: "Failed" });
  failing.remove();
  await cluster.advance("2m");
  expect([await namesOf(client, StatefulSet), await namesOf(client, PersistentVolumeClaim)]).toEqual([[], CLAIMS]);
});

test("a pool that an edit takes off the list loses its claims, as its policy asks", async () => {
  const { cluster, client, edit } = await withOwnedClaims({ names: ["a"] });
  await edit({ pools: { names: ["b"] } });
  await cluster.advance("11m");
  expect(await namesOf(client, PersistentVolumeClaim)).toEqual(["data-web-b-0"]);
});

/** Pool b loses the node that kept an override from it. Pool a is never available, and so takes the only turn. */
async function shrinkByLoss(override) {
  const fixture = await setUp({ a: {}, b: {} });
  const { cluster, client, add, addNode, flush } = fixture;
  await addNode("b2", "b", { labels: { size: "small" } });
  const failing = { op: "add", path: "/spec/template/metadata/annotations", value: { "trimtab.dev/fail": "start" } };
  const overrides = [
    { selector: { matchLabels: { size: "small" } }, replicas: 2, ...override },
    { pools: ["a"], patches: [failing] },
  ];
  await add({ workload: forgetful("web", 3), overrides, maxUpdating: 1 });
  const seen = new Set();
  await cluster.run((manager) => {
    manager.watch(StatefulSet.where({ fields: "metadata.name=web-b" })).onChange(({ object: { spec } }) => {
      seen.add(`${spec.replicas} ${spec.persistentVolumeClaimRetentionPolicy.whenScaled}`);
    });
  });
  await client.delete(Node, { name: "b1" }).then(flush);
  return { ...fixture, overrides, seen };
}

test("a pool that shrinks by the loss of a node retains its claims, and one that shrinks by an edit does not", async () => {
  const { edit, overrides, seen } = await shrinkByLoss({});
  await edit({ overrides: [...overrides, { pools: ["b"], replicas: 1 }] });
  expect([...seen]).toEqual(["3 Delete", "2 Retain", "1 Delete"]);
});

test("a pool that shrinks while it waits for its turn retains its claims too", async () => {
  const { edit, states, seen } = await shrinkByLoss({ images: { main: "small" } });
  expect((await states()).b).toBe("Waiting");
  await edit({ maxUpdating: 2 });
  expect([(await states()).b, [...seen]]).toEqual(["Progressing", ["3 Delete", "2 Retain"]]);
});

test("a pool that grows by a change to its nodes while it waits for its turn retains its claims when that is undone", async () => {
  const { cluster, addNode, seen } = await shrinkByLoss({ replicas: 4, images: { main: "large" } });
  await addNode("b3", "b").then(() => cluster.advance("15m"));
  expect([...seen]).toEqual(["3 Delete", "4 Delete", "3 Retain"]);
});
