import { expect, test } from "vitest";
import { metric } from "../../../test/support/helpers.ts";
import { nodeSandbox } from "../../../test/support/node-sandbox.ts";
import { skewedClock } from "../../../test/support/skewed-clock.ts";
import { Event, formatTime, NOT_READY_TAINT, Node, Pod, UNREACHABLE_TAINT } from "../../index.ts";
import { deadlineOf } from "./deadline.ts";

const timeAt = (seconds) => formatTime(Date.parse("2030-01-01T00:00:00Z") + seconds * 1000);
const notReady = (seconds) => ({
  type: "Ready",
  status: "False",
  lastHeartbeatTime: timeAt(seconds),
  lastTransitionTime: timeAt(1000),
});
const tolerate = (key, tolerationSeconds) => ({ key, operator: "Exists", effect: "NoExecute", tolerationSeconds });

/** One node, with the eviction controller alone. */
async function setUp(eviction) {
  const fixture = await nodeSandbox({ a: 1 }, { lifecycle: false, eviction });
  return {
    ...fixture,
    taint: (...keys) =>
      fixture.client.patch(
        Node,
        { name: "a0" },
        { merge: { spec: { taints: keys.map((key) => ({ key, effect: "NoExecute" })) } } },
      ),
    pod: (name, ...tolerations) => fixture.kubelets.addReadyPod(name, "a0", tolerations),
    evicted: () => fixture.decisions.map(({ name, at }) => `${name}@${at}`).sort(),
  };
}

test("a pod goes at its shortest toleration, at once without one, and never with one that has no limit", async () => {
  const { client, taint, pod, to, evicted, conditionOf, operator } = await setUp();
  await pod("p", tolerate("a", 600), tolerate("b", 60));
  await pod("q", tolerate("a", 600));
  await pod("first-match", tolerate("a", 30), { operator: "Exists" });
  await pod("stays", { operator: "Exists" });
  await taint("a", "b");
  await to(1000);
  expect(evicted()).toEqual(["first-match@30", "p@60", "q@0"]);
  expect(await conditionOf("p", "DisruptionTarget")).toMatchObject({
    status: "True",
    reason: "DeletionByTaintManager",
  });
  expect((await client.get(Pod, { name: "p" })).metadata.deletionGracePeriodSeconds).toBe(30);
  expect(await metric(operator.manager, "taint_eviction_controller_pod_deletions_total")).toBe(3);
});

test("a toleration edited from 300 s to 900 s moves the countdown", async () => {
  const { client, taint, pod, to, evicted } = await setUp();
  const { spec } = await pod("p", tolerate("a", 300));
  await taint("a");
  await to(100);
  await client.patch(
    Pod,
    { name: "p" },
    { merge: { spec: { tolerations: [tolerate("a", 900), ...spec.tolerations.slice(1)] } } },
  );
  await to(1000);
  expect(evicted()).toEqual(["p@900"]);
});

test("a countdown survives a restart, its taint being written back undated, and the node's deletion", async () => {
  const { client, operator, taint, pod, to, evicted } = await setUp();
  await pod("p", tolerate("a", 300));
  await taint("a");
  await to(250);
  operator.crash({ restartAfter: "1s" });
  await to(260);
  await taint("a");
  await to(270);
  await client.delete(Node, { name: "a0" });
  await to(1000);
  expect(evicted()).toEqual(["p@300"]);
});

test("a pod that arrives later, or takes another's name, counts from its own arrival", async () => {
  const { client, taint, pod, to, evicted } = await setUp();
  const first = await pod("p", tolerate("a", 300));
  await taint("a");
  await to(200);
  await client.delete(Pod, first, { gracePeriodSeconds: 0 });
  await pod("p", tolerate("a", 300));
  await to(1000);
  expect(evicted()).toEqual(["p@500"]);
});

