import { describe, expect, test } from "vitest";
import { listOf, never, object, refusal, reply, scripted, stream } from "../../test/support/scripted.ts";
import {
  ApiError,
  ConnectionError,
  GoneError,
  NotFoundError,
  TimeoutError,
  TooManyRequestsError,
} from "../api/errors.ts";
import { ConfigMap, Pod } from "../api/kinds.ts";
import { Scope } from "../time/scope.ts";
import { sleep } from "../time/wait.ts";
import { Veto } from "./writes.ts";

const a = object("a");
const outcomeOf = (promise) => promise.catch((error) => error);
const reset = () => Promise.reject(new ConnectionError("reset"));

describe("retries", () => {
  test("Retry-After is honoured for any verb, up to a minute at a time and ten times", async () => {
    const { client, clock, requests } = await scripted((_, at) =>
      reply(429, "slow down", { "retry-after": at === 0 ? "3600" : "2" }),
    );
    const outcome = outcomeOf(client.create(ConfigMap, a));
    await clock.advance("1h");
    expect(await outcome).toBeInstanceOf(TooManyRequestsError);
    expect([requests.length, requests[1].at, requests[2].at]).toEqual([11, 60_000, 62_000]);
  });

  test.for([
    [500, {}],
    [429, {}],
    [503, { "retry-after": "Fri, 01 Jan 2030 00:00:00 GMT" }],
    [409, { "retry-after": "1" }],
  ])("a %i with %j goes straight to the caller", async ([code, headers]) => {
    const { client, requests } = await scripted(() => reply(code, "no", headers));
    await expect(client.get(ConfigMap, a)).rejects.toMatchObject({
      code,
      message: `cannot get configmaps default/a: no (HTTP ${code})`,
    });
    expect(requests).toHaveLength(1);
  });

  test("after a lost connection a read is sent again, and a write never", async () => {
    const { client, clock, requests } = await scripted((_, at) => (at === 2 ? reply(200, a) : reset()));
    await expect(client.create(ConfigMap, a)).rejects.toThrow(ConnectionError);
    const reading = client.get(ConfigMap, a);
    await clock.advance("1s");
    expect([(await reading).metadata, requests.map(({ method }) => method)]).toEqual([
      a.metadata,
      ["POST", "GET", "GET"],
    ]);
  });

  test("a list that is cut short is never taken for the whole", async () => {
    const cut = reply(200, JSON.stringify({ metadata: { resourceVersion: "1" }, items: [a] }).slice(0, -2), {
      "content-type": "application/json",
    });
    const { client, clock } = await scripted((_, at) => (at === 0 ? cut : listOf([a, object("b")], "1")));
    const listing = client.list(ConfigMap);
    await clock.advance("1s");
    expect((await listing).items).toHaveLength(2);
  });

  test("a page that has expired discards the pages before it", async () => {
    const answers = [listOf([a], "1", { continue: "next" }), refusal(410, "Expired"), listOf([object("b")], "2")];
    const { client, requests } = await scripted((_, at) => answers[at]);
    expect((await client.list(ConfigMap)).items.map(({ metadata }) => metadata.name)).toEqual(["b"]);
    expect(requests.map(({ query }) => query)).toEqual([{ limit: "500" }, { limit: "500", continue: "next" }, {}]);
  });

  test("a request that gets no answer times out, and an abort ends one at once", async () => {
    const { client, clock } = await scripted(never);
    const stop = new AbortController();
    const [waiting, aborted] = [client, client.with({ signal: stop.signal })].map((it) =>
      outcomeOf(it.get(ConfigMap, a)),
    );
    stop.abort("stopped");
    expect(await aborted).toBe("stopped");
    await clock.advance("65s");
    expect([await waiting, clock.pendingTimers]).toEqual([expect.any(TimeoutError), 0]);
  });
});

