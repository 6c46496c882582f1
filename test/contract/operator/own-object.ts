import { ConfigMap, InvalidSpecError } from "trimtab";
import { expect, test } from "vitest";
import { conditionOf } from "../../support/helpers.ts";
import { Thing } from "./scene.ts";

const FINALIZER = "example.com/mine";
const READY = { type: "Ready", status: "True", reason: "Up" };

export function ownObjectContract(scene) {
  const { named, eventually } = scene;
  const add = (name, more, spec = {}) => scene.client.create(Thing, { metadata: named(name, more), spec });
  const read = (name) => scene.client.find(Thing, named(name));
  const edit = (name, merge) => scene.client.patch(Thing, named(name), { merge });
  const isGone = (name) => eventually(async () => expect(await read(name)).toBeUndefined());
  const hasFinalizer = (name) =>
    eventually(async () => expect((await read(name)).metadata.finalizers).toContain(FINALIZER));
  const statusWrites = () => {
    const writes = [];
    scene.beforeEachRequest(({ method, path }) => method === "PATCH" && path.includes("/status") && writes.push(path));
    return writes;
  };

  test.for([
    ["whole", Thing],
    ["without its status", Thing.select({})],
  ])("each field given to setStatus ends as given, in one write, for a view that is %s", async ([, view]) => {
    const status = { error: "old", zones: { a: 1, b: { x: 1, y: 2 } }, emptied: { a: 1 }, list: [1, 2], theirs: 1 };
    await scene.client.patch(Thing, await add("a"), { merge: { status } }, { subresource: "status" });
    const writes = statusWrites();
    const wanted = { zones: { b: { y: 3 }, c: {} }, emptied: {}, list: [{ a: 1, b: undefined }] };
    await scene.run((manager) =>
      manager
        .controller(view)
        .reconcile((_, { setStatus }) => setStatus({ ...wanted, error: undefined, absent: null })),
    );
    await scene.cluster.settle();
    expect([(await read("a")).status, writes.length]).toEqual([{ ...wanted, theirs: 1 }, 1]);
  });

  test("a status and its conditions are one write", async () => {
    const writes = statusWrites();
    await add("a");
    await scene.run((manager) =>
      manager
        .controller(Thing)
        .reconcile((_, { setStatus }) => setStatus({ phase: "Up" }, READY, { ...READY, type: "Synced" })),
    );
    await scene.cluster.settle();
    const conditions = [{ ...READY, observedGeneration: 1 }, { type: "Synced" }];
    expect([(await read("a")).status, writes.length]).toMatchObject([{ phase: "Up", conditions }, 1]);
  });

  test.for([
    ["before it", (write, help) => write().then(help)],
    ["beside it", (write, help) => Promise.all([help(), write()])],
  ])("a reconcile's own write %s never makes a helper conflict, nor lose another's condition", async ([, order]) => {
    const errors = [];
    await add("a");
    await scene.run((manager) =>
      manager
        .controller(Thing, { when: (_, previous) => !previous })
        .needs(Thing, ["patch"])
        .reconcile(async (thing, { client, setCondition }) => {
          const theirs = { status: { conditions: [{ ...READY, type: "Theirs" }] } };
          await client.patch(Thing, thing, { merge: theirs }, { subresource: "status" });
          const write = () => client.patch(Thing, thing, { merge: { metadata: { labels: { a: "b" } } } });
          await order(write, () => setCondition(READY)).catch((error) => errors.push(error));
        }),
    );
    await eventually(async () => expect(conditionOf(await read("a"), "Ready")).toBeDefined());
    expect([errors, (await read("a")).status.conditions.map(({ type }) => type)]).toEqual([[], ["Theirs", "Ready"]]);
  });

  test("a reconcile's own write does not let setStatus overwrite a change that it has not seen", async () => {
    const theirs = { merge: { status: { byZone: { theirs: 1 } } } };
    await add("a");
    await scene.run((manager) =>
      manager
        .controller(Thing)
        .needs(Thing, ["patch"])
        .reconcile(async (thing, { client, setStatus }) => {
          if (!thing.status) await scene.client.patch(Thing, thing, theirs, { subresource: "status" });
          await client.patch(Thing, thing, { merge: { metadata: { labels: { a: "b" } } } });
          await setStatus({ byZone: { ...thing.status?.byZone, mine: 1 } });
        }),
    );
    await scene.cluster.settle();
    expect((await read("a")).status).toEqual({ byZone: { theirs: 1, mine: 1 } });
  });

  test.for([
    ["itself", (client) => client],
    ["someone else", () => scene.client],
  ])("a clean-up during which %s changes the object runs once, and others' finalizers stay", async ([, writerOf]) => {
    let cleanUps = 0;
    await scene.run((manager) =>
      manager
        .controller(Thing)
        .finalizer(FINALIZER, async (thing, { client }) => {
          const metadata = { annotations: { run: `${++cleanUps}` }, finalizers: [FINALIZER, "example.com/b"] };
          await writerOf(client).patch(Thing, thing, { merge: { metadata } });
        })
        .reconcile(() => {}),
    );
    await add("a", { finalizers: ["example.com/a", "example.com/b"] });
    await hasFinalizer("a");
    await scene.client.delete(Thing, named("a"));
    await scene.cluster.settle();
    expect([cleanUps, (await read("a")).metadata.finalizers]).toEqual([1, ["example.com/b"]]);
  });

  /** Gives the objects that were cleaned up. */
  async function runFiltered(labels, options) {
    const cleaned = [];
    const setup = (manager) =>
      manager
        .controller(Thing.select({ spec: true }).where({ labels }))
        .finalizer(FINALIZER, (thing) => void cleaned.push(thing))
        .reconcile(() => {});
    return Object.assign(await scene.run(setup, options), { cleaned });
  }

  test.for(["runs", "is down"])(
    "an object that leaves the filter while the operator %s is cleaned up when it is deleted, and no sooner",
    async (state) => {
      let operator = await runFiltered("team=a");
      await add("a", { labels: { team: "a" } }, { host: "a.example.com" });
      await hasFinalizer("a");
      if (state === "is down") await operator.stop();
      await edit("a", { metadata: { labels: null } });
      await scene.cluster.settle();
      expect(operator.cleaned).toEqual([]);
      await scene.client.delete(Thing, named("a"));
      if (state === "is down") operator = await runFiltered("team=a");
      await isGone("a");
      expect(operator.cleaned).toMatchObject([{ spec: { host: "a.example.com" } }]);
      expect(operator.cleaned[0].metadata).not.toHaveProperty("finalizers");
    },
  );

  test("an object that leaves the filter in the middle of its clean-up is finished", async () => {
    let cleanUps = 0;
    await scene.run((manager) =>
      manager
        .controller(Thing.where({ labels: "team" }))
        .finalizer(FINALIZER, async (thing, { client }) => {
          if (cleanUps++ > 0) return;
          await client.patch(Thing, thing, { merge: { metadata: { labels: null } } });
          return { requeueAfter: "1s" };
        })
        .reconcile(() => {}),
    );
    await add("a", { labels: { team: "a" } });
    await hasFinalizer("a");
    await scene.client.delete(Thing, named("a"));
    await isGone("a");
    expect(cleanUps).toBe(2);
  });

  test("instances with one finalizer and different filters clean up only their own objects", async () => {
    const [a, b] = [await runFiltered("team=a"), await runFiltered("team=b")];
    const histories = { theirs: ["b", "b", "b"], moved: ["a", "b", "b"], back: ["b", "a", "b"], left: ["b", "b", "c"] };
    const names = Object.keys(histories);
    for (const step of [0, 1, 2]) {
      for (const [name, teams] of Object.entries(histories)) {
        await scene.client.apply(Thing, { metadata: named(name, { labels: { team: teams[step] } }) });
      }
      await scene.cluster.settle();
    }
    await b.stop();
    for (const name of names) await scene.client.delete(Thing, named(name));
    await scene.cluster.settle();
    const { cleaned } = await runFiltered("team=b");
    for (const name of names) await isGone(name);
    expect([a.cleaned.length, cleaned.length]).toEqual([0, 4]);
  });

  test("an object that a new release's filter leaves out is still cleaned up", async () => {
    const options = { leaderElection: { namespace: scene.namespace } };
    const before = await runFiltered("team", options);
    await add("a", { labels: { team: "a" } });
    await hasFinalizer("a");
    await before.stop();
    const { cleaned } = await runFiltered("team=b", options);
    await scene.client.delete(Thing, named("a"));
    await isGone("a");
    expect(cleaned).toHaveLength(1);
  });

  test("a signal that is given to with() does not let a write outlive the reconcile's timeout", async () => {
    const errors = [];
    await scene.run((manager) =>
      manager
        .controller(Thing, { timeout: 100, attempts: 1 })
        .needs(ConfigMap, ["create"])
        .reconcile(async (_, { client, clock }) => {
          const own = client.with({ signal: new AbortController().signal });
          await new Promise((resolve) => clock.after(200, resolve));
          await own.create(ConfigMap, { metadata: named("late") }).catch((error) => errors.push(error.message));
        }),
    );
    await add("a");
    await eventually(() => expect(errors).toEqual(["the reconcile ran past its timeout of 100ms"]));
    expect(await scene.client.find(ConfigMap, named("late"))).toBeUndefined();
  });

  test("an InvalidSpecError is told in an Event, and is not retried until the object changes", async () => {
    const seen = [];
    await scene.run((manager) =>
      manager.controller(Thing).reconcile(({ spec }) => {
        seen.push(spec.size);
        if (spec.size < 0) throw new InvalidSpecError("spec.size: it must not be negative");
      }),
    );
    await add("a", {}, { size: -1 });
    await eventually(async () =>
      expect(await scene.warnings()).toEqual(["InvalidSpec: spec.size: it must not be negative"]),
    );
    await scene.cluster.settle();
    await edit("a", { spec: { size: 1 } });
    await eventually(() => expect(seen).toEqual([-1, 1]));
  });
}
