import { createManager, Lease, loadSettings, Node, Pod } from "trimtab";
import { addVirtualNodes } from "trimtab/virtual-node";
import { expect, test } from "vitest";
import { folderWith, sandbox } from "../../../test/support/helpers.ts";
import { addNode, addPod, namesOf } from "../../../test/support/objects.ts";
import { conditionsOf, puppet, virtualNode } from "../../../test/support/providers.ts";
import { runSettings } from "../../app/settings.ts";

const LEASE = { namespace: "kube-node-lease", name: "vn" };
const quiet = { nodeName: "vn", kubelet: { enabled: false } };

test("a node is registered tainted and healthy, and its Lease renewed every 10 s and its status every minute", async () => {
  const { cluster, client } = await virtualNode(
    puppet({ nodeStatus: () => ({ capacity: { cpu: "2", memory: "1Gi" } }) }),
    { capacity: { cpu: 4 } },
  );
  const { metadata, spec, status } = await client.get(Node, { name: "vn" });
  expect(spec.taints).toContainEqual({ key: "virtual-kubelet.io/provider", value: "puppet", effect: "NoSchedule" });
  expect(status.allocatable).toEqual({ cpu: "4", memory: "1Gi", pods: "110" });
  expect(conditionsOf(status)).toEqual({
    Ready: "True",
    DiskPressure: "False",
    MemoryPressure: "False",
    PIDPressure: "False",
    NetworkUnavailable: "False",
  });
  expect(await client.get(Lease, LEASE)).toMatchObject({
    metadata: { ownerReferences: [{ uid: metadata.uid }] },
    spec: { holderIdentity: "vn", leaseDurationSeconds: 40 },
  });
  const writes = [Lease, Node].map((kind) => cluster.inject("latency", { kind, verbs: ["patch"], delay: 0 }));
  await cluster.advance("10m");
  expect(writes.map(({ hits }) => hits)).toEqual([60, 10]);
  const { conditions } = (await client.get(Node, { name: "vn" })).status;
  expect(conditions.at(-1).lastTransitionTime).toBe(status.conditions.at(-1).lastTransitionTime);
});

test("its status is put back at once, and other writers' conditions, labels and taints stay", async () => {
  const { client, flush } = await virtualNode(puppet());
  const conditions = [
    { type: "Ready", status: "Unknown" },
    { type: "Theirs", status: "True" },
  ];
  await client.patch(
    Node,
    { name: "vn" },
    { merge: { metadata: { labels: { theirs: "1" } }, spec: { taints: null } } },
  );
  await client.patch(Node, { name: "vn" }, { strategic: { status: { conditions } } }, { subresource: "status" });
  await flush();
  const { metadata, spec, status } = await client.get(Node, { name: "vn" });
  expect([conditionsOf(status), metadata.labels.theirs, spec.taints]).toMatchObject([
    { Ready: "True", Theirs: "True" },
    "1",
    undefined,
  ]);
});

test("a deleted node is registered again, its Lease follows it, and its pods carry on", async () => {
  const { cluster, client, start, statusOf } = await virtualNode(puppet());
  const fault = cluster.inject("500", { kind: Node, verbs: ["create"] });
  await client.delete(Node, { name: "vn" });
  await start("a");
  fault.remove();
  await cluster.settle();
  const [node, lease] = [await client.get(Node, { name: "vn" }), await client.get(Lease, LEASE)];
  expect([lease.metadata.ownerReferences[0].uid, (await statusOf("a")).phase]).toEqual([node.metadata.uid, "Running"]);
});

test("while the provider is unwell there is no heartbeat, readiness says so, and no pod turns ready", async () => {
  let fault;
  let changed;
  const provider = puppet({
    nodeStatus: () => fault && Promise.reject(fault),
    watchNodes: (callback) => (changed = callback),
  });
  const { cluster, client, operator, start, statusOf, flush } = await virtualNode(provider);
  const renewal = async () => (await client.get(Lease, LEASE)).spec.renewTime;
  const before = await renewal();
  fault = new Error("no route to the backend");
  await cluster.advance("2m");
  await start("a");
  expect([await renewal(), operator.manager.problems()]).toEqual([before, [expect.stringContaining(fault.message)]]);
  expect(conditionsOf(await statusOf("a"))).toMatchObject({ ContainersReady: "True", Ready: "False" });
  fault = undefined;
  changed("vn");
  await flush();
  expect([(await renewal()) > before, operator.manager.problems(), conditionsOf(await statusOf("a")).Ready]).toEqual([
    true,
    [],
    "True",
  ]);
});

