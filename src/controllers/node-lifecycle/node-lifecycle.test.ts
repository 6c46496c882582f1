import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { metric } from "../../../test/support/helpers.ts";
import { nodeSandbox } from "../../../test/support/node-sandbox.ts";
import { Event, Lease, Node, Pod } from "../../index.ts";
import { seededRandom } from "../../time/random.ts";

const random = seededRandom(1);
const BOTH = ["unreachable:NoExecute", "unreachable:NoSchedule"];
const reasonsOf = async (client) =>
  (await client.list(Event)).items.map(({ involvedObject, reason }) => `${involvedObject.name} ${reason}`).sort();

describe("one node", () => {
  test("is Ready at 50 s, Unknown the moment after with its pod NotReady, tainted at 55 and emptied at 355", async () => {
    const { client, kubelets, to, timesOf, taintsOf, conditionOf, operator } = await nodeSandbox({ a: 2, b: 1 });
    await kubelets.addReadyPod("p", "a0");
    await kubelets.silence("a0");
    await to(50);
    expect([timesOf("mark"), await taintsOf("a0")]).toEqual([[], []]);
    await to(50.001);
    const unknown = {
      status: "Unknown",
      reason: "NodeStatusUnknown",
      lastHeartbeatTime: "2030-01-01T00:00:00Z",
      lastTransitionTime: "2030-01-01T00:00:50Z",
    };
    expect((await client.get(Node, { name: "a0" })).status.conditions).toMatchObject(Array(4).fill(unknown));
    expect([(await conditionOf("p", "Ready")).status, (await conditionOf("p", "ContainersReady")).status]).toEqual([
      "False",
      "True",
    ]);
    await to(400);
    expect([timesOf("taint"), timesOf("evict"), await taintsOf("a0")]).toEqual([[55], [355], BOTH]);
    expect(await reasonsOf(client)).toEqual(["a0 NodeNotReady", "p NodeNotReady", "p TaintManagerEviction"]);
    const values = ["zone_size", "zone_health", "unhealthy_nodes_in_zone", "evictions_total"].map((name) =>
      metric(operator.manager, `node_collector_${name}`, { zone: "/a" }),
    );
    expect(await Promise.all(values)).toEqual([2, 50, 1, 1]);
  });

  test("that never posts gets four conditions after the start-up grace, and no NodeNotReady Event", async () => {
    const { client, to, timesOf } = await nodeSandbox({ a: 1 });
    await client.create(Node, { metadata: { name: "new" } });
    await to(65);
    const never = { status: "Unknown", reason: "NodeStatusNeverUpdated", lastHeartbeatTime: "2030-01-01T00:00:00Z" };
    expect((await client.get(Node, { name: "new" })).status.conditions).toMatchObject(Array(4).fill(never));
    await client.delete(Node, { name: "new" });
    await to(66);
    expect([timesOf("mark"), await reasonsOf(client)]).toEqual([[60], ["new RegisteredNode", "new RemovingNode"]]);
  });

  test("stays Ready on its status alone, and when only our watch of Leases has stalled", async () => {
    const { cluster, kubelets, to, timesOf } = await nodeSandbox({ a: 2 });
    cluster.inject("stale-watch", { kind: Lease, delay: "4m" });
    await kubelets.silence("a0");
    for (let seconds = 40; seconds <= 240; seconds += 40) {
      await to(seconds).then(() => kubelets.report("a0", { Ready: "True" }));
    }
    expect(timesOf("mark")).toEqual([]);
  });

  test("gets time to renew after the API server was away", async () => {
    const { cluster, kubelets, to, timesOf, operator } = await nodeSandbox({ a: 2 });
    cluster.inject("dropped-watch", { times: 1, kind: Lease });
    const outage = cluster.inject("429", { kind: Lease });
    await to(11);
    await kubelets.silence("a0");
    await to(120);
    outage.remove();
    await cluster.until(() => operator.manager.problems().length === 0);
    await cluster.advance("9s");
    await kubelets.start("a0");
    await cluster.advance("1m");
    expect(timesOf("mark")).toEqual([]);
  });

  test("has NoSchedule taints exactly for their causes, and its beta labels", async () => {
    const { client, kubelets, to, taintsOf } = await nodeSandbox({ a: 2 });
    const taints = ["node.kubernetes.io/disk-pressure", "mine"].map((key) => ({ key, effect: "NoSchedule" }));
    await client.patch(Node, { name: "a0" }, { merge: { spec: { unschedulable: true, taints } } });
    await kubelets.report("a0", { MemoryPressure: "True", NetworkUnavailable: "True" });
    await to(1);
    expect(await taintsOf("a0")).toEqual(
      ["memory-pressure", "mine", "network-unavailable", "unschedulable"].map((key) => `${key}:NoSchedule`),
    );
    expect((await client.get(Node, { name: "a0" })).metadata.labels["beta.kubernetes.io/os"]).toBe("linux");
  });

  test("that goes False and then Unknown has its pods marked, and its taint swapped with the countdown running on", async () => {
    const { kubelets, to, timesOf, taintsOf, conditionOf } = await nodeSandbox({ a: 2 });
    await kubelets.addReadyPod("p", "a0");
    await to(1);
    await kubelets.report("a0", { Ready: "False" });
    await kubelets.silence("a0");
    await to(45);
    expect([await taintsOf("a0"), (await conditionOf("p", "Ready")).status]).toEqual([
      ["not-ready:NoExecute", "not-ready:NoSchedule"],
      "True",
    ]);
    await to(400);
    expect([await taintsOf("a0"), timesOf("mark", "NotReady"), timesOf("taint"), timesOf("evict")]).toEqual([
      BOTH,
      [51],
      [10],
      [310],
    ]);
  });

  test("that comes back loses its taints, keeps its pods, and they stay ready even if reported first", async () => {
    const { client, kubelets, to, timesOf, taintsOf, conditionOf } = await nodeSandbox({ a: 2 });
    const pod = await kubelets.addReadyPod("p", "a0");
    await kubelets.silence("a0");
    await to(100);
    await client.patch(Pod, pod, { merge: { status: pod.status } }, { subresource: "status" });
    await to(101);
    await kubelets.start("a0");
    await to(500);
    expect([await taintsOf("a0"), timesOf("evict"), (await conditionOf("p", "Ready")).status]).toEqual([
      [],
      [],
      "True",
    ]);
  });

  test("that comes back while a pod's write is waiting spares that pod", async () => {
    const { cluster, kubelets, to, conditionOf, silence } = await nodeSandbox({ a: 2 });
    await kubelets.addReadyPod("p", "a0");
    cluster.inject("429", { kind: Pod, verbs: ["patch"], times: 5 });
    await silence("a", 1);
    await to(52);
    await kubelets.start("a0");
    await to(100);
    expect((await conditionOf("p", "Ready")).status).toBe("True");
  });

  test("that came back while our watch lagged keeps its pods ready", async () => {
    const { cluster, kubelets, to, conditionOf, silence } = await nodeSandbox({ a: 2 });
    await kubelets.addReadyPod("p", "a0");
    await silence("a", 1);
    cluster.inject("stale-watch", { kind: Node, delay: "20s" });
    await to(55).then(() => kubelets.start("a0"));
    await to(200);
    expect((await conditionOf("p", "Ready")).status).toBe("True");
  });

  test("is detected on time by a standby that took over meanwhile", async () => {
    const { operator, start, to, timesOf, silence } = await nodeSandbox(
      { a: 2 },
      { managerOptions: { leaderElection: true } },
    );
    await start();
    await silence("a", 1);
    await to(10);
    operator.crash();
    await to(60);
    expect(timesOf("mark")).toEqual([50]);
  });
});

