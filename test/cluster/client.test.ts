import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigMap, connect, createManager, defineKind, Event, ForbiddenError, Lease, Node, Pod } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { project } from "../../src/api/fields.ts";
import { View } from "../../src/api/view.ts";
import { findCluster } from "../../src/client/auth/find-cluster.ts";
import { HttpTransport } from "../../src/client/http/http-transport.ts";
import { KINDS } from "../../src/client/wire/protobuf-table.ts";
import TYPES from "../../src/sandbox/schema/built-in-types.json" with { type: "json" };
import { systemClock } from "../../src/time/clock.ts";
import { describeTypes } from "../support/describe-types.ts";
import { folderWith } from "../support/helpers.ts";
import { accountWith } from "../support/plane.ts";
import { certificate, connectProxy } from "../support/servers.ts";

const folder = mkdtempSync(join(tmpdir(), "trimtab-test-"));
let plane;
let client;
let ca;
beforeAll(async () => {
  ca = await certificate("clients");
  writeFileSync(join(folder, "ca.crt"), ca.cert);
  plane = await startControlPlane({ apiServerFlags: [`--client-ca-file=${join(folder, "ca.crt")}`] });
  client = plane.client;
});
afterAll(async () => {
  await plane.stop();
  rmSync(folder, { recursive: true });
});

const adminToken = () => JSON.parse(readFileSync(plane.kubeconfig, "utf8")).users[0].user.token;
const whoIs = async (caller) =>
  (await caller.request("/apis/authentication.k8s.io/v1/selfsubjectreviews", { method: "POST", body: {} })).status
    .userInfo;
const connectAs = async (user, cluster) => connect({ kubeconfig: await plane.writeKubeconfig(user, cluster) });

test("the server knows us by certificate, exec plugin, impersonation, and a pod's account", async () => {
  const { cert, key } = await certificate("carol", { ca });
  expect(
    (await whoIs(await connectAs({ "client-certificate-data": btoa(cert), "client-key-data": btoa(key) }))).username,
  ).toBe("carol");

  const apiVersion = "client.authentication.k8s.io/v1";
  const printed = JSON.stringify({ apiVersion, status: { clientCertificateData: cert, clientKeyData: key } });
  const exec = {
    apiVersion,
    command: process.execPath,
    args: ["-p", "process.env.PRINTED"],
    env: [{ name: "PRINTED", value: printed }],
  };
  expect((await whoIs(await connectAs({ exec }))).username).toBe("carol");

  const posing = await connectAs({ token: adminToken(), as: "dave", "as-groups": ["a", "b"] });
  expect(await whoIs(posing)).toEqual({ username: "dave", groups: ["a", "b", "system:authenticated"] });

  const { token } = await (await accountWith(plane, "in-pod", []))();
  const account = folderWith({ token, namespace: "default", "ca.crt": readFileSync(plane.caFile) })();
  const access = await findCluster(
    {},
    { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: new URL(plane.url).port },
    account,
  );
  expect((await whoIs(await connect({ transport: new HttpTransport(access, systemClock, {}) }))).username).toBe(
    "system:serviceaccount:default:in-pod",
  );
});

test("it is reached through a proxy, under another server name", async () => {
  const proxy = await connectProxy(Number(new URL(plane.url).port));
  const cluster = {
    server: "https://cluster.test",
    "tls-server-name": "kubernetes",
    "proxy-url": `http://127.0.0.1:${proxy.port}`,
  };
  expect([(await whoIs(await connectAs({ token: adminToken() }, cluster))).username, proxy.asked.length]).toEqual([
    "admin",
    1,
  ]);
});

test("a cache read without the right fails at once, naming verb and resource, and shows in readiness", async () => {
  const { token } = await (
    await accountWith(plane, "nodes-only", [{ apiGroups: [""], resources: ["namespaces"], verbs: ["list", "watch"] }])
  )();
  const manager = await createManager({
    name: "test",
    kubeconfig: await plane.writeKubeconfig({ token }),
    leaderElection: false,
    log: "silent",
  });
  onTestFinished(() => manager.stop());
  const failure = new Promise((resolve) =>
    manager
      .controller("reader")
      .reconcile((_, { list }) => list(ConfigMap).catch(resolve))
      .enqueue("once"),
  );
  await manager.start();
  expect(await failure).toBeInstanceOf(ForbiddenError);
  expect(manager.problems()).toEqual([
    expect.stringMatching(/^watch configmaps: cannot list configmaps in all namespaces: /),
  ]);
});

