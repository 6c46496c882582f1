import { readFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { folderWith, recordingLog, sandbox } from "../../test/support/helpers.ts";
import { namesOf, Widget, widgetDefinition, workloadSpec } from "../../test/support/objects.ts";
import { ConfigMap, Deployment, InputError, Lease, Node, Pod, ReplicaSet, Secret } from "../index.ts";
import { NotSettledError, startCluster } from "./index.ts";

const map = (name, data = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${data}`;

describe("load", () => {
  test("takes folders, files, text, lists and objects, in any order, with their status", async () => {
    const cluster = await sandbox();
    const widget = {
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name: "w", namespace: "new", uid: "old", resourceVersion: "9" },
      status: { phase: "Up" },
    };
    const path = folderWith({
      "all/a.yaml": `\uFEFF---\n${map("a")}---\n# none\n---\n${map("b")}`.replaceAll("\n", "\r\n"),
      "all/notes.txt": "",
      "list.json": { kind: "List", items: [widget] },
    });
    await cluster.load(path("all"), path("list.json"), map("c"), widgetDefinition, {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "new" },
    });
    expect([await namesOf(cluster.client, ConfigMap), (await cluster.client.get(Widget, widget)).status]).toEqual([
      ["a", "b", "c"],
      { phase: "Up" },
    ]);
  });

  test("keeps a dump's owners, and its pods", async () => {
    const [source, copy] = [await sandbox({ standIns: undefined }), await sandbox({ standIns: undefined, seed: 2 })];
    await source.client.create(Deployment, { metadata: { name: "web" }, spec: workloadSpec("web", { replicas: 2 }) });
    await source.settle();
    const dumpOf = async ({ client }) =>
      (await Promise.all([Deployment, ReplicaSet, Pod].map((kind) => client.list(kind)))).flatMap(({ items }) => items);
    await copy.load(await dumpOf(source));
    await copy.settle();
    const family = async (cluster) =>
      (await dumpOf(cluster)).map(({ metadata }) => [metadata.name, metadata.ownerReferences?.map(({ name }) => name)]);
    expect(await family(copy)).toEqual(await family(source));
  });

  test("reads YAML as kubectl does", async () => {
    const cluster = await sandbox();
    await cluster.load(map("a", "immutable: yes\ndata: {day: 2030-01-01, time: 1:30}"));
    expect(await cluster.client.get(ConfigMap, { name: "a" })).toMatchObject({
      immutable: true,
      data: { day: "2030-01-01", time: "1:30" },
    });
  });

  test.for([
    ["kind: ConfigMap\n", /a.yaml:5: apiVersion is missing/],
    [
      "apiVersion: v1\nkind: Configmap\nmetadata: {name: b}",
      /a.yaml:5: the cluster has no kind Configmap in v1. Did you mean ConfigMap/,
    ],
    ["a: [", /a.yaml:\d: it is not valid YAML/],
  ])("refuses %j with its place, and loads nothing", async ([bad, message]) => {
    const cluster = await sandbox();
    const error = await cluster
      .load(folderWith({ "a.yaml": `${map("a")}---\n${bad}` })("a.yaml"))
      .catch((error) => error);
    expect([error, await namesOf(cluster.client, ConfigMap)]).toEqual([expect.any(InputError), []]);
    expect(error.message).toMatch(message);
  });

  test("names the manifest that the server refuses, and the field", async () => {
    await expect((await sandbox()).load(map("a", "data: {count: 1}"))).rejects.toThrow(
      /\(text\):1: .*data.count must be string/,
    );
  });
});