describe("zones", () => {
  test.for([
    [2, 3, [55, 65]],
    [3, 5, []],
    [10, 20, [55, 65, 75, 85, 95, 105, 115, 125, 135, 145]],
    [11, 20, []],
    [30, 50, []],
    [30, 51, [55, 155, 255]],
    [4, 4, [55, 65, 75, 85]],
    [12, 100, Array.from({ length: 12 }, (_, at) => 55 + 10 * at)],
  ])("with %i of %i down, nodes are tainted at %j", async ([down, size, times]) => {
    const { silence, to, timesOf } = await nodeSandbox({ a: size, b: 1 });
    await silence("a", down);
    await to(300);
    expect(timesOf("taint")).toEqual(times);
  });

  test("when every zone is down all NoExecute taints come off and countdowns stop, until one node is back", async () => {
    const { kubelets, silence, to, timesOf, taintsOf } = await nodeSandbox({ a: 4, b: 2 });
    await kubelets.addReadyPod("p", "a0");
    await silence("a", 4);
    await to(100);
    await silence("b", 2);
    await to(1001);
    expect([timesOf("taint"), timesOf("evict"), await taintsOf("a0")]).toEqual([
      [55, 65, 75, 85],
      [],
      ["unreachable:NoSchedule"],
    ]);
    await kubelets.start("b0");
    await to(1050);
    expect(timesOf("taint").slice(4)).toEqual([1015, 1015, 1025, 1035, 1045]);
  });

  test("a grace barely over the kubelets' period does not leave healthy nodes overdue for ever", async () => {
    const { silence, to, timesOf } = await nodeSandbox(
      { a: 20 },
      { lifecycle: { nodeMonitorGracePeriod: "12s" }, offsetOf: () => 1 + 9999 * random() },
    );
    await silence("a", 8);
    await to(200);
    expect(timesOf("taint")).toHaveLength(8);
  });

  test("a node excluded from disruption is in no count, and is still tainted", async () => {
    const { kubelets, silence, to, timesOf } = await nodeSandbox({ a: 1 });
    for (const name of ["x0", "x1", "x2"]) {
      await kubelets.add(name, "a", { labels: { "node.kubernetes.io/exclude-disruption": "" } });
    }
    await silence("x", 3);
    await to(100);
    expect(timesOf("taint")).toEqual([55, 65, 75]);
  });

  test("the example with the values of 2016 taints ten nodes at once, and empties each 5 min later", async () => {
    const { nodeLifecycle, taintEviction } = parse(
      readFileSync(new URL("../../../examples/nodes-2016.yaml", import.meta.url), "utf8"),
    );
    const { kubelets, silence, to, timesOf } = await nodeSandbox(
      { a: 100 },
      { lifecycle: nodeLifecycle, eviction: taintEviction },
    );
    for (let at = 0; at < 12; at++) await kubelets.addReadyPod(`p${at}`, `a${at}`);
    await silence("a", 12);
    await to(400);
    expect([timesOf("taint"), timesOf("evict")]).toEqual(
      [45, 345].map((first) => [...Array(10).fill(first), first + 10, first + 20]),
    );
  });

  test("a restart keeps the taints, and does not refill the bucket", async () => {
    const { operator, silence, to, timesOf } = await nodeSandbox({ a: 10 }, { lifecycle: { nodeEvictionRate: 0.01 } });
    await silence("a", 2);
    await to(60);
    operator.crash({ restartAfter: "1s" });
    await to(200);
    expect(timesOf("taint")).toEqual([55, 156]);
  });
});

