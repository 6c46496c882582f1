import { describe, expect, test } from "vitest";
import { sandbox, writesOf } from "../../../test/support/helpers.ts";
import { kcmStandIn } from "../../../test/support/kcm-stand-in.ts";
import { nodeSandbox } from "../../../test/support/node-sandbox.ts";
import { skewedClock } from "../../../test/support/skewed-clock.ts";
import { Event, formatTime, Node, Pod, UNREACHABLE_TAINT } from "../../index.ts";
import { addNodeIpam } from "../index.ts";

const standsDown = (name) => [`${name} stands down, because kube-controller-manager is doing this job`];

describe("the CIDR controller", () => {
  const DOWN = standsDown("node-ipam-controller");

  async function setUp(name) {
    const cluster = await sandbox();
    const kcm = await kcmStandIn(cluster, name);
    const { client } = cluster;
    let given = 0;
    return {
      cluster,
      kcm,
      writes: writesOf(cluster, "node-ipam"),
      start: (options) =>
        cluster.run((manager) => addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.0.0.0/16" }), {
          enforceRights: true,
          ...options,
        }),
      join: (name, labels = { os: "linux" }) => client.create(Node, { metadata: { name, labels } }),
      assign: (name) => kcm.client.patch(Node, { name }, { merge: { spec: { podCIDR: `10.0.${given++}.0/24` } } }),
      cidrOf: async (name) => (await client.get(Node, { name })).spec.podCIDR,
    };
  }

  test.for(["kube-controller-manager", "k3s"])("stands down from the start if %s has given a block", async (name) => {
    const { cluster, kcm, start, join, assign, writes } = await setUp(name);
    await join("a");
    await cluster.advance("5s").then(kcm.start);
    await assign("a");
    await cluster.advance("1h");
    const { manager } = await start();
    await join("b");
    await cluster.advance("1h");
    expect([manager.problems(), writes]).toEqual([DOWN, []]);
  });

  test.for([{ os: "linux" }, {}])(
    "with no sign either way, it leaves the first nodes to a rival: labels %j",
    async (labels) => {
      const { cluster, kcm, start, join, assign, writes } = await setUp();
      await kcm.start().then(() => cluster.advance("1h"));
      const { manager } = await start();
      await cluster.advance("1h");
      expect(manager.problems()).toEqual([]);
      for (const name of "abc") await join(name, labels);
      await cluster.advance("2s").then(() => assign("a"));
      await cluster.advance("1m");
      expect([manager.problems(), writes]).toEqual([DOWN, []]);
    },
  );

  test("it stays down through a restart of the rival, and starts by itself after one that turns it off", async () => {
    const { cluster, kcm, start, join, assign, writes, cidrOf } = await setUp();
    await kcm.start();
    await join("a").then(() => assign("a"));
    const { manager } = await start();
    kcm.stop();
    await join("b");
    await cluster.advance("17s").then(kcm.start);
    await cluster.advance("10s").then(() => assign("b"));
    await cluster.advance("1h");
    expect([manager.problems(), writes]).toEqual([DOWN, []]);
    kcm.stop();
    await join("c");
    await cluster.advance("17s").then(kcm.start);
    await cluster.advance("21s");
    expect([manager.problems(), await cidrOf("c")]).toEqual([[], "10.0.2.0/24"]);
  });

  test("after a hand-over only the first node waits, and the rival's other controllers do not count", async () => {
    const { cluster, kcm, start, join, assign, cidrOf } = await setUp();
    await kcm.start();
    await join("a").then(() => assign("a"));
    await cluster.advance("1m").then(kcm.start);
    await cluster.advance("1m");
    const taint = (key) =>
      kcm.client.patch(Node, { name: "a" }, { merge: { spec: { taints: [{ key, effect: "NoSchedule" }] } } });
    await taint("before");
    const { manager } = await start();
    await join("b").then(() => taint("after"));
    await cluster.advance("5s");
    await join("c").then(() => cluster.advance(0));
    expect([manager.problems(), await cidrOf("b"), await cidrOf("c")]).toEqual([[], "10.0.1.0/24", "10.0.2.0/24"]);
  });

  test("a hand-back is noticed while it runs", async () => {
    const { cluster, kcm, start, join, assign, writes } = await setUp();
    await kcm.start();
    const { manager } = await start();
    await join("a").then(() => cluster.advance("1m"));
    expect(writes.splice(0)).toHaveLength(1);
    await kcm.start();
    await join("b").then(() => cluster.advance("12s"));
    await assign("b").then(() => cluster.advance("1m"));
    expect([manager.problems(), writes]).toEqual([DOWN, []]);
  });

  test("a rival with no Lease is found by its work, and is gone once it leaves some undone", async () => {
    const { cluster, start, join, assign, writes, cidrOf } = await setUp();
    await join("a").then(() => assign("a"));
    const { manager } = await start();
    expect(manager.problems()).toEqual([]);
    for (const name of "bc") {
      await cluster.advance("10m").then(() => join(name));
      await cluster.advance("1s").then(() => assign(name));
      await cluster.advance("10s");
      expect([manager.problems(), writes]).toEqual([DOWN, []]);
    }
    await join("d").then(() => cluster.advance("1m"));
    expect([manager.problems(), await cidrOf("d")]).toEqual([[], "10.0.3.0/24"]);
  });

  test("a dry run still says what it would do", async () => {
    const { cluster, kcm, start, join, assign, writes } = await setUp();
    await kcm.start();
    await join("a").then(() => assign("a"));
    const { manager } = await start({ dryRun: true });
    await join("b").then(() => cluster.advance(0));
    expect([manager.problems(), writes]).toEqual([[], ["PATCH /api/v1/nodes/b"]]);
  });
});

