import { ConfigMap, controllerOf, NotOwnedError, Secret, withController } from "trimtab";
import { expect, test } from "vitest";
import { recordingLog } from "../../support/helpers.ts";
import { isApply } from "./scene.ts";

/** The owners are ConfigMaps, since the real garbage collector is slow to learn of a new kind. */
export function childrenContract(scene) {
  const { named, eventually } = scene;
  const addOwner = (name, data, more) => scene.client.create(ConfigMap, { metadata: named(name, more), data });
  const addUsers = (name) => scene.client.create(Secret, { metadata: named(name), stringData: { mine: "1" } });
  const child = (name) => scene.client.find(Secret, named(name));
  const orphan = async (name) => {
    await scene.client.delete(ConfigMap, named(name), { propagation: "Orphan" });
    await eventually(async () => expect(await scene.client.find(ConfigMap, named(name))).toBeUndefined());
  };

  /** Each owner applies one Secret, of its own name or of that in `data.child`. Gives what the applies threw. */
  async function runOperator({ isWatched = true, adopt = false, log } = {}) {
    const errors = [];
    await scene.run((manager) => {
      const builder = manager.controller(ConfigMap);
      if (isWatched) builder.owns(Secret);
      else builder.needs(Secret, ["create", "patch"]);
      builder.reconcile(async ({ metadata, data }, { apply }) => {
        const draft = { metadata: { name: data?.child }, stringData: { from: metadata.name, ...data } };
        await apply(Secret, draft, { adopt }).catch((error) => errors.push(error) && Promise.reject(error));
      });
    }, log && { log });
    return errors;
  }

  test.for([
    ["watched", true],
    ["not watched", false],
  ])(
    "a user's own object is left as it is, with a Warning that names both, if its kind is %s",
    async ([, isWatched]) => {
      const users = await addUsers("a");
      const errors = await runOperator({ isWatched });
      await addOwner("a");
      await addOwner("b");
      await eventually(async () => expect(await scene.warnings()).toHaveLength(1));
      expect((await scene.warnings())[0]).toMatch(
        `ChildNotOwned: ConfigMap ${scene.namespace}/a cannot apply Secret ${scene.namespace}/a: it already exists`,
      );
      expect([errors[0], await child("a")]).toEqual([expect.any(NotOwnedError), users]);

      await scene.client.patch(ConfigMap, named("b"), { merge: { data: { more: "2" } } });
      await eventually(async () => expect((await child("b")).data.more).toBe(btoa("2")));
    },
  );

  test("adopt takes an object with no controller, and never another owner's child", async () => {
    await addUsers("shared");
    await runOperator({ adopt: true });
    await addOwner("first", { child: "shared" });
    await eventually(async () => expect(controllerOf(await child("shared")).name).toBe("first"));
    const adopted = await child("shared");
    await addOwner("second", { child: "shared" });
    await eventually(async () => expect((await scene.warnings())[0]).toMatch(/second cannot .* by ConfigMap first\./));
    expect([await child("shared"), Object.keys(adopted.data).sort()]).toEqual([adopted, ["child", "from", "mine"]]);
  });

  const release = () => scene.client.patch(Secret, named("a"), { merge: { metadata: { ownerReferences: null } } });
  test.for([
    ["is created", "none", () => addUsers("a")],
    ["is replaced", "ours", () => scene.client.delete(Secret, named("a")).then(() => addUsers("a"))],
    ["is released", "ours", release],
  ])("an object that %s between the check and the write is not taken", async ([, atCheck, interfere]) => {
    let users;
    await runOperator();
    if (atCheck === "ours") await addOwner("a");
    await scene.cluster.settle();
    scene.beforeEachRequest(async (request) => {
      if (isApply(request)) users ??= await interfere();
    });
    await scene.client.apply(ConfigMap, { metadata: named("a"), data: { more: "2" } });
    await eventually(async () => expect(await scene.warnings()).toHaveLength(1));
    expect(await child("a")).toEqual(users);
  });

  test("a child that someone changes between the check and the write is applied all the same", async () => {
    let changes = 0;
    const errors = await runOperator();
    await addOwner("a");
    await eventually(async () => expect(await child("a")).toBeDefined());
    scene.beforeEachRequest(async (request) => {
      const merge = { metadata: { labels: { n: `${changes}` } } };
      if (isApply(request) && changes++ < 3) await scene.client.patch(Secret, named("a"), { merge });
    });
    await scene.client.patch(ConfigMap, named("a"), { merge: { data: { more: "2" } } });
    await eventually(async () => expect((await child("a")).data.more).toBeDefined());
    expect(errors).toEqual([]);
  });

  test.for([false, true])("an orphaning delete leaves the children, with no failure: adopt is %s", async (adopt) => {
    const log = recordingLog();
    const names = ["a", "b", "c"];
    await runOperator({ adopt, log });
    for (const name of names) await addOwner(name);
    for (const name of names) await eventually(async () => expect(await child(name)).toBeDefined());
    for (const name of names) await orphan(name);
    await scene.cluster.settle();
    for (const name of names) expect((await child(name)).metadata.ownerReferences).toBeUndefined();
    expect([await scene.warnings(), log.lines.filter(({ level }) => level === "error")]).toEqual([[], []]);
  });

  test("nothing is made or adopted for an owner that was deleted after the reconcile read it", async () => {
    const applies = [];
    let isHeld = true;
    let started = 0;
    await addUsers("adopting");
    scene.beforeEachRequest((request) => isApply(request) && applies.push(request.path));
    await scene.run((manager) =>
      manager
        .controller(ConfigMap, { workers: 2 })
        .owns(Secret)
        .reconcile(async (_, { apply, sleep }) => {
          started++;
          while (isHeld) await sleep(20);
          await apply(Secret, { stringData: { a: "b" } }, { adopt: true });
        }),
    );
    await addOwner("making", {}, { finalizers: ["example.com/hold"] });
    await addOwner("adopting");
    await scene.cluster.until(() => started === 2);
    await scene.client.delete(ConfigMap, named("making"));
    await orphan("adopting");
    isHeld = false;
    await scene.cluster.settle();
    expect(applies).toEqual([]);
  });

  test("an adoption that the server put off is not sent again once its owner has gone", async () => {
    const users = await addUsers("a");
    const refusal = scene.inject("429", { kind: Secret, verbs: ["patch"], times: 1 });
    await runOperator({ adopt: true });
    await addOwner("a");
    await scene.cluster.until(() => refusal.hits === 1);
    await scene.client.delete(ConfigMap, named("a"));
    await scene.cluster.advance("2s");
    expect(await child("a")).toEqual(users);
  });

  test("withController gives no new child to an owner that is being deleted", async () => {
    const owner = await addOwner("a", {}, { finalizers: ["example.com/hold"] });
    await scene.client.delete(ConfigMap, owner);
    let runs = 0;
    await scene.run((manager) =>
      manager
        .controller(ConfigMap)
        .owns(Secret)
        .reconcile(async ({ metadata }, { client }) => {
          runs++;
          await client.create(Secret, { metadata: withController(named("a"), ConfigMap.resource, metadata) });
        }),
    );
    await scene.cluster.settle();
    expect([runs, await child("a")]).toEqual([1, undefined]);
  });

  test.for([
    ["Background", "closing"],
    ["Orphan", "open"],
  ])("a clean-up changes a child that is still its own, makes none, and ends: %s", async ([propagation, state]) => {
    let seen;
    await scene.run((manager) =>
      manager
        .controller(ConfigMap)
        .owns(Secret)
        .finalizer("example.com/last", async ({ metadata }, { apply }) => {
          if (metadata.finalizers.includes("orphan")) return { requeueAfter: "1s" };
          await apply(Secret, { stringData: { state: "closing" } });
          await apply(Secret, { metadata: { name: "new" } });
          seen = [atob((await child("a")).data.state), await child("new")];
        })
        .reconcile(async (_, { apply }) => void (await apply(Secret, { stringData: { state: "open" } }))),
    );
    await addOwner("a");
    await eventually(async () => expect(await child("a")).toBeDefined());
    await scene.client.delete(ConfigMap, named("a"), { propagation });
    await eventually(async () => expect(await scene.client.find(ConfigMap, named("a"))).toBeUndefined());
    expect(seen).toEqual([state, undefined]);
    await eventually(async () => expect((await scene.warnings()).join()).toMatch(/ChildNotApplied: Secret \S+\/new /));
  });

  test("an owner gets its child as soon as the object in its way is deleted, whatever its backoff", async () => {
    await addUsers("a");
    await scene.run((manager) =>
      manager
        .controller(ConfigMap, { backoff: "15m" })
        .owns(Secret)
        .reconcile(async (_, { apply }) => void (await apply(Secret, { metadata: { resourceVersion: "" } }))),
    );
    await addOwner("a");
    await eventually(async () => expect(await scene.warnings()).toHaveLength(1));
    await scene.client.delete(Secret, named("a"));
    await eventually(async () => expect(controllerOf(await child("a")).name).toBe("a"));
  });
}
