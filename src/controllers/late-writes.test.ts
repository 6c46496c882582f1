/** The server holds a write up, its reason goes meanwhile, and the watch that would say so is behind. */
import { expect, test } from "vitest";
import { conditionOf, sandbox } from "../../test/support/helpers.ts";
import { nodeSandbox } from "../../test/support/node-sandbox.ts";
import { addNode, addPod, namesOf, workloadSpec } from "../../test/support/objects.ts";
import { handlesOn, onDelete, recordingHook } from "../../test/support/rollouts.ts";
import { Deployment, Lease, Node, Pod, StatefulSet } from "../index.ts";
import { addPodGC, addPools, addRollouts, addTaintEviction, PoolSet, StatefulRollout } from "./index.ts";

const OUT_OF_SERVICE = { key: "node.kubernetes.io/out-of-service", effect: "NoSchedule" };

async function holdUp(cluster, { write, giveReason, removeReason, stale = Node }) {
  const refusal = cluster.inject("429", write);
  await giveReason();
  await cluster.until(() => refusal.hits > 0);
  cluster.inject("stale-watch", { kind: stale, delay: "1m" });
  await removeReason();
  refusal.remove();
  await cluster.advance("20s");
}

const setTaints = (client, taints) => client.patch(Node, { name: "n" }, { merge: { spec: { taints } } });

test("a pod is not evicted for a taint that has been lifted", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  await addNode(client, "n");
  const pod = await addPod(client, "p", { node: "n", phase: "Running" });
  await cluster.run((manager) => addTaintEviction(manager));
  await holdUp(cluster, {
    write: { verbs: ["delete"] },
    giveReason: () => setTaints(client, [{ key: "k", effect: "NoExecute" }]),
    removeReason: () => setTaints(client, []),
  });
  expect((await client.get(Pod, pod)).metadata.deletionTimestamp).toBeUndefined();
});

test("a pod is not failed as an orphan once its node is back", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  await cluster.run((manager) => addPodGC(manager));
  await holdUp(cluster, {
    write: { kind: Pod, verbs: ["patch"] },
    giveReason: () => addPod(client, "p", { node: "n", phase: "Running" }),
    removeReason: () => addNode(client, "n"),
  });
  expect((await client.get(Pod, { name: "p" })).status.phase).toBe("Running");
});

test("a terminating pod is not forced off a node that is back in service", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  await addNode(client, "n", { ready: "Unknown", taints: [OUT_OF_SERVICE] });
  const pod = await addPod(client, "p", { node: "n", phase: "Running" });
  await cluster.run((manager) => addPodGC(manager));
  await holdUp(cluster, {
    write: { kind: Pod, verbs: ["patch"] },
    giveReason: () => client.delete(Pod, pod),
    removeReason: () => setTaints(client, []),
  });
  expect((await client.get(Pod, pod)).status.phase).toBe("Running");
});

test("a node that has renewed its Lease is not marked Unknown", async () => {
  const { cluster, client, kubelets, timesOf } = await nodeSandbox({ a: 2 });
  const renewal = { merge: { spec: { renewTime: "2030-01-01T00:00:51.000000Z" } } };
  await holdUp(cluster, {
    write: { kind: Node, verbs: ["patch"] },
    giveReason: () => kubelets.silence("a0"),
    removeReason: () => client.patch(Lease, { name: "a0", namespace: "kube-node-lease" }, renewal),
    stale: Lease,
  });
  expect(timesOf("mark", "Unknown")).toEqual([]);
});

test("the pods of a node that has recovered are not marked not ready", async () => {
  const { cluster, kubelets, conditionOf: conditionOfPod } = await nodeSandbox({ a: 2 });
  await kubelets.addReadyPod("p", "a0");
  await holdUp(cluster, {
    write: { kind: Pod, verbs: ["patch"] },
    giveReason: () => kubelets.silence("a0"),
    removeReason: () => kubelets.start("a0"),
  });
  expect((await conditionOfPod("p", "Ready")).status).toBe("True");
});

test("the workload of a pool that is back is not deleted", async () => {
  const cluster = await sandbox();
  const { client } = cluster;
  const join = () => client.create(Node, { metadata: { name: "n", labels: { pool: "a" } } });
  await cluster.load(PoolSet.definition());
  await join();
  const spec = { pools: { nodeLabel: "pool", removalDelay: "5s" }, workload: { spec: workloadSpec("web") } };
  await client.create(PoolSet, { metadata: { name: "web" }, spec });
  await cluster.run((manager) => addPools(manager));
  await cluster.settle();
  await holdUp(cluster, {
    write: { verbs: ["delete"] },
    giveReason: () => client.delete(Node, { name: "n" }),
    removeReason: join,
  });
  expect(await namesOf(client, Deployment)).toEqual(["web-a"]);
});

test("a drained pod is not deleted once another has gone down", async () => {
  const cluster = await sandbox({ standIns: ["scheduler", "statefulset", "nodes"] });
  const { client } = cluster;
  const es = handlesOn(cluster);
  await cluster.load(StatefulRollout.definition());
  await client.create(StatefulSet, onDelete("es", 2));
  await es.add({ drain: { custom: { name: "test" } } });
  await cluster.run((manager) => addRollouts(manager, { hooks: { test: recordingHook() } }));
  await cluster.settle();
  const { uid } = (await client.get(Pod, { name: "es-0" })).metadata;
  await holdUp(cluster, {
    write: { verbs: ["delete"] },
    giveReason: () => es.annotate(0, { "trimtab.dev/draining": "please" }),
    async removeReason() {
      await es.annotate(1, { "trimtab.dev/fail": "ready" });
      await cluster.until(async () => conditionOf(await client.get(Pod, { name: "es-1" }), "Ready").status === "False");
    },
    stale: Pod,
  });
  expect((await client.get(Pod, { name: "es-0" })).metadata.uid).toBe(uid);
});

test.for(["stale-watch", "expired-watch"])(
  "a pod is not evicted for a taint that was lifted before its node went, unseen behind a %s",
  async (fault) => {
    const cluster = await sandbox();
    const { client } = cluster;
    await addNode(client, "n", { taints: [{ key: "k", effect: "NoExecute" }] });
    const tolerations = [{ key: "k", operator: "Exists", effect: "NoExecute", tolerationSeconds: 30 }];
    const pod = await addPod(client, "p", { node: "n", phase: "Running", spec: { tolerations } });
    await cluster.run((manager) => addTaintEviction(manager));
    await cluster.advance("10s");
    cluster.inject(fault, { kind: Node, delay: "1m", times: 1 });
    await setTaints(client, []);
    await client.delete(Node, { name: "n" });
    await cluster.advance("5m");
    expect((await client.get(Pod, pod)).metadata.deletionTimestamp).toBeUndefined();
  },
);
