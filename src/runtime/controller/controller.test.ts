import { describe, expect, test } from "vitest";
import { gate, metric, recordingLog, sandbox } from "../../../test/support/helpers.ts";
import { addPod, namesOf, Widget, widgetDefinition } from "../../../test/support/objects.ts";
import { ConfigMap, generationChanged, Pod, Secret, TerminalError, Veto } from "../../index.ts";

async function withWidgets(...names) {
  const cluster = await sandbox();
  await cluster.load(widgetDefinition);
  for (const name of names) await cluster.client.create(Widget, { metadata: { name }, spec: {} });
  const edit = (name, merge) => cluster.client.patch(Widget, { name }, { merge }).then(() => cluster.settle());
  return { cluster, client: cluster.client, edit };
}

test("a child is applied with its owner, and put back when it is changed or deleted", async () => {
  const { cluster, client } = await withWidgets("a");
  await cluster.run((manager) =>
    manager
      .controller(Widget)
      .owns(ConfigMap.select({}))
      .reconcile(async (_, { apply }) => void (await apply(ConfigMap, { data: { x: "1" } }))),
  );
  await cluster.settle();
  for (const harm of [
    () => client.patch(ConfigMap, { name: "a" }, { merge: { data: { x: "2" } } }),
    () => client.delete(ConfigMap, { name: "a" }),
  ]) {
    await harm();
    await cluster.settle();
    expect(await client.get(ConfigMap, { name: "a" })).toMatchObject({
      data: { x: "1" },
      metadata: { ownerReferences: [{ kind: "Widget", name: "a", controller: true }] },
    });
  }
});

test("a watched object that moves concerns both its old target and its new one", async () => {
  const { cluster, client } = await withWidgets("a", "b");
  const seen = [];
  await client.create(ConfigMap, { metadata: { name: "link" }, data: { to: "a" } });
  await cluster.run((manager) =>
    manager
      .controller(Widget, { when: () => false })
      .watches(ConfigMap, ({ data }) => ({ namespace: "default", name: data.to }))
      .reconcile(({ metadata }) => void seen.push(metadata.name)),
  );
  await client.patch(ConfigMap, { name: "link" }, { merge: { data: { to: "b" } } });
  await cluster.settle();
  expect(seen).toEqual(["a", "a", "b"]);
});

test("a predicate leaves changes out, and everything is reconciled again about every 10 h", async () => {
  const { cluster, edit } = await withWidgets("a");
  let runs = 0;
  await cluster.run((manager) => manager.controller(Widget, { when: generationChanged }).reconcile(() => void runs++));
  await edit("a", { metadata: { labels: { x: "1" } } });
  await edit("a", { spec: { color: "red" } });
  await cluster.advance("8h59m");
  expect(runs).toBe(2);
  await cluster.advance("2h2m");
  expect(runs).toBe(3);
});

test("fresh changes go before the objects that were there from the start", { tags: "long" }, async () => {
  const { cluster, client } = await withWidgets("0", "a", "b", "c");
  const [seen, go] = [[], gate()];
  await cluster.run((manager) =>
    manager.controller(Widget).reconcile(({ metadata }) => seen.push(metadata.name) && go),
  );
  await client.create(Widget, { metadata: { name: "d" } });
  await client.patch(Widget, { name: "c" }, { merge: { spec: { color: "red" } } });
  await cluster.advance(0);
  go.open();
  await cluster.settle();
  expect(seen).toEqual(["0", "d", "c", "a", "b"]);
});

test("one bad object never stops the others, and each way of failing is counted", async () => {
  const { cluster } = await withWidgets("crashes", "fine", "slow", "terminal");
  const log = recordingLog();
  const ways = {
    crashes: () => null.x,
    fine: () => {},
    slow: ({ sleep }) => sleep("1h"),
    terminal: () => Promise.reject(new TerminalError("never")),
  };
  const { manager } = await cluster.run(
    (manager) =>
      manager
        .controller(Widget, { timeout: "10s", attempts: 2, workers: 4 })
        .reconcile(({ metadata }, context) => ways[metadata.name](context)),
    { log },
  );
  await cluster.settle();
  const names = [
    "reconcile_errors_total",
    "reconcile_panics_total",
    "reconcile_timeouts_total",
    "terminal_reconcile_errors_total",
  ];
  expect(
    await Promise.all(names.map((name) => metric(manager, `controller_runtime_${name}`, { controller: "widget" }))),
  ).toEqual([5, 2, 2, 1]);
  expect(await metric(manager, "controller_runtime_reconcile_total", { result: "success" })).toBe(1);
  expect(log.lines.find(({ key }) => key === "default/terminal")).toMatchObject({
    level: "error",
    error: "never",
    retry: "when it next changes",
  });
});

