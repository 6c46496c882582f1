import { describe, expect, onTestFinished, test } from "vitest";
import { metric, sandbox } from "../../test/support/helpers.ts";
import { namesOf } from "../../test/support/objects.ts";
import { never, reply, scripted } from "../../test/support/scripted.ts";
import { ConfigMap, createManager, Event, LeadershipLostError, Lease, Namespace, Pod } from "../index.ts";

const Default = Namespace.where({ fields: "metadata.name=default" });

describe("leader election", () => {
  async function contest(seed) {
    const cluster = await sandbox({ seed });
    const work = [];
    const join = (identity) =>
      cluster.run(
        (manager) =>
          manager
            .controller(Default)
            .reconcile((_, { clock }) => work.push([identity, clock.elapsed()]) && { requeueAfter: "100ms" }),
        { leaderElection: { identity } },
      );
    const [a, b] = [await join("a"), await join("b")];
    await cluster.advance("10s");
    const timesOf = (who) => work.filter(([identity]) => identity === who).map(([, time]) => (time - 10_000) / 1000);
    const lease = async () => (await cluster.client.get(Lease, { name: "operator" })).spec;
    return { cluster, a, b, timesOf, lease };
  }

  test.for([1, 2, 3, 4, 5])(
    "a standby is warm and idle, and takes over 15 to 23.8 s after the last renewal: seed %i",
    async (seed) => {
      const { cluster, a, b, timesOf, lease } = await contest(seed);
      expect([timesOf("b"), b.manager.problems(), await metric(b.manager, "leader_election_master_status")]).toEqual([
        [],
        [],
        0,
      ]);
      a.crash();
      await cluster.advance("30s");
      expect(timesOf("b")[0]).toSatisfy((seconds) => seconds >= 15 && seconds <= 23.8);
      expect(await lease()).toMatchObject({ holderIdentity: "b", leaseTransitions: 1, leaseDurationSeconds: 15 });
    },
  );

  test("a leader that cannot renew stops within its deadline, and says why", async () => {
    const { cluster, a, timesOf } = await contest();
    const ending = a.manager.stopped().catch((error) => error);
    cluster.inject("latency", { kind: Lease, delay: "1h" });
    await cluster.advance("30s");
    expect(timesOf("a").at(-1)).toSatisfy((seconds) => seconds > 9 && seconds <= 10);
    expect(await ending).toEqual(
      new LeadershipLostError("lost the Lease default/operator: it could not be renewed for 10s"),
    );
  });

  test("a leader that stops hands over within 4.4 s", async () => {
    const { cluster, a, timesOf } = await contest();
    await a.stop();
    await cluster.advance("10s");
    expect(timesOf("b")[0]).toSatisfy((seconds) => seconds > 0 && seconds <= 4.4);
  });

  test("the Lease's own timestamps play no part", async () => {
    const cluster = await sandbox();
    const spec = { holderIdentity: "other", leaseDurationSeconds: 40, renewTime: "1999-01-01T00:00:00.000000Z" };
    await cluster.client.create(Lease, { metadata: { name: "operator" }, spec });
    const { manager } = await cluster.run(() => {}, { leaderElection: true });
    await cluster.until(() => manager.isLeading);
    expect(cluster.clock.elapsed()).toSatisfy((ms) => ms >= 40_000 && ms <= 44_400);
  });

  test("a leader that wakes from a pause cannot write", async () => {
    const cluster = await sandbox();
    await cluster.run(
      (manager) =>
        manager.controller(Default).reconcile(async (_, { client }) => {
          if (cluster.clock.elapsed() > 0) return;
          await client.create(ConfigMap, { metadata: { name: "before" } });
          cluster.clock.jump("11s");
          await client.create(ConfigMap, { metadata: { name: "after" } });
        }),
      { leaderElection: true },
    );
    await cluster.advance("1m");
    expect(await namesOf(cluster.client, ConfigMap)).toEqual(["before"]);
  });

  test.for([1, 2, 3, 4, 5, 6])("under faults and a deleted Lease, two never lead at once: seed %i", async (seed) => {
    const { cluster, a, b } = await contest(seed);
    for (const fault of ["500", "lost-reply", "conflict"]) cluster.inject(fault, { kind: Lease, chance: 0.2 });
    cluster.inject("latency", { kind: Lease, chance: 0.2, delay: "4s" });
    const leaders = new Set();
    for (let tick = 1; tick <= 2400; tick++) {
      if (tick % 500 === 0) await cluster.client.delete(Lease, { name: "operator" });
      await cluster.advance("250ms");
      leaders.add([a, b].map(({ manager }) => manager.isLeading).join());
    }
    expect([leaders.has("true,true"), a.restarts + b.restarts > 0]).toEqual([false, true]);
  });

  test("timings that cannot be safe are refused", async () => {
    const cluster = await sandbox();
    await expect(cluster.run(() => {}, { leaderElection: { leaseDuration: "10s" } })).rejects.toThrow(
      /10s must be longer than the renew deadline/,
    );
  });
});