test("lifting the taint cancels the countdown, even if only the server knows of that yet", async () => {
  const { cluster, client, taint, pod, to, evicted } = await setUp();
  await pod("p", tolerate("a", 60));
  await taint("a");
  await to(30);
  cluster.inject("stale-watch", { kind: Node, delay: "2m" });
  await taint();
  await to(1000);
  expect([evicted(), (await client.list(Event)).items.map(({ message }) => message)]).toEqual([
    [],
    ["Cancelling deletion of Pod default/p"],
  ]);
});

test("a refused delete is retried for as long as the taint stands", async () => {
  const { cluster, taint, pod, to, evicted } = await setUp();
  await pod("p");
  const outage = cluster.inject("500", { verbs: ["delete"] });
  await taint("a");
  await to(600);
  outage.remove();
  await to(661);
  expect(evicted()).toEqual([expect.stringMatching(/^p@6/)]);
});

test("a node that recovered while no one led keeps its pods, though their countdowns have ended", async () => {
  const { kubelets, operator, silence, to, timesOf, taintsOf } = await nodeSandbox({ a: 3 });
  for (const node of ["a0", "a1"]) await kubelets.addReadyPod(`on-${node}`, node);
  await silence("a", 2);
  await to(100);
  operator.crash({ restartAfter: "10m" });
  await to(200).then(() => kubelets.start("a0"));
  await to(710).then(() => kubelets.start("a1"));
  await to(1000);
  expect([timesOf("evict"), await taintsOf("a0"), await taintsOf("a1")]).toEqual([[], [], []]);
});

test("nor does an outage of the API server cost them their pods", async () => {
  const { cluster, kubelets, operator, silence, to, timesOf } = await nodeSandbox({ a: 2 });
  await kubelets.addReadyPod("p", "a0");
  await silence("a", 1);
  await to(100);
  cluster.inject("dropped-watch", { kind: Node, times: 1 });
  const outage = cluster.inject("429", { kind: Node });
  await to(600);
  outage.remove();
  await cluster.until(() => operator.manager.problems().length === 0);
  await cluster.advance("9s").then(() => kubelets.start("a0"));
  await to(1000);
  expect(timesOf("evict")).toEqual([]);
});

test.for([
  ["runs on", ["a0"], [355]],
  ["waits for the brake if no node is alive", [], []],
])("after a restart, a failed node's countdown %s", async ([, silent, times]) => {
  const { kubelets, operator, to, timesOf } = await nodeSandbox({ a: 2 });
  await kubelets.addReadyPod("p", "a0");
  await kubelets.silence("a0");
  await to(281).then(() => kubelets.silence(...silent));
  await to(320);
  operator.crash({ restartAfter: "1s" });
  await to(1000);
  expect(timesOf("evict")).toEqual(times);
});

test("a long toleration of unreachable is not used against a node that returns as not ready", async () => {
  const { kubelets, silence, to, timesOf } = await nodeSandbox({ a: 2 });
  await kubelets.addReadyPod("p", "a0", [tolerate(UNREACHABLE_TAINT, 6000)]);
  await silence("a", 1);
  for (let seconds = 1000; seconds <= 1320; seconds += 40) {
    await to(seconds);
    await kubelets.client.patch(
      Node,
      { name: "a0" },
      { strategic: { status: { conditions: [notReady(seconds)] } } },
      { subresource: "status" },
    );
  }
  expect(timesOf("evict")).toEqual([1300]);
});

test("a countdown runs on through another controller's swaps, and starts afresh for a new value", async () => {
  const { client, pod, to, evicted } = await setUp();
  const set = (taint) =>
    client.patch(Node, { name: "a0" }, { merge: { spec: { taints: [{ effect: "NoExecute", ...taint }] } } });
  await pod("swapped");
  await set({ key: UNREACHABLE_TAINT, timeAdded: timeAt(0) });
  await to(200).then(() => set({ key: NOT_READY_TAINT, timeAdded: timeAt(200) }));
  await to(400).then(() => set({ key: "k", value: "a" }));
  await pod("revalued", { key: "k", value: "a" }, { ...tolerate("k", 600), operator: "Equal", value: "b" });
  await to(1000).then(() => set({ key: "k", value: "b" }));
  await to(2000);
  expect(evicted()).toEqual(["revalued@1600", "swapped@300"]);
});