test("onGiveUp hears of each key that will not be retried, even if it throws", async () => {
  const { cluster } = await withWidgets("flaky", "hopeless");
  const heard = [];
  const onGiveUp = ({ key, attempts }) => {
    heard.push(`${key} ${attempts}`);
    throw new Error("careless");
  };
  await cluster.run((manager) =>
    manager.controller(Widget, { attempts: 3, onGiveUp }).reconcile(({ metadata }) => {
      throw metadata.name === "flaky" ? new Error("again") : new TerminalError("never");
    }),
  );
  await cluster.advance("1m");
  expect(heard).toEqual(["default/hopeless 1", "default/flaky 3"]);
});

test("a reconcile past its timeout can no longer write, keeps its key, and shows as stuck", {
  tags: "long",
}, async () => {
  const { cluster, client, edit } = await withWidgets("a");
  const [go, outcomes] = [gate(), []];
  const { manager } = await cluster.run((manager) =>
    manager.controller(Widget, { timeout: "1s", workers: 2 }).reconcile(async (_, { client, signal }) => {
      await go;
      outcomes.push(
        await client.create(ConfigMap, { metadata: { generateName: "x-" } }).then(
          () => "wrote",
          () => `refused: ${signal.aborted}`,
        ),
      );
    }),
  );
  await client.patch(Widget, { name: "a" }, { merge: { spec: { color: "red" } } });
  await cluster.advance("31s");
  expect(manager.problems()).toEqual(["controller widget: the reconcile of default/a is stuck"]);
  go.open();
  await edit("a", {});
  expect([outcomes, manager.problems()]).toEqual([["refused: true", "wrote"], []]);
});

test("nothing is reconciled while a cache that it depends on is broken", async () => {
  const { cluster, client } = await withWidgets();
  const times = [];
  const { manager } = await cluster.run((manager) =>
    manager
      .controller(Widget)
      .reads(Secret)
      .reconcile(() => void times.push(cluster.clock.elapsed())),
  );
  cluster.inject("dropped-watch", { kind: Secret, times: 1 });
  const outage = cluster.inject("500", { kind: Secret });
  await client.create(Secret, { metadata: { name: "s" } });
  await cluster.advance("5s");
  await client.create(Widget, { metadata: { name: "a" } });
  await cluster.advance("1m");
  expect([times, manager.problems(), await metric(manager, "trimtab_watch_live", { watch: "secrets" })]).toEqual([
    [],
    [expect.stringMatching(/^watch secrets: .*HTTP 500/)],
    0,
  ]);
  outage.remove();
  await cluster.settle();
  expect(times).toHaveLength(1);
});