test.for([
  ["lets a reconcile finish, and then releases the Lease", "29s", ["done"], ""],
  ["aborts one that takes over 30 s, and leaves the Lease to expire", "31s", [], "me"],
])("a shutdown %s", async ([, takes, written, holder]) => {
  const cluster = await sandbox();
  const operator = await cluster.run(
    (manager) =>
      manager
        .controller(Default)
        .reconcile((_, { client, sleep }) =>
          sleep(takes).then(() => void client.create(ConfigMap, { metadata: { name: "done" } })),
        ),
    { leaderElection: { identity: "me" } },
  );
  await operator.stop();
  expect(cluster.clock.pendingTimers).toBe(0);
  expect([
    await namesOf(cluster.client, ConfigMap),
    (await cluster.client.get(Lease, { name: "operator" })).spec.holderIdentity,
  ]).toEqual([written, holder]);
});

describe("start-up", () => {
  async function managerOn(answer) {
    const { client, clock } = await scripted(answer);
    const manager = await createManager({
      name: "test",
      transport: client.connection.transport,
      clock,
      log: "silent",
      leaderElection: false,
      statusAddress: "127.0.0.1:0",
    });
    onTestFinished(() => manager.stop());
    manager
      .controller(Pod)
      .needs(Pod, ["delete", "patch"])
      .reconcile(() => {});
    return { manager, clock };
  }
  const review = (allowed) => reply(201, { metadata: {}, status: { allowed } });

  test("fails with every missing right in one message", async () => {
    const { manager } = await managerOn(({ body }) =>
      body ? review(/"verb":"(list|patch)"/.test(body)) : reply(403, "no"),
    );
    await expect(manager.start()).rejects.toThrow(
      "missing rights on scripted. Grant these with RBAC:\n  delete, watch pods in all namespaces",
    );
  });

  test("is alive but not ready while it syncs, and gives up after 2 min, naming the watch", async () => {
    const { manager, clock } = await managerOn((request) =>
      request.method === "POST" ? review(true) : never(request),
    );
    const starting = manager.start().catch((error) => error);
    await expect.poll(() => manager.statusUrl, { timeout: 10_000 }).toBeDefined();
    const [health, readiness] = await Promise.all(
      ["healthz", "readyz"].map((path) => fetch(`${manager.statusUrl}/${path}`)),
    );
    expect([health.status, readiness.status, await readiness.text()]).toEqual([
      200,
      503,
      "the manager is starting\nwatch pods: not synced yet\n",
    ]);
    await clock.advance("2m");
    expect((await starting).message).toMatch(/^not ready after 2m: watch pods: /);
  });
});

test("the status address serves controller-runtime's metrics, and changes nothing", async () => {
  const cluster = await sandbox();
  const { manager } = await cluster.run((manager) => manager.controller(Default).reconcile(() => {}), {
    statusAddress: "127.0.0.1:0",
  });
  const text = await (await fetch(`${manager.statusUrl}/metrics`)).text();
  for (const line of [
    'workqueue_adds_total{name="namespace",controller="namespace"} 1',
    'workqueue_depth{name="namespace",controller="namespace",priority="0"} 0',
    'workqueue_queue_duration_seconds_bucket{le="1e-8",name="namespace",controller="namespace"} 1',
    'controller_runtime_max_concurrent_reconciles{controller="namespace"} 1',
    'rest_client_requests_total{code="200",method="GET",host="sandbox"} 1',
  ]) {
    expect(text).toContain(line);
  }
  expect([
    (await fetch(`${manager.statusUrl}/readyz`)).status,
    (await fetch(`${manager.statusUrl}/healthz`, { method: "POST" })).status,
  ]).toEqual([200, 405]);
});