describe("safety", () => {
  test("only the API server's own word about that object means that it is gone", async () => {
    const answers = [
      refusal(404, "NotFound", { details: { name: "a" } }),
      reply(404, "<html>no route</html>"),
      refusal(404, "NotFound", { details: {} }),
    ];
    const { client } = await scripted((_, at) => answers[at]);
    expect(await client.find(ConfigMap, a)).toBeUndefined();
    expect((await outcomeOf(client.find(ConfigMap, a))).constructor).toBe(ApiError);
    await expect(client.find(ConfigMap, a)).rejects.toThrow(NotFoundError);
  });

  test("every delete carries a UID, even one asked for by name", async () => {
    const { client, requests } = await scripted(() => reply(200, a));
    await client.delete(ConfigMap, { name: "a" });
    expect(JSON.parse(requests[1].body).preconditions).toEqual({ uid: "uid-a" });
  });

  test("a name stays a name", async () => {
    const { client, requests } = await scripted(() => reply(200, a));
    for (const name of ["", "..", "a/b", "%2e"]) {
      await expect(client.get(ConfigMap, { name })).rejects.toThrow(TypeError);
    }
    await client.get(ConfigMap, { name: "a?watch=1#" });
    expect(requests.map(({ path }) => path)).toEqual(["/api/v1/namespaces/default/configmaps/a%3Fwatch%3D1%23"]);
  });

  test("a dry run marks every write, a delete in its body", async () => {
    const { client, requests } = await scripted(() => reply(200, a), { dryRun: true });
    await client.patch(ConfigMap, a, { merge: {} });
    await client.delete(ConfigMap, a);
    expect([requests[0].query.dryRun, JSON.parse(requests[1].body).dryRun]).toEqual(["All", ["All"]]);
  });

  test("a reply that cannot be read is not quoted", async () => {
    const { client } = await scripted(() => reply(200, '{"data": hunter2}', { "content-type": "application/json" }));
    await expect(client.get(ConfigMap, a)).rejects.toThrow(/^the server's reply is not JSON$/);
  });
});

test("each read asks for the cheapest form that holds its fields", async () => {
  const { client, requests } = await scripted(() => listOf([], "1"));
  for (const view of [
    Pod,
    Pod.select({ spec: { nodeName: true } }),
    Pod.select({ spec: { volumes: true } }),
    ConfigMap.select({}),
  ])
    await client.list(view);
  expect(requests.map(({ headers }) => headers.accept.split(",")[0])).toEqual([
    "application/json",
    "application/vnd.kubernetes.protobuf",
    "application/json",
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
  ]);
});

describe("watches", () => {
  async function watching(answer, duration) {
    const setUp = await scripted(answer);
    const stop = new AbortController();
    const seen = [];
    const ended = outcomeOf(
      (async () => {
        for await (const { object } of setUp.client
          .with({ signal: stop.signal })
          .watch(ConfigMap, { resourceVersion: "1" }))
          seen.push(object.metadata.name);
      })(),
    );
    await setUp.clock.advance(duration);
    stop.abort("stopped");
    return { ...setUp, seen, ended: await ended };
  }

  test("resume from the last version seen, bookmarks included, after a clean end or a reset", async () => {
    const answers = [
      stream(["ADDED", object("a", "2")], ["BOOKMARK", object("", "7")]),
      listOf([], "7"),
      stream(["ADDED", object("b", "8")], reset),
      listOf([], "8"),
    ];
    const { requests, seen, clock } = await watching((request, at) => answers[at] ?? never(request), "10s");
    expect([requests.map(({ query }) => query.resourceVersion), seen, requests[1].at]).toEqual([
      ["1", undefined, "7", undefined, "8"],
      ["a", "b"],
      0,
    ]);
    expect(clock.pendingTimers).toBe(0);
  });

  test("throw a GoneError if the server is behind them after a break", async () => {
    const answers = [stream(["ADDED", object("a", "100")], reset), listOf([], "99")];
    const { ended } = await watching((request, at) => answers[at] ?? never(request), "10s");
    expect(ended).toBeInstanceOf(GoneError);
    expect(ended.message).toMatch(/gone back from resource version 100 to 99/);
  });

  test("outlive the request timeout, and are dropped 5 s after the server should have ended them", async () => {
    const { requests } = await watching((request) => stream(() => never(request)), "11m");
    const timeout = Number(requests[0].query.timeoutSeconds);
    expect(timeout >= 300 && timeout < 600).toBe(true);
    expect(requests[1].at / 1000 - timeout - 5).toBeGreaterThanOrEqual(0.8);
    expect(requests[1].at / 1000 - timeout - 5).toBeLessThan(1.6);
  });

  test.for([
    ["end at once", () => stream()],
    ["get 429", () => reply(429, "busy")],
    ["are refused", reset],
  ])("that %s back off, with jitter, from 0.8 s to 30 s", async ([, answer]) => {
    const { requests: all } = await watching((it) => (it.query.watch ? answer() : listOf([], "1")), "10m");
    const requests = all.filter(({ query }) => query.watch);
    for (const [at, request] of requests.slice(1).entries()) {
      const step = Math.min(800 * 2 ** at, 30_000);
      expect(request.at - requests[at].at).toSatisfy((wait) => wait >= step && wait <= 2 * step);
    }
    expect(requests.length).toBeGreaterThan(12);
  });

  test.for([
    ["a status", () => refusal(410, "Expired")],
    ["an event", () => stream(["ERROR", { code: 410, reason: "Expired" }])],
  ])("throw a GoneError on 410 as %s", async ([, answer]) =>
    expect((await watching(answer, "1m")).ended).toBeInstanceOf(GoneError),
  );
});

describe("pacing", () => {
  /** A server with so many threads, each of which takes 10 ms for a request. */
  function serverWith(threads) {
    const freeAt = Array(threads).fill(0);
    return async (_request, _at, clock) => {
      const thread = freeAt.indexOf(Math.min(...freeAt));
      freeAt[thread] = Math.max(freeAt[thread], clock.elapsed()) + 10;
      await sleep(clock, freeAt[thread] - clock.elapsed());
      return reply(200, a);
    };
  }
  const flood = (client, count) => Array.from({ length: count }, () => outcomeOf(client.get(ConfigMap, a)));

  test.for([2, 8, 100])(
    "keeps a server of %i threads busy for over nine tenths of the time, and another client's wait short",
    async (threads) => {
      const { client, clock, requests } = await scripted(serverWith(threads));
      flood(client, threads * 250);
      await clock.advance("2s");
      expect(requests.length).toBeGreaterThan(0.9 * threads * 200);
      const askedAt = clock.elapsed();
      const answeredAt = client
        .with({ flow: "other" })
        .get(ConfigMap, a)
        .then(() => clock.elapsed());
      await clock.advance("1s");
      expect((await answeredAt) - askedAt).toBeLessThanOrEqual(130);
    },
  );

  test("backs off on 429", async () => {
    const { client, clock } = await scripted(() => reply(429, "busy", { "retry-after": "1" }));
    flood(client, 100);
    await clock.advance("2s");
    expect(client.connection.requester.pacer.limit).toBe(4);
  });

  test("flows share equally, and an urgent request waits for no one", async () => {
    const { client, clock, requests } = await scripted(serverWith(2), { qps: 1000 });
    flood(client.with({ flow: "early" }), 2000);
    await clock.advance("1s");
    flood(client.with({ flow: "late" }), 2000);
    flood(client.with({ flow: "early", urgent: true, timeout: 1 }), 1);
    await clock.advance();
    expect(
      requests
        .slice(-2)
        .map(({ flow, at }) => `${flow} ${at}`)
        .sort(),
    ).toEqual(["early 1000", "late 1000"]);
    await clock.advance("3s");
    const late = requests.slice(-400).filter(({ flow }) => flow === "late");
    expect(Math.abs(late.length - 200)).toBeLessThan(20);
  });

  test("qps and burst are a hard cap for each flow", async () => {
    const { client, clock, requests } = await scripted(() => reply(200, a), { qps: 20, burst: 30 });
    for (const flow of ["one", "two"]) flood(client.with({ flow }), 500);
    await clock.advance("10s");
    expect(["one", "two"].map((name) => requests.filter(({ flow }) => flow === name).length)).toEqual([230, 230]);
  });
});

test("discovery falls back to one request for each version, and one that fails is alone in failing", async () => {
  const answers = {
    "/api": () => reply(200, { kind: "APIVersions", versions: ["v1"] }),
    "/apis": ({ headers }) =>
      headers["if-none-match"]
        ? reply(304, "")
        : reply(200, { kind: "APIGroupList", groups: [{ versions: [{ groupVersion: "down.io/v1" }] }] }, { etag: "e" }),
    "/api/v1": () =>
      reply(200, { resources: [{ name: "pods", kind: "Pod", namespaced: true, verbs: [] }, { name: "pods/status" }] }),
    "/apis/down.io/v1": () => reply(503, "down"),
  };
  const { client } = await scripted((request) => answers[request.path](request));
  const expected = {
    resources: [{ plural: "pods", subresources: ["status"] }],
    failures: { "down.io/v1": expect.stringContaining("down") },
  };
  expect(await client.discover()).toMatchObject(expected);
  expect(await client.discover()).toMatchObject(expected);
});

test("a write that may have landed is not passed off as vetoed", async () => {
  const { client, clock } = await scripted(() => reply(504, { kind: "Status" }, { "retry-after": "1" }));
  const beforeWrite = ({ isRetry }) => {
    if (isRetry) throw new Error("vetoed");
  };
  const failure = client
    .with({ beforeWrite })
    .delete(Pod, { name: "a", uid: "u" })
    .catch((error) => error);
  await clock.advance(1000);
  expect((await failure).code).toBe(504);
});

describe("with()", () => {
  test.for(["outer", "inner"])("stops a request when the %s signal aborts, and leaves no listener", async (which) => {
    const signals = { outer: new Scope(), inner: new Scope() };
    const { client, clock } = await scripted(never);
    const outcome = outcomeOf(client.with({ signal: signals.outer }).with({ signal: signals.inner }).get(ConfigMap, a));
    await clock.advance();
    signals[which].abort(which);
    expect([await outcome, signals.outer.hasListeners, signals.inner.hasListeners]).toEqual([which, false, false]);
  });

  test("drops no guard, whatever it is given", async () => {
    const [signal, heard] = [new Scope(), []];
    const { client, requests } = await scripted(() => reply(200, a));
    const guarded = client
      .with({ signal, strict: true, beforeWrite: () => heard.push("before"), onWrite: () => heard.push("on") })
      .with({ signal: undefined, strict: false, beforeWrite: undefined, onWrite: () => {} });
    await guarded.patch(
      ConfigMap,
      a,
      { merge: { metadata: { uid: null, resourceVersion: null } } },
      { ifUnchanged: true },
    );
    expect([heard.sort(), requests[0].query.fieldValidation, JSON.parse(requests[0].body)]).toEqual([
      ["before", "on"],
      "Strict",
      { metadata: { uid: "uid-a", resourceVersion: "1" } },
    ]);
    signal.abort("stopped");
    expect(await outcomeOf(guarded.get(ConfigMap, a))).toBe("stopped");
  });
});

describe("onlyIf()", () => {
  const busyOnce = (_, at) => (at === 0 ? reply(429, "slow down", { "retry-after": "1" }) : reply(200, a));

  test("sends a write whose reason still holds", async () => {
    const { client, requests } = await scripted(() => reply(200, a));
    expect(await client.onlyIf(() => true).delete(Pod, a)).toBe(true);
    expect(requests).toMatchObject([{ method: "DELETE" }]);
  });

  test("vetoes a write whose reason does not hold, and still reads", async () => {
    const { client, requests } = await scripted(() => reply(200, a));
    const guarded = client.onlyIf(() => false);
    await expect(guarded.delete(Pod, a)).rejects.toBeInstanceOf(Veto);
    await guarded.get(Pod, a);
    expect(requests).toMatchObject([{ method: "GET" }]);
  });

  test("refuses an async check, and sends nothing", async () => {
    const { client, requests } = await scripted(() => reply(200, a));
    await expect(client.onlyIf(async () => false).delete(Pod, a)).rejects.toThrow(/boolean, and not a promise/);
    expect(requests).toEqual([]);
  });

  test("says in its error why the write was called off", async () => {
    const { client, clock } = await scripted(busyOnce);
    const resent = outcomeOf(client.onlyIf(() => true).delete(Pod, a));
    await clock.advance("1m");
    expect(String(await resent)).toMatch(/^Veto: .* sent again$/);
    expect(String(await outcomeOf(client.onlyIf(() => false).delete(Pod, a)))).toMatch(/^Veto: .* no longer holds$/);
  });

  test("vetoes a write whose reason goes while it waits for its turn", async () => {
    const { client, clock, requests } = await scripted(() => reply(200, a), { qps: 1, burst: 1 });
    await client.get(Pod, a);
    let holds = true;
    const outcome = outcomeOf(client.onlyIf(() => holds).delete(Pod, a));
    await clock.advance(500);
    holds = false;
    await clock.advance(500);
    expect(await outcome).toBeInstanceOf(Veto);
    expect(requests).toMatchObject([{ method: "GET" }]);
  });

  test("does not send a write again after a 429, even if its reason holds", async () => {
    const { client, clock, requests } = await scripted(busyOnce);
    const outcome = outcomeOf(client.onlyIf(() => true).delete(Pod, a));
    await clock.advance("1m");
    expect(await outcome).toBeInstanceOf(Veto);
    expect(requests).toHaveLength(1);
  });

  test("with resend, sends a write again after a 429 if its reason holds", async () => {
    const { client, clock, requests } = await scripted(busyOnce);
    const outcome = outcomeOf(client.onlyIf(() => true, { resend: true }).delete(Pod, a));
    await clock.advance("1m");
    expect(await outcome).toBe(true);
    expect(requests).toHaveLength(2);
  });

  test("with resend, vetoes a write whose reason has gone since the 429", async () => {
    const { client, clock, requests } = await scripted(busyOnce);
    const outcome = outcomeOf(client.onlyIf(() => requests.length === 0, { resend: true }).delete(Pod, a));
    await clock.advance("1m");
    expect(await outcome).toBeInstanceOf(Veto);
    expect(requests).toHaveLength(1);
  });
});
