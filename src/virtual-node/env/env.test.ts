import fc from "fast-check";
import { ConfigMap, Secret, Service } from "trimtab";
import { expect, test } from "vitest";
import { puppet, virtualNode } from "../../../test/support/providers.ts";
import { expand } from "./expand.ts";

const field = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
const keyOf = (name, ref, source) => ({ name, valueFrom: { [ref]: source } });

async function setUp(more, options) {
  const provider = puppet(more);
  const node = await virtualNode(provider, options);
  const run = async (name, container, spec, metadata) => {
    const pod = await node.start(name, { containers: [{ name: "main", image: "i", ...container }], ...spec }, metadata);
    const [given] = provider.held.get(pod.metadata.uid)?.pod.spec.containers ?? [];
    return given && { ...given, env: Object.fromEntries(given.env?.map(({ name, value }) => [name, value]) ?? []) };
  };
  return { ...node, run };
}

test.for([
  ["$(A)-$$(A)-$(NOPE)", "1-$(A)-$(NOPE)"],
  ["$(A $x $", "$(A $x $"],
  ["$$$(A)$$$$", "$1$$"],
  ["$($$", "$($"],
  ["$(LOOP)", "$(A)$&"],
  ["$()", "$()"],
])("%s expands to %s", ([text, result]) =>
  expect(expand(text, (name) => ({ A: "1", LOOP: "$(A)$&" })[name])).toBe(result),
);

test("any text comes through unchanged once its dollars are doubled", () => {
  const texts = fc.string({ unit: fc.constantFrom("$", "(", ")", "A") });
  fc.assert(fc.property(texts, (text) => expand(text.split("$").join("$$"), () => "x") === text));
});

test("later sources win, references see earlier values and Services, and commands are filled in", async () => {
  const { client, run } = await setUp();
  await client.create(ConfigMap, { metadata: { name: "c" }, data: { A: "map", B: "map", "1.x": "$(A)" } });
  await client.create(Secret, { metadata: { name: "s" }, stringData: { B: "sécret" } });
  const service = (name, clusterIP) =>
    client.create(Service, { metadata: { name }, spec: { clusterIP, ports: [{ name: "sql", port: 5432 }] } });
  await Promise.all([service("my-db", "10.96.0.9"), service("headless", "None")]);
  const container = {
    command: ["run", "$(C)"],
    args: ["$$(C)"],
    envFrom: [
      { configMapRef: { name: "c" } },
      { secretRef: { name: "s" } },
      { prefix: "P_", secretRef: { name: "s" } },
    ],
    env: [
      { name: "C", value: "$(A) $(D) $(MY_DB_SERVICE_PORT)" },
      { name: "D", value: "d" },
      { name: "A", value: "own" },
    ],
  };
  const own = { A: "own", B: "sécret", "1.x": "$(A)", P_B: "sécret", D: "d" };
  const { env, ...rest } = await run("a", container);
  expect(rest).toMatchObject({ command: ["run", "map $(D) 5432"], args: ["$(C)"], envFrom: [] });
  expect(env).toEqual({
    ...own,
    C: "map $(D) 5432",
    MY_DB_SERVICE_HOST: "10.96.0.9",
    MY_DB_SERVICE_PORT: "5432",
    MY_DB_SERVICE_PORT_SQL: "5432",
    MY_DB_PORT: "tcp://10.96.0.9:5432",
    MY_DB_PORT_5432_TCP: "tcp://10.96.0.9:5432",
    MY_DB_PORT_5432_TCP_PROTO: "tcp",
    MY_DB_PORT_5432_TCP_PORT: "5432",
    MY_DB_PORT_5432_TCP_ADDR: "10.96.0.9",
  });
  expect((await run("b", container, { enableServiceLinks: false })).env).toEqual({
    ...own,
    C: "map $(D) $(MY_DB_SERVICE_PORT)",
  });
});