describe("a runnable", () => {
  const noting = (steps, name, more) => ({
    name,
    start: () => void steps.push(`start ${name}`),
    stop: () => void steps.push(`stop ${name}`),
    ...more,
  });

  test("runs only on the leader, around its controllers, and counts for readiness", async () => {
    const cluster = await sandbox();
    const steps = [];
    const join = (identity) =>
      cluster.run(
        (manager) => {
          manager.controller(Default).reconcile(() => void steps.push("reconcile"));
          manager.add(noting(steps, `${identity}1`, { problems: () => ["unwell"] }));
          manager.add(noting(steps, `${identity}2`));
        },
        { leaderElection: { identity } },
      );
    const [a, b] = [await join("a"), await join("b")];
    await cluster.advance("10s");
    expect([a.manager.problems(), b.manager.problems()]).toEqual([["a1: unwell"], []]);
    await b.stop();
    await a.stop();
    expect(steps).toEqual(["start a1", "start a2", "reconcile", "stop a2", "stop a1"]);
  });

  test("that cannot start fails the manager, and those begun are stopped", async () => {
    const cluster = await sandbox();
    const steps = [];
    const running = cluster.run((manager) => {
      manager.add(noting(steps, "a"));
      manager.add(noting(steps, "b", { start: () => Promise.reject(new Error("no port")) }));
      manager.add(noting(steps, "c"));
    });
    await expect(running.then(() => cluster.settle())).rejects.toThrow("no port");
    expect(steps.slice(0, 4)).toEqual(["start a", "stop b", "stop a", "start a"]);
  });

  test("runs on a standby too in the earlier phases, which start in order and stop in reverse", async () => {
    const cluster = await sandbox();
    const steps = { a: [], b: [] };
    const join = (identity) =>
      cluster.run(
        (manager) => {
          const namespaces = manager.watch(Default);
          const note = (step) => void steps[identity].push(`${step}, ${namespaces.isLive ? "synced" : "not synced"}`);
          for (const phase of ["leading", "always", "serving"]) {
            manager.add({ name: phase, phase, start: () => note(`start ${phase}`), stop: () => note(`stop ${phase}`) });
          }
        },
        { leaderElection: { identity } },
      );
    const [leader, standby] = [await join("a"), await join("b")];
    await cluster.advance("10s");
    await standby.stop();
    await leader.stop();
    const starts = ["start serving, not synced", "start always, synced"];
    const stops = ["stop always, synced", "stop serving, synced"];
    expect(steps).toEqual({
      a: [...starts, "start leading, synced", "stop leading, synced", ...stops],
      b: [...starts, ...stops],
    });
  });

  test("that serves can write on a standby, until it has stopped", async () => {
    const cluster = await sandbox();
    await cluster.run(() => {}, { leaderElection: { identity: "a" } });
    let own;
    const write = (name) => own.create(ConfigMap, { metadata: { name } });
    const standby = await cluster.run(
      (manager) =>
        manager.add({
          name: "certificates",
          phase: "serving",
          async start({ client }) {
            own = client;
            await write("at-start");
          },
          stop: () => write("at-stop"),
        }),
      { leaderElection: { identity: "b" } },
    );
    await cluster.advance("10s");
    expect(standby.manager.isLeading).toBe(false);
    await standby.stop();
    await expect(write("too-late")).rejects.toThrow("the manager has stopped");
    expect((await cluster.client.list(ConfigMap)).items.map((it) => it.metadata.name)).toEqual(["at-start", "at-stop"]);
  });

  test.for(["serving", "always"])(
    "that hangs in the %s phase fails the start, by name, and is stopped",
    async (phase) => {
      const cluster = await sandbox();
      const steps = [];
      cluster.inject("latency", { kind: ConfigMap, delay: "1h" });
      const running = cluster.run(
        (manager) => {
          manager.add(noting(steps, "slow", { phase, start: ({ client }) => client.list(ConfigMap) }));
          manager.add(noting(steps, "later", { phase }));
        },
        { syncTimeout: "5s" },
      );
      await expect(running).rejects.toThrow("not ready after 5s: slow is starting");
      expect({ steps, took: cluster.clock.elapsed() }).toEqual({ steps: ["stop slow"], took: 5000 });
    },
  );

  test("that never ends its start keeps no earlier one running, and is stopped if the start does end", {
    tags: "long",
  }, async () => {
    const cluster = await sandbox();
    const steps = [];
    const running = cluster.run(
      (manager) => {
        const start = ({ client }) => new Promise((resolve) => client.clock.after(60_000, resolve));
        manager.add(noting(steps, "server", { phase: "serving" }));
        manager.add(noting(steps, "stuck", { phase: "serving", start }));
      },
      { syncTimeout: "5s", shutdownTimeout: "5s" },
    );
    await expect(running).rejects.toThrow("not ready after 5s: stuck is starting");
    expect(steps).toEqual(["start server", "stop server"]);
    await cluster.advance("1m");
    expect(steps).toEqual(["start server", "stop server", "stop stuck"]);
  });

  test("that has started keeps its client when the start of a later one is given up", async () => {
    const cluster = await sandbox();
    cluster.inject("latency", { kind: Pod, delay: "1h" });
    let own;
    const running = cluster.run(
      (manager) => {
        manager.add({
          name: "server",
          phase: "serving",
          start({ client }) {
            own = client;
          },
          stop: () => own.create(ConfigMap, { metadata: { name: "at-stop" } }),
        });
        manager.add({ name: "slow", phase: "always", start: ({ client }) => client.list(Pod) });
      },
      { syncTimeout: "5s" },
    );
    await expect(running).rejects.toThrow("slow is starting");
    expect(await cluster.client.find(ConfigMap, { name: "at-stop" })).toBeDefined();
  });

  test("with an unknown phase is refused", async () => {
    const cluster = await sandbox();
    await expect(cluster.run((manager) => manager.add(noting([], "a", { phase: "Serving" })))).rejects.toThrow(
      'runnable a: phase: got "Serving", expected serving, always, leading',
    );
  });
});

