import { describe, expect, onTestFinished, test } from "vitest";
import { recordingLog, sandbox } from "../../test/support/helpers.ts";
import { addPod } from "../../test/support/objects.ts";
import { listOf, never, object, refusal, reply, scripted, stream } from "../../test/support/scripted.ts";
import { ConnectionError, ForbiddenError } from "../api/errors.ts";
import { ConfigMap, Pod } from "../api/kinds.ts";
import { bodyOf, DeadConnectionError } from "../client/transport.ts";
import { Scope } from "../time/scope.ts";
import { sleep } from "../time/wait.ts";
import { Cache } from "./cache.ts";

function cacheOn(client, log = recordingLog()) {
  const cache = new Cache(client, log);
  onTestFinished(() => cache.stop());
  return cache;
}

const END = ["BOOKMARK", { metadata: { resourceVersion: "5", annotations: { "k8s.io/initial-events-end": "true" } } }];
const GONE = ["ERROR", { code: 410, reason: "Expired" }];
const NO_STREAMING = () => stream(["ERROR", { code: 500, reason: "InternalError" }]);
const cut = () => Promise.reject(new ConnectionError("cut"));
const open = (request) => stream(() => never(request));

/** Answers in turn, and then with a watch that stays open. */
async function follow(...answers) {
  const setUp = await scripted((request, at, clock) => (answers[at] ?? open)(request, clock));
  const cache = cacheOn(setUp.client);
  const watched = cache.watch(ConfigMap);
  const changes = [];
  watched.onChange(({ type, object, isFinalStateUnknown }) =>
    changes.push(`${type} ${object.metadata.name}${isFinalStateUnknown ? "?" : ""}`),
  );
  const started = cache.start().catch((error) => error);
  const asked = () =>
    setUp.requests.map(
      ({ query }) =>
        `${query.sendInitialEvents ? "stream" : query.watch ? "watch" : "list"} ${query.resourceVersion ?? "newest"}`,
    );
  return { ...setUp, watched, changes, started, asked };
}

