import { ConfigMap, defineKind, NotFoundError, Secret } from "trimtab";
import { expect, test } from "vitest";
import { Thing } from "./scene.ts";

export function readsContract(scene) {
  const { named, eventually } = scene;

  test("a view gives only the fields that it selected, however it is read, while another watches whole objects", async () => {
    const Names = Secret.select({});
    const seen = {};
    await scene.client.create(Secret, { metadata: named("a", { labels: { a: "b" } }), stringData: { key: "v" } });
    await scene.run((manager) => {
      manager.controller(Secret, { name: "whole" }).reconcile(() => {});
      const names = manager.watch(Names);
      const byName = names.index((keyed) => Object.assign(seen, { keyed }) && keyed.metadata.name);
      names.onChange(({ object, previous }) => Object.assign(seen, { object, previous }));
      manager
        .controller(Names, { when: (filtered) => !!Object.assign(seen, { filtered }) })
        .reconcile(async (reconciled, { get, list }) => {
          const [got, [labelled]] = [await get(Names, reconciled), await list(Names, { labels: "a=b" })];
          Object.assign(seen, { reconciled, got, labelled, listed: names.list()[0], indexed: byName.get("a")[0] });
        });
    });
    const { metadata } = await scene.client.patch(Names, named("a"), { merge: { stringData: { key: "w" } } });
    await eventually(() => expect(seen.indexed.metadata).toEqual(metadata));
    const identity = { metadata: { ...metadata, resourceVersion: expect.any(String) } };
    expect(Object.values(seen)).toEqual(Array(9).fill(identity));
  });

  test.for(["example.org/v1", "example.com/v1", "apps/v1"])(
    "a read of a kind that %s does not serve is a NotFoundError, and leaves the manager ready",
    async (apiVersion) => {
      const Missing = defineKind({ apiVersion, kind: "Missing", plural: "missings" });
      const errors = [];
      await scene.client.create(Thing, { metadata: named("a"), spec: {} });
      const { manager } = await scene.run(
        (manager) =>
          manager.controller(Thing).reconcile(async (thing, { client, get }) => {
            for (const read of [() => get(Missing, thing), () => client.find(Missing, thing)]) {
              await read().catch((error) => errors.push(error.constructor));
            }
          }),
        { enforceRights: false },
      );
      await eventually(() => expect(errors).toEqual([NotFoundError, NotFoundError]));
      expect([manager.problems(), manager.status().watches.length]).toEqual([[], 1]);
    },
  );

  test("a watch that a read opened ends once it goes unread, and one that is declared does not", async () => {
    const { clock } = scene.cluster;
    const timers = new Set();
    let skipped = 0;
    // The real server cannot be waited for, so this clock lets the test fire the timers that are due in 5 min.
    const skipping = {
      now: () => clock.now(),
      elapsed: () => clock.elapsed() + skipped,
      after(delay, action) {
        if (delay < 299_000 || delay > 300_000) return clock.after(delay, action);
        timers.add(action);
        return { cancel: () => timers.delete(action) };
      },
    };
    const setup = (manager) =>
      manager
        .controller(Thing)
        .reads(ConfigMap)
        .reconcile(async ({ metadata }, { list }) => {
          await list(ConfigMap.where({ labels: { for: metadata.name } }));
          await list(ConfigMap.where({}));
        });
    const { manager } = await scene.run(setup, { clock: skipping });
    const watches = () => manager.status().watches.length;
    for (const name of ["a", "b", "c"]) await scene.client.create(Thing, { metadata: named(name), spec: {} });
    await eventually(() => expect(timers.size).toBe(4));
    await scene.cluster.settle();
    expect(watches()).toBe(5);
    skipped = 300_000;
    for (const action of timers) action();
    expect([watches(), manager.problems()]).toEqual([2, []]);
  });
}