describe("events", () => {
  async function recorder() {
    const cluster = await sandbox();
    let event;
    const { manager } = await cluster.run((manager) =>
      manager.controller(Default).reconcile((_, context) => {
        event = context.event;
      }),
    );
    const stored = async () => {
      await cluster.settle();
      return (await cluster.client.list(Event)).items.map(({ count, message }) => `${count} ${message}`);
    };
    return { cluster, manager, event, stored };
  }

  test("30 identical ones make 1 POST and 24 PATCHes, and one more 301 s later counts 31", async () => {
    const { cluster, manager, event, stored } = await recorder();
    const posts = await metric(manager, "rest_client_requests_total", { method: "POST" });
    for (let repeat = 0; repeat < 30; repeat++) event("Warning", "Noisy", "again");
    expect(await stored()).toEqual(["25 again"]);
    const sent = await Promise.all(
      ["POST", "PATCH"].map((method) => metric(manager, "rest_client_requests_total", { method })),
    );
    expect([
      sent[0] - posts,
      sent[1],
      await metric(manager, "trimtab_events_dropped_total", { cause: "budget" }),
    ]).toEqual([1, 24, 5]);
    await cluster.advance("301s");
    event("Warning", "Noisy", "again");
    event("Warning", "Rare", "not hidden by the noise");
    expect(await stored()).toEqual(["31 again", "1 not hidden by the noise"]);
  });

  test("the tenth distinct message and those after it fold into one", async () => {
    const { event, stored } = await recorder();
    for (let message = 1; message <= 12; message++) event("Normal", "Varied", `m${message}`);
    expect((await stored()).slice(8)).toEqual(["1 m9", "3 (combined from similar events): m12"]);
  });

  test("a Warning is written next, though Normal ones have filled the buffer", async () => {
    const { manager, event, stored } = await recorder();
    for (let at = 0; at < 1100; at++) event("Normal", `Reason${at}`, "fine");
    event("Warning", "Broken", "look here");
    const all = await stored();
    expect([all.length, all[1], await metric(manager, "trimtab_events_dropped_total")]).toEqual([
      1001,
      "1 look here",
      100,
    ]);
  });

  test("a lost reply makes no duplicate, and one that has expired is made again", async () => {
    const { cluster, event, stored } = await recorder();
    cluster.inject("lost-reply", { kind: Event, times: 1 });
    event("Normal", "Once", "hello");
    expect(await stored()).toEqual(["1 hello"]);
    await cluster.client.delete(Event, (await cluster.client.list(Event)).items[0]);
    event("Normal", "Once", "hello");
    expect(await stored()).toEqual(["2 hello"]);
  });
});