test("a controller's finalizer and Events work, and it never reads from before its own write", async () => {
  const manager = await createManager({ name: "test", kubeconfig: plane.kubeconfig, log: "silent" });
  onTestFinished(() => manager.stop());
  const seen = [];
  manager
    .controller(ConfigMap.where({ labels: "counter" }))
    .finalizer("example.com/count", (_, { event }) => event("Normal", "Counted", "done"))
    .reconcile(async (counter, { client, event }) => {
      const count = Number(counter.data.count);
      if (count < 3) event("Normal", "Counting", "again");
      if (seen.push(count) > 200) return void (await client.delete(ConfigMap, counter));
      await client.patch(ConfigMap, counter, { merge: { data: { count: String(count + 1) } } });
      return { requeueAfter: 0 };
    });
  await manager.start();
  await client.create(ConfigMap, { metadata: { name: "counter", labels: { counter: "" } }, data: { count: "0" } });
  await vi.waitFor(async () => expect(await client.find(ConfigMap, { name: "counter" })).toBeUndefined(), 30_000);
  await manager.stop();
  expect(seen).toEqual(Array.from({ length: 201 }, (_, count) => count));
  const events = (await client.list(Event.where({ fields: "involvedObject.name=counter" }))).items;
  expect(events.map(({ reason, count }) => `${reason} ${count}`)).toEqual(["Counting 3", "Counted 1"]);
});

/** Every field that the table lists. */
const everything = ({ fields }) =>
  Object.fromEntries(
    Object.entries(fields).map(([name, { type }]) => [name, typeof type === "string" || everything(type)]),
  );

function pathsIn(value, prefix = "") {
  if (Array.isArray(value)) return value.flatMap((item) => pathsIn(item, prefix));
  return typeof value === "object"
    ? Object.entries(value).flatMap(([name, inner]) => [prefix + name, ...pathsIn(inner, `${prefix}${name}.`)])
    : [];
}

const time = "2030-01-02T03:04:05Z";
const metadata = {
  generateName: "full-",
  labels: { a: "", b: "2" },
  annotations: { text: "日本 🚀" },
  finalizers: ["example.com/a"],
  ownerReferences: [
    { apiVersion: "v1", kind: "Node", name: "n", uid: "u", controller: false, blockOwnerDeletion: true },
  ],
};
const container = (name, more) => ({
  name,
  image: "app:1",
  command: ["a"],
  args: ["", "b"],
  workingDir: "/w",
  ports: [{ name, containerPort: 80 + name.length, hostIP: "127.0.0.1" }],
  resources: { limits: { cpu: "1500m", memory: "1Gi" } },
  stdin: true,
  stdinOnce: true,
  tty: true,
  ...more,
});
const states = [
  { waiting: { reason: "Pulling", message: "m" } },
  { running: { startedAt: time } },
  {
    terminated: {
      exitCode: -1,
      signal: 9,
      reason: "Error",
      message: "m",
      startedAt: time,
      finishedAt: time,
      containerID: "c://1",
    },
  },
];
const containerStatuses = states.map((state, at) => ({
  name: `c${at}`,
  state,
  lastState: state,
  ready: at === 1,
  started: at === 1,
  restartCount: at,
  image: "",
}));
const condition = { type: "Ready", status: "True", reason: "R", message: "m", lastTransitionTime: time };
const RuntimeClass = defineKind({
  apiVersion: "node.k8s.io/v1",
  kind: "RuntimeClass",
  plural: "runtimeclasses",
  namespaced: false,
});
const FULL = {
  Pod: {
    spec: {
      containers: [container("a", { restartPolicy: undefined })],
      initContainers: [container("bb", { restartPolicy: "Always" })],
      terminationGracePeriodSeconds: 0,
      activeDeadlineSeconds: 2 ** 31 - 1,
      nodeSelector: { a: "b" },
      serviceAccountName: "robot",
      nodeName: "n",
      hostNetwork: true,
      hostPID: true,
      hostIPC: true,
      resources: { requests: { cpu: "64" }, limits: { cpu: "64" } },
      runtimeClassName: "heavy",
      readinessGates: [{ conditionType: "example.com/gate" }],
      hostname: "h",
      subdomain: "s",
      priorityClassName: "system-node-critical",
      tolerations: [{ key: "k", operator: "Equal", value: "v", effect: "NoExecute", tolerationSeconds: 0 }],
    },
    status: {
      conditions: [
        { ...condition, lastProbeTime: time, observedGeneration: 1 },
        { type: "Bare", status: "False" },
      ],
      message: "m",
      reason: "R",
      hostIP: "192.0.2.1",
      podIP: "192.0.2.1",
      startTime: time,
      nominatedNodeName: "other",
      observedGeneration: 1,
      containerStatuses,
      initContainerStatuses: containerStatuses,
      ephemeralContainerStatuses: containerStatuses,
    },
  },
  Node: {
    spec: {
      podCIDR: "10.1.0.0/24",
      providerID: "p://1",
      unschedulable: true,
      taints: [{ key: "k", value: "v", effect: "NoExecute", timeAdded: time }],
    },
    status: {
      capacity: { cpu: "0", memory: "64Gi" },
      conditions: [{ ...condition, lastHeartbeatTime: time }],
      addresses: [{ type: "Hostname", address: "n" }],
      nodeInfo: { kubeletVersion: "v1", operatingSystem: "linux", architecture: "amd64" },
    },
  },
  Lease: {
    spec: {
      holderIdentity: "",
      leaseDurationSeconds: 15,
      acquireTime: "2030-01-02T03:04:05.000007Z",
      renewTime: "2030-01-02T03:04:05.999999Z",
      leaseTransitions: 0,
    },
  },
};