/** How many nodes of each zone kube-controller-manager has tainted by each second, from its documented rules. */
function polledTaints(zones, phase, horizon) {
  const states = zones.map(() => ({ rate: 0.1, tokens: 1, tainted: 0, queued: 0, history: [] }));
  for (let second = 0; second <= horizon; second++) {
    if (second % 5 === phase) {
      // A heartbeat is noticed at the next pass.
      const downs = zones.map(
        ({ lastBeats }) => lastBeats.filter((beat) => second > Math.ceil((beat - phase) / 5) * 5 + phase + 50).length,
      );
      const isLost = zones.every(({ size }, at) => downs[at] === size);
      for (const [at, state] of states.entries()) {
        const isPartial = downs[at] < zones[at].size && downs[at] >= 3 && downs[at] / zones[at].size >= 0.55;
        const rate = isLost || isPartial ? 0 : 0.1;
        if (rate !== state.rate) Object.assign(state, { rate, tokens: state.rate > 0 && state.tokens >= 1 ? 1 : 0 });
        state.queued = downs[at];
      }
    }
    for (const state of states) {
      state.tokens = Math.min(1, state.tokens + state.rate + 1e-9);
      if (state.rate > 0 && state.tokens >= 1 && state.tainted < state.queued) {
        Object.assign(state, { tokens: 0, tainted: state.tainted + 1 });
      }
      state.history.push(state.tainted);
    }
  }
  return states.map(({ history }) => history);
}