describe("a reconcile never sees the cache from before its own write", () => {
  /** Keeps exactly one child, by a generated name: a stale read would make a second. */
  const keepOneChild = (view) => (manager) =>
    manager
      .controller(Widget)
      .reads(view)
      .reconcile(async (_, { list, client }) => {
        if ((await list(view)).length === 0) {
          await client.create(ConfigMap, { metadata: { generateName: "child-", labels: { mine: "yes" } } });
        }
        return { requeueAfter: "100ms" };
      });

  test.for([
    ["a watch that lags", ConfigMap, ["stale-watch", { delay: "10s" }]],
    ["a watch that lags past the time limit", ConfigMap, ["stale-watch", { delay: "1h", times: 1 }]],
    ["a filtered watch that lags", ConfigMap.where({ labels: "mine" }), ["stale-watch", { delay: "10s" }]],
    ["a reply that is lost", ConfigMap, ["stale-watch", { delay: "10s" }], ["lost-reply", {}]],
  ])("with %s", async ([, view, ...faults]) => {
    const { cluster, client } = await withWidgets();
    const { manager } = await cluster.run(keepOneChild(view));
    for (const [name, options] of faults) cluster.inject(name, { kind: ConfigMap, ...options });
    await client.create(Widget, { metadata: { name: "a" } });
    await cluster.advance("1m");
    expect(await namesOf(client, ConfigMap)).toHaveLength(1);
    expect(await metric(manager, "controller_runtime_reconcile_total")).toBeGreaterThan(100);
  });

  test("nor later in the same run, for a create, a patch or a delete", async () => {
    const { cluster, client } = await withWidgets();
    const seen = [];
    await cluster.run((manager) =>
      manager
        .controller(Widget)
        .reads(ConfigMap)
        .reconcile(async (_, { get, client }) => {
          const ref = { namespace: "default", name: "x" };
          const look = async () => seen.push((await get(ConfigMap, ref))?.data.step);
          await client.create(ConfigMap, { metadata: ref, data: { step: "1" } }).then(look);
          await client.patch(ConfigMap, ref, { merge: { data: { step: "2" } } }).then(look);
          await client.delete(ConfigMap, ref).then(look);
        }),
    );
    cluster.inject("stale-watch", { kind: ConfigMap });
    await client.create(Widget, { metadata: { name: "a" } });
    await cluster.settle();
    expect(seen).toEqual(["1", "2", undefined]);
  });

  test("nor an object that it made and deleted before the cache heard of either", async () => {
    const { cluster, client } = await withWidgets();
    const seen = [];
    await cluster.run((manager) =>
      manager
        .controller(Widget)
        .reads(ConfigMap)
        .reconcile(async (_, { get, client, sleep }) => {
          const made = await client.create(ConfigMap, { metadata: { name: "x" } });
          await sleep("100ms");
          await client.delete(ConfigMap, made);
          seen.push(await get(ConfigMap, made));
        }),
    );
    cluster.inject("stale-watch", { kind: ConfigMap });
    await client.create(Widget, { metadata: { name: "a" } });
    await cluster.settle();
    expect(seen).toEqual([undefined]);
  });

  test.for([
    ["an eviction", false],
    ["a dry run", true],
  ])("and %s holds it up not at all", async ([, dryRun]) => {
    const { cluster, client } = await withWidgets("a");
    const pod = await addPod(client, "p", { node: "n" });
    const seen = [];
    const evict = async (_, { client, get, clock }) => {
      await client[dryRun ? "delete" : "evict"](Pod, pod);
      seen.push(!!(await get(Pod, pod)).metadata.deletionTimestamp, clock.elapsed());
    };
    await cluster.run((manager) => manager.controller(Widget).reads(Pod).reconcile(evict), { dryRun });
    await cluster.settle();
    expect(seen).toEqual([!dryRun, 0]);
  });

  test("and a write to a pod in its grace period needs no further read", async () => {
    const { cluster, client } = await withWidgets("a");
    const pod = await addPod(client, "p", { node: "n" });
    await client.delete(Pod, pod);
    const label = (_, { client }) => client.patch(Pod, pod, { merge: { metadata: { labels: { a: "1" } } } });
    const probes = cluster.inject("latency", { kind: Pod, verbs: ["list", "get"], delay: 0 });
    await cluster.run((manager) => manager.controller(Widget).reads(Pod).reconcile(label));
    await cluster.settle();
    expect([(await client.get(Pod, pod)).metadata.labels.a, probes.hits]).toEqual(["1", 0]);
  });

  test("and a write outside a filtered watch holds it up only for a moment", async () => {
    const { cluster } = await withWidgets("a");
    const times = [];
    await cluster.run((manager) =>
      manager
        .controller(Widget)
        .reads(ConfigMap.where({ labels: "mine" }))
        .reconcile(async (_, { client, clock }) => {
          if (times.push(clock.elapsed()) > 1) return;
          await client.create(ConfigMap, { metadata: { name: "unlabelled" } });
          return { requeueAfter: 1 };
        }),
    );
    await cluster.advance("1m");
    expect(times).toEqual([0, 1000]);
  });
});