test.for(
  [
    [Pod, ["spec.containers.restartPolicy"]],
    [Node, ["metadata.namespace", "metadata.generation"]],
    [Lease, ["metadata.generation", "metadata.managedFields.subresource", "spec.strategy", "spec.preferredHolder"]],
  ].map(([kind, unset]) => ({ name: kind.resource.kind, kind, unset })),
)("every protobuf field of a $name reads as the server's JSON has it", async ({ name, kind, unset }) => {
  const fields = everything(KINDS[`${kind.resource.apiVersion}/${name}`]);
  const view = new View(kind.resource, fields).where({ labels: "b=2" });
  const { resourceVersion } = await client.list(view);
  const { spec, status } = FULL[name];
  await client.apply(RuntimeClass, {
    metadata: { name: "heavy" },
    handler: "h",
    overhead: { podFixed: { cpu: "5m" } },
  });
  const created = await client.create(kind, { metadata, spec });
  if (status) await client.patch(kind, created, { merge: { status } }, { subresource: "status" });
  await client.delete(kind, created);

  // Whole objects come without managedFields. This view has them, and is read as JSON too.
  const asJson = new View(kind.resource, { metadata: true, spec: true, status: true });
  const expected = project(await client.get(asJson, created), fields);
  const present = new Set(pathsIn(expected));
  // These are all that the server will not store, so each other field number is really put to the test.
  expect(
    pathsIn(fields)
      .filter((path) => !present.has(path))
      .sort(),
  ).toEqual(["metadata.selfLink", ...unset].sort());

  const types = [];
  const { transport } = client.connection;
  const send = (request) =>
    transport.send(request).then((response) => types.push(response.headers["content-type"]) && response);
  const spied = await connect({ transport: { host: "", send, close() {} } });
  expect([await spied.get(view, created), ...(await spied.list(view)).items]).toEqual([expected, expected]);
  for await (const { object } of spied.watch(view, { resourceVersion })) {
    if (!object.metadata.deletionTimestamp || object.metadata.resourceVersion !== expected.metadata.resourceVersion) {
      continue;
    }
    expect(object).toEqual(expected);
    break;
  }
  expect(await spied.find(view, { name: "missing" })).toBeUndefined();
  expect(types.every((type) => type.includes("protobuf"))).toBe(true);
});

test("the sandbox's table of built-in types is what this server describes", async () => {
  expect(TYPES).toEqual(await describeTypes(client));
});