test.for([
  ["no toleration", undefined, 20],
  ["admission's", tolerate(UNREACHABLE_TAINT, 300), 20],
  ["one of its own", tolerate(UNREACHABLE_TAINT, 299), 299],
  ["one for every taint", tolerate(undefined, 300), 300],
  ["one with no limit", tolerate(UNREACHABLE_TAINT), undefined],
])("with podEvictionTimeout at 20 s, a pod with %s stays for %j s", ([, toleration, seconds]) => {
  const pod = { metadata: {}, spec: { tolerations: toleration && [toleration] } };
  const taint = { key: UNREACHABLE_TAINT, effect: "NoExecute", timeAdded: "1970-01-01T00:00:00Z" };
  expect(deadlineOf(pod, [taint], 20_000)?.at).toBe(seconds && seconds * 1000);
});

test.for([
  ["Gt", "900", "1000", 60],
  ["Gt", "1000", "900", 0],
  ["Gt", "900", "900", 0],
  ["Lt", "1000", "900", 60],
  ["Lt", "-1", "-2", 60],
  ["Gt", "9007199254740992", "9007199254740993", 60],
  ["Gt", "1", "9223372036854775808", 0],
  ["Gt", "1", "02", 0],
  ["Gt", "1", "high", 0],
  ["SemverGt", "1.0.0", "0.9.0", undefined],
])("a toleration with %s %s, of a taint with the value %s, lasts %s s", ([operator, value, taintValue, seconds]) => {
  const pod = { metadata: {}, spec: { tolerations: [{ ...tolerate("k", 60), operator, value }] } };
  const taint = { key: "k", value: taintValue, effect: "NoExecute", timeAdded: "1970-01-01T00:00:00Z" };
  expect(deadlineOf(pod, [taint], undefined)?.at).toBe(seconds && seconds * 1000);
});

test.for([
  ["is 10 min ahead", 600_000, 0],
  ["is 10 min behind", -600_000, 0],
  ["steps forward by 10 min", -600_000, 600_000],
  ["steps back by a day", 0, -86_400_000],
])("a toleration of 300 s lasts 300 s, across a restart, when the manager's clock %s", async ([, offset, step]) => {
  const { cluster, client, operator, pod, to, evicted, start } = await setUp();
  await operator.stop();
  const clock = skewedClock(cluster.clock, offset);
  const skewed = await start({ clock });
  await pod("p", tolerate("a", 300));
  const taints = [{ key: "a", effect: "NoExecute" }];
  await client.patch(Node, { name: "a0" }, { merge: { spec: { taints } } });
  await to(100);
  clock.offset += step;
  await client.patch(Pod, { name: "p" }, { merge: { metadata: { labels: { any: "change" } } } });
  await to(200);
  skewed.crash({ restartAfter: "1s" });
  await to(1000);
  // The server gives its time in whole seconds.
  expect(evicted()).toEqual([expect.stringMatching(/^p@30[01]$/)]);
});

test.for([-600, 600])(
  "a taint that appears now counts from now, though its writer's clock is off by %i s",
  async (off) => {
    const { client, pod, to, evicted } = await setUp();
    await pod("p", tolerate("a", 300));
    await to(1000);
    const taints = [{ key: "a", effect: "NoExecute", timeAdded: timeAt(1000 + off) }];
    await client.patch(Node, { name: "a0" }, { merge: { spec: { taints } } });
    await to(3000);
    expect(evicted()).toEqual(["p@1300"]);
  },
);

test("a step of the API server's own clock does not shorten a countdown", async () => {
  const { cluster, client, taint, pod, to, evicted } = await setUp();
  await pod("p", tolerate("a", 300));
  await taint("a");
  await to(100);
  const now = cluster.clock.now.bind(cluster.clock);
  cluster.clock.now = () => now() + 3_600_000;
  await cluster.restartApiServer();
  await client.patch(Pod, { name: "p" }, { merge: { metadata: { labels: { any: "change" } } } });
  await to(250);
  expect(evicted()).toEqual([]);
});