test.for(Array.from({ length: 40 }, (_, seed) => seed))(
  "nodes that fail together are never tainted where polling would have spared them: seed %i",
  async (seed) => {
    const random = seededRandom(seed);
    const upTo = (limit) => Math.floor(random() * (limit + 1));
    const offsets = [];
    const sizes = { a: 1 + upTo(9), b: 1 + upTo(5) };
    const { silence, to, decisions } = await nodeSandbox(sizes, {
      offsetOf: () => offsets[offsets.push(1000 + upTo(9) * 1000) - 1],
    });
    const failAt = 20 + upTo(9);
    await to(failAt);
    const zones = [];
    for (const [name, size] of Object.entries(sizes)) {
      const down = Math.min(size, upTo(size + 3));
      const own = offsets.splice(0, size).map((offset) => offset / 1000);
      if (down > 0) await silence(name, down);
      zones.push({
        name,
        size,
        down,
        lastBeats: own.slice(0, down).map((offset) => failAt - ((failAt - offset) % 10)),
      });
    }
    await to(250);

    const isLost = zones.every(({ size, down }) => size === down);
    for (const [at, { name, size, down }] of zones.entries()) {
      const times = decisions.filter((it) => it.action === "taint" && it.name.startsWith(name)).map((it) => it.at);
      const isSpared = isLost || (down < size && down >= 3 && down / size >= 0.55);
      expect(times).toHaveLength(isSpared ? 0 : down);
      // Nor does any taint come sooner than polling could give it, beyond the two periods and one token that it can lose.
      for (let phase = 0; phase < 5; phase++) {
        const history = polledTaints(zones, phase, 300)[at];
        for (const [count, time] of times.entries()) expect(history[time + 20]).toBeGreaterThan(count);
      }
    }
  },
);

test.for(Array.from({ length: 15 }, (_, seed) => seed))(
  "under faults and crashes, no healthy node's pod is evicted and the rate holds: seed %i",
  { tags: "long" },
  async (seed) => {
    const random = seededRandom(seed);
    const fixture = await nodeSandbox(
      { a: 10, b: 3 },
      {
        seed,
        offsetOf: () => 1 + random() * 9999,
        eviction: { podEvictionTimeout: "1m" },
        managerOptions: { leaderElection: true },
      },
    );
    const { cluster, client, kubelets, start, silence, to } = fixture;
    await start();
    for (let at = 0; at < 10; at++) await kubelets.addReadyPod(`p${at}`, `a${at}`);
    const { resourceVersion } = await client.list(Node);
    const stop = new AbortController();
    const taintedAt = new Map();
    const watching = (async () => {
      for await (const { object } of client.with({ signal: stop.signal }).watch(Node, { resourceVersion })) {
        const taint = object.spec.taints?.find(({ effect }) => effect === "NoExecute");
        if (taint) taintedAt.set(object.metadata.name, Date.parse(taint.timeAdded));
      }
    })().catch(() => {});
    const faults = ["latency", "429", "500", "lost-reply", "dropped-watch", "expired-watch", "stale-watch"].map(
      (name) => cluster.inject(name, { chance: 0.02 }),
    );
    for (const kind of [Node, Pod]) {
      faults.push(cluster.inject("crash", { kind, chance: 0.1 }), cluster.inject("conflict", { kind, chance: 0.1 }));
    }
    await silence("a", 5);
    await to(600);
    for (const fault of faults) fault.remove();
    await to(900);
    stop.abort();
    await watching;

    const { items } = await client.list(Pod);
    const states = items.map(
      ({ metadata, status }) =>
        `${!!metadata.deletionTimestamp} ${status.conditions.find(({ type }) => type === "Ready").status}`,
    );
    expect(states).toEqual([...Array(5).fill("true False"), ...Array(5).fill("false True")]);
    const times = [...taintedAt.values()].sort();
    expect([times.length, times.slice(1).filter((time, at) => time - times[at] < 10_000)]).toEqual([5, []]);
    expect(faults.reduce((sum, { hits }) => sum + hits, 0)).toBeGreaterThan(10);
  },
);