describe("the node lifecycle controller", () => {
  const DOWN = standsDown("node-lifecycle-controller");

  async function setUp(name) {
    const fixture = await nodeSandbox({ a: 3 }, { managerOptions: { enforceRights: true } });
    const kcm = await kcmStandIn(fixture.cluster, name);
    await kcm.start();
    const register = () => kcm.event("node-controller", "RegisteredNode", { kind: "Node", name: "a0" });
    const taint = (name, keys = [UNREACHABLE_TAINT]) => {
      const taints = keys.map((key) => ({ key, effect: "NoSchedule" }));
      return kcm.client.patch(Node, { name }, { merge: { spec: { taints } } });
    };
    const markUnknown = (name) => {
      const status = { conditions: [{ type: "Ready", status: "Unknown" }] };
      return kcm.client.patch(Node, { name }, { strategic: { status } }, { subresource: "status" });
    };
    return { ...fixture, kcm, register, taint, markUnknown, problems: () => fixture.operator.manager.problems() };
  }

  test("stands down on the rival's Event, writes none of its own, and stays down when that has expired", async () => {
    const { client, kubelets, register, markUnknown, silence, to, decisions, problems } = await setUp();
    await client.delete(Event, await register());
    await to(4000).then(() => kubelets.add("new", "a"));
    await silence("a", 1);
    await to(4060).then(() => markUnknown("a0"));
    await to(5000);
    expect([problems(), decisions, (await client.list(Event)).items]).toEqual([DOWN, [], []]);
  });

  test("with no sign, a rival that taints a failed node is found before any eviction begins", async () => {
    const { silence, taint, to, timesOf, problems } = await setUp();
    await to(100).then(() => silence("a", 1));
    await to(151).then(() => taint("a0"));
    await to(1000);
    expect([problems(), timesOf("taint")]).toEqual([DOWN, []]);
  });

  test("after a hand-over it does the job", async () => {
    const { kcm, register, silence, to, timesOf, problems } = await setUp();
    await register();
    await to(100).then(kcm.start);
    await to(200).then(() => silence("a", 1));
    await to(1000);
    expect([problems(), timesOf("mark", "Unknown"), timesOf("taint")]).toEqual([[], [250], [expect.closeTo(256, -1)]]);
  });

  test.for(["kube-controller-manager", "k3s"])(
    "%s is found on a node whose taints it had written before",
    async (name) => {
      const { kcm, silence, taint, to, timesOf, problems } = await setUp(name);
      await to(10).then(() => taint("a0", ["dedicated"]));
      await to(50).then(kcm.start);
      await to(100).then(() => silence("a", 1));
      await to(151).then(() => taint("a0", ["dedicated", UNREACHABLE_TAINT]));
      await to(1000);
      expect([problems(), timesOf("taint")]).toEqual([DOWN, []]);
    },
  );

  test("a kubelet that has the rival's name, and registers with a taint, is not taken for it", async () => {
    const { kcm, to, problems } = await setUp("k3s");
    const taints = [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }];
    await kcm.client.create(Node, { metadata: { name: "agent", labels: { os: "linux" } }, spec: { taints } });
    await to(1000);
    expect(problems()).toEqual([]);
  });

  test("after a hand-over, detaching a volume from a node that the rival once marked does not count", async () => {
    const { kcm, silence, markUnknown, to, problems } = await setUp();
    await silence("a", 1);
    await to(45).then(() => markUnknown("a0"));
    await to(46);
    expect(problems()).toEqual(DOWN);
    await to(100).then(kcm.start);
    await to(400);
    const status = { volumesAttached: [{ name: "v", devicePath: "" }] };
    await kcm.client.patch(Node, { name: "a0" }, { merge: { status } }, { subresource: "status" });
    await to(500);
    expect(problems()).toEqual([]);
  });

  test("a hand-over to a leader whose clock is behind does not bring the last one's writes into its term", async () => {
    const { cluster, client, kcm, taint, to, problems } = await setUp();
    await to(100).then(() => taint("a0"));
    kcm.stop();
    await to(117);
    await (await kcmStandIn({ client, clock: skewedClock(cluster.clock, -30_000) })).start();
    await to(200);
    expect(problems()).toEqual([]);
  });

  test("a taint that was left to the rival, and then not needed, does not shorten the next one's wait", async () => {
    const { client, to, taintsOf } = await setUp();
    const cordon = (unschedulable) => client.patch(Node, { name: "a0" }, { merge: { spec: { unschedulable } } });
    await to(100).then(() => cordon(true));
    await to(101).then(() => cordon(false));
    await to(200).then(() => cordon(true));
    expect([await to(204).then(() => taintsOf("a0")), await to(206).then(() => taintsOf("a0"))]).toEqual([
      [],
      [expect.stringContaining("unschedulable")],
    ]);
  });

  test("a forged Event delays the handling of a failure by a minute, and no more", async () => {
    const { register, silence, to, timesOf, problems } = await setUp();
    await silence("a", 1);
    for (let seconds = 10; seconds < 300; seconds += 10) await to(seconds).then(register);
    expect([problems(), timesOf("mark", "Unknown"), timesOf("taint").length]).toEqual([
      [],
      [expect.closeTo(140, -1)],
      1,
    ]);
  });
});