test.for([
  ["a node of that name that is not ours", puppet(), /node vn exists, and without the label/],
  ["a provider that is unwell", puppet({ nodeStatus: () => Promise.reject(new Error("down")) }), /down/],
])("%s stops the start, and no pod is touched", async ([what, provider, complaint]) => {
  const cluster = await sandbox();
  const { client, clock } = cluster;
  if (what.includes("name")) await addNode(client, "vn");
  await addPod(client, "a", { node: "vn" });
  const manager = await createManager({ name: "m", transport: client.connection.transport, clock, log: "silent" });
  addVirtualNodes(manager, provider, quiet);
  await expect(cluster.until(manager.start().then(() => manager.stopped()))).rejects.toThrow(complaint);
  expect([provider.calls, (await client.get(Pod, { name: "a" })).status.phase]).toEqual([[], "Pending"]);
});

test("a real node that takes the name later is left alone, with its pods", async () => {
  const provider = puppet();
  const { cluster, client, operator, start } = await virtualNode(provider);
  await client.patch(Node, { name: "vn" }, { merge: { metadata: { labels: null } } });
  await client.delete(Pod, await start("a"));
  const writes = cluster.inject("latency", { verbs: ["patch", "delete", "create"], delay: 0 });
  await cluster.advance("2m");
  expect([writes.hits, provider.calls, operator.manager.problems()]).toEqual([
    0,
    [],
    [expect.stringContaining("node vn exists")],
  ]);
});

test("a standby and a dry run start no provider and register no node", async () => {
  const cluster = await sandbox();
  const started = [];
  const decisions = [];
  const run = (nodeName, options) =>
    cluster.run((manager) => {
      manager.onDecision(({ action, name }) => decisions.push(`${action} ${name}`));
      addVirtualNodes(manager, puppet({ start: () => void started.push(nodeName) }), { ...quiet, nodeName });
    }, options);
  const leader = await run("leader", { leaderElection: true });
  await run("standby", { leaderElection: true });
  await run("dry", { dryRun: true });
  await cluster.advance("1m");
  expect([started, await namesOf(cluster.client, Node), decisions]).toEqual([["leader"], ["leader"], ["register dry"]]);
  await leader.stop();
  await cluster.advance("10s");
  expect(started).toEqual(["leader", "standby"]);
});

const load = async (...args) =>
  (await loadSettings(runSettings, ["--controllers=virtual-node-controller", ...args])).virtualNode;

test("the two flags set all three queues, over the file, and leave their other settings", async () => {
  const file = folderWith({ c: "virtualNode: { queues: { deletePodsFromKubernetes: { workers: 2, burst: 7 } } }" })(
    "c",
  );
  const workersOf = ({ queues }) =>
    Object.values(queues).map(({ workers, retryRate, burst }) => `${workers} ${retryRate} ${burst}`);
  expect(workersOf(await load(`--config=${file}`))).toEqual(["128 10 100", "2 10 7", "128 10 100"]);
  expect(workersOf(await load(`--config=${file}`, "--pod-sync-workers=50", "--workqueue-retry-qps", "100"))).toEqual([
    "50 100 100",
    "50 100 7",
    "50 100 100",
  ]);
});

test.for([
  ["--pod-sync-workers=0", /^--pod-sync-workers: got "0", expected a whole number from 1 to 10000$/],
  ["--provider=process", /needs --process-namespaces/],
  ["--process-namespaces=edge", /is for --provider=process/],
  ["--kubelet-address=:10250", /needs --kubelet-advertise-address/],
  ["--kubelet-cert-file=a", /both the certificate and its key/],
  ["--virtual-node-capacity=cpu=lots", /--virtual-node-capacity: got "lots", expected a quantity/],
  ["--virtual-node-labels=pool", /--virtual-node-labels: got no value/],
  [`--nodename=${"n".repeat(64)}`, /63 characters/],
])("%s is refused, by name", ([flag, complaint]) => expect(load(flag)).rejects.toThrow(complaint));

test("no Lease waits behind the registrations and statuses that a cap on requests holds back", async () => {
  const cluster = await sandbox();
  const options = { nodes: 100, kubelet: { enabled: false } };
  await cluster.run((manager) => addVirtualNodes(manager, puppet(), options), { qps: 1, burst: 1 });
  await cluster.advance("3m");
  const { items } = await cluster.client.list(Lease.where({ namespace: "kube-node-lease" }));
  const ages = items.map(({ spec }) => cluster.clock.now() - Date.parse(spec.renewTime));
  expect([ages.length, Math.max(...ages) <= 10_000]).toEqual([100, true]);
});

test("a status period shorter than the Lease's is kept", async () => {
  const { cluster } = await virtualNode(puppet(), { statusPeriod: "2s" });
  const writes = cluster.inject("latency", { kind: Node, verbs: ["patch"], delay: 0 });
  await cluster.advance("1m");
  expect(writes.hits).toBe(30);
});