test("a pod learns its own fields, its address and its resources", async () => {
  const { run } = await setUp({ podAddress: () => "10.1.2.3" });
  const resource = (name, resource, divisor) => keyOf(name, "resourceFieldRef", { resource, divisor });
  const env = [
    field("NAME", "metadata.name"),
    field("NODE", "spec.nodeName"),
    field("TIER", "metadata.labels['tier']"),
    field("NONE", "metadata.annotations['constructor']"),
    field("IP", "status.podIP"),
    resource("CORES", "requests.cpu"),
    resource("MILLIS", "requests.cpu", "1m"),
    resource("MEMORY", "limits.memory", "1Gi"),
    resource("UNSET", "requests.memory"),
  ];
  const given = await run("a", { env, resources: { requests: { cpu: "250m" } } }, {}, { labels: { tier: "web" } });
  expect(given.env).toEqual({
    NAME: "a",
    NODE: "vn",
    TIER: "web",
    NONE: "",
    IP: "10.1.2.3",
    CORES: "1",
    MILLIS: "250",
    MEMORY: "64",
    UNSET: "0",
  });
});

test("a pod waits, and says why, for a source that it requires, and skips an optional one", async () => {
  const { cluster, client, run, statusOf, eventsOf } = await setUp();
  await client.create(ConfigMap, { metadata: { name: "c" } });
  const optional = [
    { name: "A", value: "kept" },
    keyOf("A", "configMapKeyRef", { name: "c", key: "k", optional: true }),
  ];
  expect((await run("easy", { env: optional, envFrom: [{ secretRef: { name: "s", optional: true } }] })).env).toEqual({
    A: "kept",
  });
  expect(await eventsOf("easy")).toEqual(
    expect.arrayContaining(["OptionalSecretNotFound", "OptionalConfigMapKeyNotFound"]),
  );

  await run("strict", { env: [keyOf("A", "secretKeyRef", { name: "s", key: "k" })] });
  expect(await statusOf("strict")).toMatchObject({
    phase: "Pending",
    reason: "CreateContainerConfigError",
    message: "Secret s was not found",
  });
  expect(await eventsOf("strict")).toEqual(["MandatorySecretNotFound"]);
  await client.create(Secret, { metadata: { name: "s" }, stringData: { k: "v" } });
  await cluster.settle();
  expect((await statusOf("strict")).phase).toBe("Running");
});

test("a pod does not start without an optional value that could not be read", async () => {
  const { cluster, run, eventsOf } = await setUp();
  cluster.inject("500", { kind: Secret });
  expect(await run("a", { envFrom: [{ secretRef: { name: "s", optional: true } }] })).toBeUndefined();
  expect(await eventsOf("a")).toEqual(["FailedToReadOptionalSecret"]);
});

test("env that doubles without end, or that asks for what there is not, fails the pod", async () => {
  const { run, statusOf } = await setUp();
  await run("bomb", {
    env: Array.from({ length: 60 }, (_, at) => ({ name: `V${at}`, value: `$(V${at - 1})$(V${at - 1})` })),
  });
  await run("lost", { env: [field("IP", "status.podIP")] });
  expect([await statusOf("bomb"), await statusOf("lost")]).toMatchObject([
    { phase: "Failed", message: expect.stringContaining("16 MiB") },
    { phase: "Failed", message: expect.stringContaining("status.podIP") },
  ]);
});

test("no Secret is read for a pod of a namespace that is not allowed, or with resolveEnv off", async () => {
  const envFrom = [{ secretRef: { name: "s" } }];
  for (const [more, options, phase] of [
    [{ namespaces: ["edge"] }, {}, "Failed"],
    [{}, { resolveEnv: false }, "Running"],
  ]) {
    const { cluster, run, statusOf } = await setUp(more, options);
    const reads = cluster.inject("latency", { kind: Secret, delay: 0 });
    await run("a", { envFrom });
    expect([reads.hits, (await statusOf("a")).phase]).toEqual([0, phase]);
  }
});

test("the API server's Service is linked though the manager watches another namespace", async () => {
  const provider = puppet();
  const { client, start } = await virtualNode(provider, {}, { manager: { namespace: "kube-public" } });
  await client.create(Service, { metadata: { name: "kubernetes" }, spec: { ports: [{ port: 443 }] } });
  const { metadata } = await start("a", {}, { namespace: "kube-public" });
  const { env } = provider.held.get(metadata.uid).pod.spec.containers[0];
  expect(env).toContainEqual({ name: "KUBERNETES_SERVICE_PORT", value: "443" });
});