test("a finalizer is on before the first reconcile, and off only once its clean-up succeeds", async () => {
  const { cluster, client, edit } = await withWidgets("a");
  const steps = [];
  const cleanUps = [() => Promise.reject(new Error("not yet")), () => ({ requeueAfter: "1m" }), () => {}];
  await cluster.run((manager) =>
    manager
      .controller(Widget.select({ metadata: { finalizers: true } }), { when: (_, previous) => !previous })
      .finalizer("example.com/mine", () => steps.push("clean up") && cleanUps.shift()())
      .reconcile(({ metadata }) => void steps.push(metadata.finalizers)),
  );
  await cluster.settle();
  await edit("a", { metadata: { finalizers: ["example.com/mine", "example.com/theirs"] } });
  await client.delete(Widget, { name: "a" });
  await cluster.advance("2m");
  expect(steps).toEqual([["example.com/mine"], "clean up", "clean up", "clean up"]);
  expect((await client.get(Widget, { name: "a" })).metadata.finalizers).toEqual(["example.com/theirs"]);
});

test("status and conditions are written once, for the generation that was reconciled", async () => {
  const { cluster, client } = await withWidgets("a");
  const { manager } = await cluster.run((manager) =>
    manager.controller(Widget).reconcile(async (_, { setStatus, setCondition }) => {
      await Promise.all([
        setStatus({ phase: "Up" }),
        ...["Ready", "Synced"].map((type) => setCondition({ type, status: "True", reason: "Fine" })),
      ]);
    }),
  );
  await cluster.advance("11h");
  expect((await client.get(Widget, { name: "a" })).status).toMatchObject({
    phase: "Up",
    conditions: [
      { type: "Ready", observedGeneration: 1, lastTransitionTime: "2030-01-01T00:00:00Z" },
      { type: "Synced" },
    ],
  });
  expect(await metric(manager, "rest_client_requests_total", { method: "PATCH" })).toBe(1);
});

test("a condition cannot be set from a selection that would erase the others", async () => {
  const { cluster } = await withWidgets("a");
  await cluster.run((manager) =>
    manager
      .controller(Widget.select({}))
      .reconcile((_, { setCondition }) => setCondition({ type: "Ready", status: "True", reason: "Fine" })),
  );
  await expect(cluster.settle()).rejects.toThrow(/needs status.conditions to be selected/);
});

test("a controller can have keys of its own, take outside triggers, and be tuned while it runs", async () => {
  const cluster = await sandbox();
  const times = [];
  let controller;
  await cluster.run((manager) => {
    controller = manager
      .controller("zones")
      .reconcile((key, { clock, sleep }) => times.push(`${key}@${clock.elapsed()}`) && sleep("1s"));
  });
  for (const zone of "abcd") controller.enqueue(zone);
  await cluster.advance("1500ms");
  controller.configure({ workers: 3 });
  await cluster.settle();
  expect(times).toEqual(["a@0", "b@1000", "c@1500", "d@1500"]);
});

test("a cluster has not settled while a vetoed reconcile is still to run again", async () => {
  const { cluster, client } = await withWidgets("a");
  let runs = 0;
  await cluster.run((manager) =>
    manager.controller(Widget).reconcile(async (widget, { client }) => {
      runs++;
      await client.onlyIf(() => runs > 3).delete(Widget, widget);
    }),
  );
  await cluster.settle();
  expect([runs, await client.find(Widget, { name: "a" })]).toEqual([4, undefined]);
});

test("a write that is called off again and again is heard of, and backs off", async () => {
  const cluster = await sandbox();
  const log = recordingLog();
  let runs = 0;
  const reconcile = () => {
    if (++runs <= 25) throw new Veto();
  };
  await cluster.run((manager) => manager.controller("keys").reconcile(reconcile).enqueue("a"), { log });
  await cluster.advance("1m");
  const errors = log.lines.filter(({ level }) => level === "error");
  expect([runs, errors.map(({ error }) => error)]).toEqual([
    26,
    Array(2).fill(expect.stringMatching(/called off 10 times/)),
  ]);
});