describe("a test that does not settle", () => {
  async function failureWith(reconcile) {
    const cluster = await sandbox();
    await cluster.run((manager) => manager.controller(ConfigMap, { name: "restless" }).reconcile(reconcile));
    await cluster.load(map("a"));
    const error = await cluster.settle().catch((error) => error);
    expect(error).toBeInstanceOf(NotSettledError);
    return error.message;
  }
  const count = async (object, { client }) =>
    void (await client.patch(ConfigMap, object, { merge: { data: { n: object.metadata.resourceVersion } } }));

  test("says which controller keeps writing what", async () => {
    expect(await failureWith(count)).toMatch(
      /no time passing\n {2}controller restless patched configmaps default\/a 10001 times, last with \{"data":\{"n":/,
    );
  });

  test("also when each round takes time", async () => {
    expect(await failureWith((object, context) => context.sleep("1s").then(() => count(object, context)))).toMatch(
      /did not settle in 10m\n {2}controller restless patched/,
    );
  });

  test("says which reconcile keeps failing, and why", async () => {
    expect(await failureWith(() => Promise.reject(new Error("no quota")))).toContain(
      "controller restless: default/a keeps failing: no quota",
    );
  });
});

test("time stands still for a reconcile's real I/O, and settle leaves a requeue for advance", async () => {
  const cluster = await sandbox();
  const times = [];
  await cluster.run((manager) =>
    manager
      .controller(ConfigMap)
      .reconcile((_, { clock }) =>
        readFile(import.meta.filename).then(() => times.push(clock.elapsed()) && { requeueAfter: "1h" }),
      ),
  );
  await cluster.load(map("a"));
  await cluster.settle();
  expect([times, cluster.clock.elapsed()]).toEqual([[0], 0]);
  await cluster.advance("3h");
  await cluster.settle();
  expect(times).toEqual([0, 1, 2, 3].map((hours) => hours * 3_600_000));
});

test("until gives the value that it waited for, or the last failure", { tags: "long" }, async () => {
  const cluster = await sandbox();
  expect(await cluster.until(() => cluster.clock.elapsed() >= 5000 && "done")).toBe("done");
  expect(await cluster.until(() => new Promise((resolve) => cluster.clock.after(1000, () => resolve("late"))))).toBe(
    "late",
  );
  await expect(cluster.until(() => cluster.client.get(Pod, { name: "a" }), { timeout: "1m" })).rejects.toThrow(
    /did not pass \(.*not found.*\) in 1m/,
  );
});

test("the same seed gives the same faults, names and times, and another seed others", async () => {
  async function history(seed) {
    const cluster = await sandbox({ seed, standIns: undefined });
    for (const name of [
      "latency",
      "429",
      "500",
      "conflict",
      "lost-reply",
      "crash",
      "dropped-watch",
      "expired-watch",
      "stale-watch",
    ])
      cluster.inject(name, { chance: 0.1 });
    const operator = await cluster.run((manager) =>
      manager
        .controller(ConfigMap)
        .owns(Deployment)
        .reconcile(
          async ({ metadata }, { apply }) => void (await apply(Deployment, { spec: workloadSpec(metadata.name) })),
        ),
    );
    await cluster.load(..."abcdefgh".split("").map((name) => map(name)));
    await cluster.settle();
    const { items } = await cluster.client.list(Pod);
    expect(items.map(({ status }) => status.phase)).toEqual(Array(8).fill("Running"));
    return JSON.stringify([items, cluster.clock.elapsed(), operator.restarts]);
  }
  expect(await history(1)).toBe(await history(1));
  expect(await history(2)).not.toBe(await history(1));
});

test("a crash can be put at any one write, and loses what the operator held in memory", async () => {
  const cluster = await sandbox();
  const seen = [];
  const crash = cluster.inject("crash", { skip: 1, times: 1, delay: "5s" });
  const operator = await cluster.run((manager) => {
    let runs = 0;
    manager.controller(ConfigMap).reconcile(async ({ metadata }, { client }) => {
      seen.push(`${metadata.name}${++runs}`);
      await client.apply(Lease, { metadata: { name: metadata.name } });
    });
  });
  await cluster.load(map("a"), map("b"));
  await cluster.settle();
  expect([seen, crash.hits, operator.restarts, cluster.clock.elapsed()]).toEqual([
    ["a1", "b2", "a1", "b2"],
    1,
    1,
    5000,
  ]);
});

test("each stand-in can be switched off", async () => {
  const cluster = await sandbox({ standIns: ["deployment", "replicaset", "nodes"], nodes: 1 });
  await cluster.client.create(Deployment, { metadata: { name: "web" }, spec: workloadSpec("web") });
  await cluster.advance("1m");
  expect((await cluster.client.list(Pod)).items.map(({ spec }) => spec.nodeName)).toEqual([undefined]);
  expect([await namesOf(cluster.client, Node), (await cluster.client.list(Lease)).items[0].spec.renewTime]).toEqual([
    ["node-1"],
    "2030-01-01T00:01:00.000000Z",
  ]);
});

test("a bad option or fault is refused by name", async () => {
  await expect(startCluster({ standIns: ["schedular"], node: 1 })).rejects.toThrow(
    /Did you mean nodes\?\n.*Did you mean scheduler\?/,
  );
  const cluster = await sandbox();
  expect(() => cluster.inject("timeout")).toThrow(/"timeout" is not a fault/);
  expect(() => cluster.inject("lost-reply", { verbs: ["list"] })).toThrow(/can affect only create/);
});

test("until keeps the pass of a slow check, and does not run it again", { tags: "long" }, async () => {
  const cluster = await sandbox();
  let runs = 0;
  const check = () => ++runs === 1 && new Promise((resolve) => cluster.clock.after(1000, () => resolve("passed")));
  expect([await cluster.until(check), runs]).toEqual(["passed", 1]);
});

test.for([
  [({ apply }) => apply(Secret, {}), 'Add .needs(kind, ["create"])'],
  [({ setStatus }) => setStatus({ phase: "Gone" }), 'Add .needs(kind, ["patch"], "status")'],
  [({ list }) => list(Pod), "Add .reads(kind)"],
])("with enforceRights, what is not declared fails and says what to add: case %#", async ([act, advice]) => {
  const cluster = await sandbox();
  const setup = (manager) =>
    manager
      .controller(ConfigMap)
      .needs(Secret, ["patch"])
      .reconcile(async (_, context) => void (await act(context)));
  await cluster.run(setup, { enforceRights: true });
  await cluster.client.create(ConfigMap, { metadata: { name: "a" } });
  await expect(cluster.settle({ timeout: "1s" })).rejects.toThrow(advice);
});

test("a watch of one name gets over a break with only the rights to that name", async () => {
  const cluster = await sandbox();
  const log = recordingLog();
  const { manager } = await cluster.run((it) => it.watch(ConfigMap.where({ fields: "metadata.name=a" })), {
    enforceRights: true,
    log,
  });
  cluster.inject("dropped-watch", { times: 1 });
  await cluster.client.create(ConfigMap, { metadata: { name: "a" } });
  await cluster.advance("1m");
  expect([manager.problems(), log.lines.filter(({ level }) => level === "warn").length]).toEqual([[], 1]);
});