describe("lists and watches", () => {
  test("a streaming list fills the store at its bookmark, and goes on as the watch", async () => {
    const { clock, changes, asked } = await follow(() =>
      stream(["ADDED", object("a", "4")], ["ADDED", object("b", "2")], END, ["DELETED", object("a", "6")]),
    );
    await clock.advance();
    expect([changes, asked()]).toEqual([
      ["added a", "added b", "deleted a"],
      ["stream newest", "watch 6", "list newest"],
    ]);
  });

  test.for([
    ["gives an error", NO_STREAMING],
    ["is refused", () => refusal(422, "Invalid")],
    ["never ends its initial events", (request) => stream(["ADDED", object("partial")], () => never(request))],
  ])("a streaming list that %s is discarded for a plain list", async ([, answer]) => {
    const { clock, changes, asked } = await follow(answer, () => listOf([object("a")], "3"));
    await clock.advance("30s");
    expect([changes, asked()]).toEqual([["added a"], ["stream newest", "list 0", "watch 3"]]);
  });

  test.for([
    ["ends", () => {}],
    ["is cut", cut],
  ])("a streaming list that %s before its bookmark starts over, and keeps nothing", async ([, ending]) => {
    const { clock, changes, asked } = await follow(
      () => stream(["ADDED", object("partial")], ending),
      (request) => stream(["ADDED", object("a")], END, () => never(request)),
    );
    await clock.advance("2s");
    expect([changes, asked()]).toEqual([["added a"], ["stream newest", "stream newest"]]);
  });

  test("a plain list is tried when streams keep being cut, and the next list streams again", async () => {
    const partial = () => stream(["ADDED", object("partial")]);
    const { clock, changes, asked } = await follow(
      partial,
      partial,
      () => listOf([object("a")], "3"),
      () => stream(GONE),
    );
    await clock.advance("15s");
    expect([changes, asked()]).toEqual([
      ["added a"],
      ["stream newest", "stream newest", "list 0", "watch 3", "stream 3"],
    ]);
  });

  const away = () => Promise.reject(new ConnectionError("refused", { maybeSent: false }));
  const lost = () => stream(["ADDED", object("lost", "9")], cut);
  const late = (answer) => (request, clock) => sleep(clock, 10_000).then(() => answer(request));
  const silence = () => Promise.reject(new DeadConnectionError("no ping"));
  test.for([
    ["the server is behind the watch", [lost, () => listOf([], "4")]],
    ["the server was out of reach, even if it is now ahead", [lost, away]],
    ["the break was long, even if the server is now ahead", [lost, late(() => listOf([], "20"))]],
    [
      "the server is behind a watch that ended cleanly",
      [() => stream(["ADDED", object("lost", "9")]), open, () => listOf([], "4")],
    ],
    ["the connection fell silent", [() => stream(["ADDED", object("lost", "9")], silence)]],
    ["a renewal was held for long", [() => stream(["ADDED", object("lost", "9")]), late(open)]],
  ])("etcd may have been restored, so the cache lists afresh, when %s", async ([, answers]) => {
    const { clock, watched, asked } = await follow(
      NO_STREAMING,
      () => listOf([], "3"),
      ...answers,
      () => listOf([object("restored")], "4"),
    );
    await clock.advance("15s");
    expect([watched.isLive, watched.list().map(({ metadata }) => metadata.name), asked().slice(-2)]).toEqual([
      true,
      ["restored"],
      ["list newest", "watch 4"],
    ]);
  });

  test("after a 410, a relist reports each deletion once, and a name used again as a new object", async () => {
    const { clock, changes, asked } = await follow(
      NO_STREAMING,
      () => listOf([object("a"), object("b"), object("again")], "3"),
      () => stream(["ADDED", object("brief", "4")], GONE),
      () => listOf([object("b", "8"), object("c"), object("again", "9", "another-uid")], "9"),
    );
    await clock.advance("2s");
    expect(changes.slice(4)).toEqual([
      "deleted a?",
      "deleted brief?",
      "updated b",
      "added c",
      "deleted again?",
      "added again",
    ]);
    expect(asked().slice(3)).toEqual(["list 4", "watch 9"]);
  });

  test("a relist from a version that the server lacks is done again from the newest", async () => {
    const tooNew = () => refusal(504, "Timeout", { details: { causes: [{ reason: "ResourceVersionTooLarge" }] } });
    const { clock, asked } = await follow(
      NO_STREAMING,
      () => listOf([], "9"),
      () => stream(GONE),
      tooNew,
      () => listOf([], "2"),
    );
    await clock.advance("2s");
    expect(asked().slice(3)).toEqual(["list 9", "list newest", "watch 2"]);
  });

  test.for([
    [
      "it reaches the server's newest version",
      [(request) => stream(["ADDED", object("a", "9")], () => never(request))],
    ],
    [
      "a brief watch brings no change",
      [() => stream(["ADDED", object("a", "6")]), (_, clock) => stream(() => sleep(clock, 1000))],
    ],
  ])("after a 429 the watch resumes, and is live again only once %s", async ([, answers]) => {
    const slow = (request, clock) => sleep(clock, 10_000).then(() => answers[0](request, clock));
    const { clock, watched, changes, requests } = await follow(
      () => stream(END),
      () => reply(429, "busy"),
      () => listOf([], "9"),
      slow,
      ...answers.slice(1),
    );
    await clock.advance("10s");
    expect(watched.isLive).toBe(false);
    await clock.advance("3s");
    expect([watched.isLive, changes, requests[2].query, requests[3].query.resourceVersion]).toEqual([
      true,
      ["added a"],
      { limit: "1" },
      "5",
    ]);
  });

  test("a watch added after start-up lists the newest state, and is not live while it lists again", async () => {
    const { client, clock, requests } = await scripted(
      (request, at) => [NO_STREAMING, () => listOf([], "3"), open][at]?.(request) ?? never(request),
    );
    const cache = cacheOn(client);
    await cache.start();
    const names = cache.watch(ConfigMap.select({}));
    await names.synced();
    cache.watch(ConfigMap);
    await clock.advance();
    expect([requests[1].query.resourceVersion, names.isLive]).toEqual([undefined, false]);
  });

  test("missing rights fail the wait at once, and the watch still keeps trying", async () => {
    const denied = () => refusal(403, "Forbidden", { message: "no" });
    const { clock, watched, started } = await follow(denied, denied, () => stream(END));
    expect(await started).toEqual(expect.any(ForbiddenError));
    expect((await started).message).toBe("cannot list configmaps in all namespaces: no (HTTP 403)");
    expect(() => watched.list()).toThrow(/has not synced/);
    await clock.advance("2s");
    expect(watched.isLive).toBe(true);
  });

  test("the right to list without the right to watch does not count as synced", async () => {
    const denied = () => refusal(403, "Forbidden");
    const { started } = await follow(denied, () => listOf([], "1"), denied);
    expect((await started).message).toMatch(/^cannot watch configmaps/);
  });
});