describe("the taint eviction controller", () => {
  async function setUp() {
    const fixture = await nodeSandbox({ a: 1 }, { lifecycle: false });
    const kcm = await kcmStandIn(fixture.cluster);
    await kcm.start();
    for (const name of ["p", "q"]) await fixture.kubelets.addReadyPod(name, "a0");
    await fixture.to(100);
    await fixture.client.patch(
      Node,
      { name: "a0" },
      { merge: { spec: { taints: [{ key: "k", effect: "NoExecute" }] } } },
    );
    return { ...fixture, kcm };
  }

  test("stands down once the rival has evicted a pod", async () => {
    const { cluster, kcm, operator, to, timesOf } = await setUp();
    const condition = {
      type: "DisruptionTarget",
      status: "True",
      reason: "DeletionByTaintManager",
      message: "Taint manager: deleting due to NoExecute taint",
      lastTransitionTime: formatTime(cluster.clock.now()),
    };
    const patch = { strategic: { status: { conditions: [condition] } } };
    await to(101).then(() => kcm.client.patch(Pod, { name: "p" }, patch, { subresource: "status" }));
    await to(1000);
    operator.crash({ restartAfter: "1s" });
    await to(2000);
    expect([operator.manager.problems(), timesOf("evict")]).toEqual([standsDown("taint-eviction-controller"), []]);
  });

  test("evicts what no rival has evicted in 5 s", async () => {
    const { to, timesOf } = await setUp();
    await to(1000);
    expect(timesOf("evict")).toEqual([105, 105]);
  });
});
