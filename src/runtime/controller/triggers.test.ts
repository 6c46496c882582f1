import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";
import { ConfigMap, Namespace } from "../../index.ts";

const a = { namespace: "default", name: "a" };

/** A controller that only `enqueue` wakes. */
async function start(cluster, { view = ConfigMap, setup = () => {}, ...options } = {}) {
  const seen = [];
  let controller;
  const operator = await cluster.run((manager) => {
    controller = manager
      .controller(view, { when: () => false })
      .reconcile(({ metadata }) => void seen.push(metadata.name));
    setup(manager, controller);
  }, options);
  await cluster.settle();
  return { seen, controller, operator };
}

async function withMaps(...names) {
  const cluster = await sandbox();
  for (const name of names) await cluster.client.create(ConfigMap, { metadata: { name } });
  return cluster;
}

test("a trigger from before the start runs once the cache is in", async () => {
  const { seen } = await start(await withMaps("a", "b"), { setup: (_, controller) => controller.enqueue(a) });
  expect(seen).toEqual(["a"]);
});

test("a standby keeps its triggers, and runs each once when it takes the lead", async () => {
  const cluster = await withMaps("a");
  const leader = await start(cluster, { leaderElection: { identity: "one" } });
  const standby = await start(cluster, { leaderElection: { identity: "two" } });
  for (const _ of [1, 2, 3]) standby.controller.enqueue(a);
  await cluster.advance("1m");
  expect(standby.seen).toEqual([]);
  await leader.operator.stop();
  leader.controller.enqueue(a);
  await cluster.advance("1m");
  expect([leader.seen, standby.seen]).toEqual([[], ["a"]]);
});

test("a trigger for an object that is not in the cache is dropped, with no retry", async () => {
  const cluster = await withMaps();
  const { seen, controller, operator } = await start(cluster);
  controller.enqueue(a);
  await cluster.settle();
  expect([seen, operator.manager.status().controllers[0]]).toMatchObject([[], { depth: 0, failing: 0 }]);
});

test("a target's namespace is read as the cache reads it, and one that is needed cannot be left out", async () => {
  const cluster = await withMaps("a");
  const scoped = await start(cluster, { namespace: "default" });
  scoped.controller.enqueue({ name: "a" });
  const clusterWide = await start(cluster, { view: Namespace });
  clusterWide.controller.enqueue({ namespace: "shop", name: "default" });
  await cluster.settle();
  expect([scoped.seen, clusterWide.seen]).toEqual([["a"], ["default"]]);
  const { controller } = await start(cluster);
  expect(() => controller.enqueue({ name: "a" })).toThrow("give the namespace of ConfigMap a");
});

test("a webhook, a timer and a stream each wake their object", async () => {
  const cluster = await withMaps("hook", "timer", "stream");
  const server = createServer();
  const stream = new Readable({ objectMode: true, read() {} });
  const setup = (manager, controller) => {
    const wake = (name) => controller.enqueue({ namespace: "default", name });
    server.on("request", ({ url }, response) => response.end(wake(url.slice(1))));
    manager.add({
      name: "sources",
      async start() {
        await once(server.listen(0, "127.0.0.1"), "listening");
        manager.clock.after(60_000, () => wake("timer"));
        stream.forEach(wake).catch((error) => manager.abort(error));
      },
      stop: () => void server.close(),
    });
  };
  const { seen, operator } = await start(cluster, { setup });
  await fetch(`http://127.0.0.1:${server.address().port}/hook`, { method: "POST" });
  stream.push("stream");
  await cluster.advance("59s");
  expect(seen).toEqual(["hook", "stream"]);
  await cluster.advance("1s");
  expect(seen).toEqual(["hook", "stream", "timer"]);
  await operator.stop();
  expect(server.listening).toBe(false);
});