describe("sharing", () => {
  test("views share one watch, which keeps the union of their fields, and each gives only its own", async () => {
    const { client } = await sandbox();
    await addPod(client, "a", { node: "n", phase: "Running", metadata: { labels: { app: "web" } } });
    const cache = cacheOn(client);
    const placed = cache.watch(Pod.select({ spec: { nodeName: true } }));
    cache.watch(Pod.select({ status: { phase: true } }));
    await cache.start();
    const { metadata, ...body } = cache.watchers[0].store.objects.get("default/a");
    expect([cache.watchers.length, metadata.labels, body]).toEqual([
      1,
      undefined,
      { spec: { nodeName: "n" }, status: { phase: "Running" } },
    ]);
    expect(placed.get("default/a")).toEqual({ metadata, spec: { nodeName: "n" } });
    expect(placed.get("default/a")).toBe(placed.list()[0]);

    const whole = cache.watch(Pod);
    expect(() => whole.list()).toThrow(/has not synced/);
    await whole.synced();
    expect(whole.list({ labels: "app=web" }).map(({ metadata }) => [metadata.name, metadata.managedFields])).toEqual([
      ["a", undefined],
    ]);
  });

  test("a view with managedFields shares a watch with other selections, and not with whole objects", async () => {
    const { client } = await sandbox();
    await addPod(client, "a");
    const cache = cacheOn(client);
    cache.watch(Pod.select({ spec: { nodeName: true } }));
    const stamped = cache.watch(Pod.select({ metadata: { managedFields: { manager: true } } }));
    const shared = cache.watchers.length;
    const whole = cache.watch(Pod);
    await cache.start();
    expect([shared, cache.watchers.length]).toEqual([1, 2]);
    expect([stamped, whole].map((it) => it.list()[0].metadata.managedFields?.length)).toEqual([1, undefined]);
  });

  test("cached objects cannot be changed", async () => {
    const { client } = await sandbox();
    await addPod(client, "a");
    const cache = cacheOn(client);
    const pods = cache.watch(Pod);
    await cache.start();
    expect(() => pods.list()[0].spec.containers.pop()).toThrow(TypeError);
  });

  test("an index follows moves and deletions, is current inside handlers, and survives a bad object", async () => {
    const cluster = await sandbox();
    const log = recordingLog();
    const cache = cacheOn(cluster.client, log);
    const maps = cache.watch(ConfigMap);
    const seen = [];
    maps.onChange(() => seen.push(["x", "y"].map((team) => byTeam.get(team).length).join()));
    const deleted = [];
    maps.onDelete(({ data }) => deleted.push(data));
    const byTeam = maps.index(({ data }) => data.team);
    await cache.start();
    for (const step of [
      () => cluster.client.create(ConfigMap, { metadata: { name: "no-data" } }),
      () => cluster.client.create(ConfigMap, { metadata: { name: "a" }, data: { team: "x" } }),
      () => cluster.client.patch(ConfigMap, { name: "a" }, { merge: { data: { team: "y" } } }),
      () => cluster.client.delete(ConfigMap, { name: "a" }),
    ]) {
      await step();
      await cluster.settle();
    }
    expect(seen).toEqual(["0,0", "1,0", "0,1", "0,0"]);
    expect(deleted).toEqual([{ team: "y" }]);
    await cluster.client.create(ConfigMap, { metadata: { name: "b" }, data: { team: "x" } });
    await cluster.settle();
    expect([...byTeam.iterate("x"), ...byTeam.iterate("y")]).toMatchObject([{ metadata: { name: "b" } }]);
    expect(log.lines).toMatchObject([{ level: "error", object: "default/no-data" }]);
  });
});

test.for([
  ["whole", ConfigMap],
  ["selected", ConfigMap.select({ data: { inner: true } })],
])("objects that nest deeper than the stack are kept and read like others, %s", async ([, view]) => {
  const deep = (name) =>
    JSON.stringify({ ...object(name), data: 0 }).replace(":0", `:${"[".repeat(20_000)}${"]".repeat(20_000)}`);
  const list = {
    ...listOf([], "1"),
    body: bodyOf(`{"metadata":{"resourceVersion":"1"},"items":[${deep("a")},${deep("b")}]}`),
  };
  const { client } = await scripted((request, at) => [NO_STREAMING, () => list][at]?.() ?? open(request));
  const cache = cacheOn(client);
  const maps = cache.watch(view);
  await cache.start();
  expect(maps.list().map(({ metadata, data }) => [metadata.name, Object.isFrozen(data[0][0])])).toEqual([
    ["a", true],
    ["b", true],
  ]);
});

test("a read of a kind that the server cannot list fails at once, and leaves no watch or problem", async () => {
  const { client } = await scripted(() => refusal(503, "ServiceUnavailable"));
  const cache = cacheOn(client);
  await cache.start();
  await expect(cache.read(ConfigMap, new Scope())).rejects.toThrow("HTTP 503");
  expect([cache.watchers, cache.problems()]).toEqual([[], []]);
});

test("a watch that reads opened lasts until 5 min after the last, or for as long as it is declared", async () => {
  const cluster = await sandbox();
  const cache = cacheOn(cluster.client);
  const read = (kind) => cache.read(kind.select({}), new Scope());
  const names = () => cache.watchers.map(({ name }) => name);
  await cache.start();
  await Promise.all([read(ConfigMap), read(Pod)]);
  cache.watch(Pod);
  await cluster.advance("4m");
  await read(ConfigMap);
  await cluster.advance("299s");
  expect(names()).toEqual(["configmaps", "pods"]);
  await cluster.advance("1s");
  expect(names()).toEqual(["pods"]);
  cache.unwatch(Pod);
  expect(names()).toEqual([]);
});
