import fc from "fast-check";
import { expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";
import { runSettings } from "../../app/settings.ts";
import { Event, loadSettings, Node } from "../../index.ts";
import { seededRandom } from "../../time/random.ts";
import { addNodeIpam } from "../index.ts";
import { Allocator } from "./allocator.ts";
import { Blocks } from "./blocks.ts";
import { contains, formatCidr, parseCidr, parseStoredCidr } from "./cidr.ts";

async function setUp(settings, { seed, ...managerOptions } = {}) {
  const cluster = await sandbox({ seed });
  const { client } = cluster;
  const start = () =>
    cluster.run((manager) => addNodeIpam(manager, { allocateNodeCIDRs: true, ...settings }), managerOptions);
  const cidrsOf = async (name) => {
    await cluster.settle();
    return (await client.get(Node, { name })).spec.podCIDRs;
  };
  const join = (name, podCIDR) =>
    client.create(Node, { metadata: { name }, spec: { podCIDR } }).then(() => cidrsOf(name));
  const warnings = async () =>
    (await client.list(Event)).items.map(
      ({ type, involvedObject, reason, message }) => `${type} ${involvedObject.name} ${reason}: ${message}`,
    );
  return { cluster, client, start, operator: await start(), join, cidrsOf, warnings };
}

test("blocks that services or nodes overlap are skipped, a full range says how big it is, and a freed block is used", async () => {
  const { client, join, cidrsOf, warnings } = await setUp({
    clusterCIDR: "10.244.0.0/22",
    serviceClusterIPRange: "10.244.1.128/25",
  });
  await join("holder", "10.244.2.0/24");
  expect([await join("a"), await join("b"), await join("c")]).toEqual([
    ["10.244.0.0/24"],
    ["10.244.3.0/24"],
    undefined,
  ]);
  expect(await warnings()).toEqual([
    "Warning c CIDRNotAvailable: No block is free in 10.244.0.0/22, which has 4 blocks of /24",
  ]);
  await client.delete(Node, { name: "holder" });
  expect(await cidrsOf("c")).toEqual(["10.244.2.0/24"]);
});

test.for([
  [false, "10.0.3.0/24"],
  [true, "10.0.0.0/24"],
])("a freed block is used last, and restarted is %s: %s", async ([restarts, cidr]) => {
  const { cluster, client, operator, join } = await setUp({ clusterCIDR: "10.0.0.0/16" });
  for (const name of "abc") await join(name);
  await client.delete(Node, { name: "a" });
  if (restarts) operator.crash({ restartAfter: 0 });
  await cluster.settle();
  expect(await join("d")).toEqual([cidr]);
});

test("dual stack gives a block of each range in their order, or of neither", async () => {
  const { client, join, cidrsOf } = await setUp({ clusterCIDR: "fd00:10::/56,10.1.0.0/23" });
  await join("a");
  expect([await join("b"), await join("c")]).toEqual([["fd00:10:0:1::/64", "10.1.1.0/24"], undefined]);
  await client.delete(Node, { name: "a" });
  expect(await cidrsOf("c")).toEqual(["fd00:10:0:2::/64", "10.1.0.0/24"]);
});

test("an IPv6 range may have any number of blocks", async () => {
  const { join } = await setUp({ clusterCIDR: "fd00::/8", serviceClusterIPRange: "fd00::/9" });
  expect(await join("a")).toEqual(["fd80::/64"]);
});

test("a stray CIDR gets a Warning, and the rest carry on", async () => {
  const { join, warnings } = await setUp({ clusterCIDR: "10.0.0.0/16" });
  expect([await join("stray", "192.0.2.0/24"), await join("a")]).toEqual([["192.0.2.0/24"], ["10.0.0.0/24"]]);
  expect(await warnings()).toEqual([
    expect.stringMatching(/^Warning stray CIDROutOfRange: Its 192.0.2.0\/24 is outside 10.0.0.0\/16/),
  ]);
});

test("a block set aside is given up if another node turns up with it", async () => {
  const { cluster, client, cidrsOf } = await setUp({ clusterCIDR: "10.0.0.0/16" });
  cluster.inject("500", { verbs: ["patch"], times: 3 });
  await client.create(Node, { metadata: { name: "a" } });
  await cluster.advance(1);
  await client.create(Node, { metadata: { name: "restored" }, spec: { podCIDR: "10.0.0.0/24" } });
  expect(await cidrsOf("a")).toEqual(["10.0.1.0/24"]);
});

test("a new leader reads nodes live, since its cache may lack the last leader's writes", async () => {
  const { cluster, client, join, operator, start, cidrsOf } = await setUp(
    { clusterCIDR: "10.0.0.0/16" },
    { leaderElection: true },
  );
  await start();
  operator.crash();
  await client.create(Node, { metadata: { name: "a" } });
  await cluster.advance(0);
  const stale = cluster.inject("stale-watch", { kind: Node, delay: "2m" });
  await client.create(Node, { metadata: { name: "unseen" }, spec: { podCIDR: "10.0.0.0/24" } });
  await cluster.advance("30s");
  expect([stale.hits > 0, (await client.get(Node, { name: "a" })).spec.podCIDRs]).toEqual([true, ["10.0.1.0/24"]]);
  stale.remove();
  expect([await cidrsOf("a"), await join("b")]).toEqual([["10.0.1.0/24"], ["10.0.2.0/24"]]);
});

test.for([
  ["--cluster-cidr=10.0.0/16", /^--cluster-cidr: got "10.0.0\/16", expected a range/],
  ["--cluster-cidr=10.0.0.0/33", /^--cluster-cidr: got/],
  ["--cluster-cidr=10.0.0.0/16,10.1.0.0/16", /^--cluster-cidr: two ranges must be one IPv4 and one IPv6/],
  ["--allocate-node-cidrs", /^--allocate-node-cidrs: it needs --cluster-cidr/],
  ["--cluster-cidr=10.0.0.0/25", /^--cluster-cidr: a node's mask of \/24 does not fit/],
  ["--cluster-cidr=10.0.0.0/16 --node-cidr-mask-size=8", /^--node-cidr-mask-size: .* from 16 to 32/],
  [
    "--cluster-cidr=10.0.0.0/16 --node-cidr-mask-size-ipv6=64",
    /^--node-cidr-mask-size-ipv6: .*no range of that family/,
  ],
  ["--cluster-cidr=10.0.0.0/16,fd00::/48 --node-cidr-mask-size=24", /^--node-cidr-mask-size: it is for one range/],
  [
    "--node-monitor-grace-period=4s",
    /^--node-monitor-grace-period: 4s must not be shorter than --node-monitor-period, 5s/,
  ],
  ["--deleting-pods-qps=1 --node-eviction-rate=2", /^--node-eviction-rate=2 and --deleting-pods-qps=1 are one setting/],
  ["--deleting-pods-qps=-1", /^--deleting-pods-qps: got "-1"/],
])("%s stops start-up, with the flag named", async ([flags, message]) => {
  await expect(loadSettings(runSettings, ["--controllers=nodeipam", ...flags.split(" ")])).rejects.toThrow(message);
});

test("the older flags set today's settings", async () => {
  const flags =
    "--controllers=nodelifecycle --deleting-pods-qps=0.50 --node-eviction-rate=0.5 --deleting-pods-burst=10 --pod-eviction-timeout=5m0s";
  expect(await loadSettings(runSettings, flags.split(" "))).toMatchObject({
    nodeLifecycle: { nodeEvictionRate: 0.5, nodeEvictionBurst: 10 },
    taintEviction: { podEvictionTimeout: 300_000 },
  });
});

test("a block is given only if nothing overlaps it, and refused only if every block is overlapped", () => {
  const cidr = fc
    .tuple(fc.nat(31), fc.integer({ min: 20, max: 26 }))
    .map(([third, prefix]) => `10.0.${third >> 1}.${(third & 1) * 128}/${prefix}`);
  const step = fc.record({ uid: fc.nat(9).map(String), brings: fc.option(cidr, { freq: 2 }), leaves: fc.boolean() });
  const overlap = (a, b) => contains(parseCidr(a), parseCidr(b)) || contains(parseCidr(b), parseCidr(a));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 50, size: "max" }), (steps) => {
      const allocator = new Allocator([new Blocks(parseCidr("10.0.0.0/21"), 24)], []);
      const held = new Map();
      for (const { uid, brings, leaves } of steps) {
        if (held.has(uid)) {
          if (leaves && held.delete(uid)) allocator.release(uid);
        } else if (brings) {
          allocator.record(uid, [brings]);
          held.set(uid, brings);
        } else {
          const free = Array.from({ length: 8 }, (_, at) => `10.0.${at}.0/24`).filter(
            (block) => ![...held.values()].some((it) => overlap(it, block)),
          );
          const given = allocator.assign(uid);
          if (given instanceof Blocks) expect(free).toEqual([]);
          else expect(free).toContain(held.set(uid, given[0]).get(uid));
        }
      }
    }),
  );
});

test.for(Array.from({ length: 20 }, (_, seed) => seed))(
  "under faults and crashes, no two nodes ever share a CIDR and no block is lost: seed %i",
  { tags: "long" },
  async (seed) => {
    const { cluster, client, start } = await setUp({ clusterCIDR: "10.0.0.0/20" }, { seed, leaderElection: true });
    await start();
    const random = seededRandom(seed);
    const faults = [
      "latency",
      "429",
      "500",
      "conflict",
      "lost-reply",
      "crash",
      "dropped-watch",
      "expired-watch",
      "stale-watch",
    ].map((name) => cluster.inject(name, { kind: Node, chance: 0.1, delay: "3s" }));
    const cidrs = async () => (await client.list(Node)).items.flatMap(({ spec }) => spec.podCIDRs ?? []);
    const present = new Set();
    const toggle = (name) =>
      present.delete(name)
        ? client.delete(Node, { name })
        : client.create(Node, { metadata: { name } }).then(() => present.add(name));
    for (let round = 0; round < 150; round++) {
      await toggle(`n${Math.floor(random() * 24)}`);
      await cluster.advance(Math.floor(random() * 3000));
      const given = await cidrs();
      expect(new Set(given).size).toBe(given.length);
    }
    for (const fault of faults) fault.remove();
    for (let at = 0; at < 24; at++) if (!present.has(`n${at}`)) await toggle(`n${at}`);
    await cluster.advance("5m");
    const given = await cidrs();
    expect([given.length, new Set(given).size]).toEqual([16, 16]);
  },
);

test("a podCIDR counts as taken in every spelling that the server accepts", async () => {
  const { join, warnings } = await setUp({ clusterCIDR: "10.244.0.0/16" });
  const spellings = ["010.244.000.0/24", "::ffff:10.244.1.0/120", "10.244.2.7/024", "0:0::00FFFF:af4:0300/120"];
  for (const [at, spelling] of spellings.entries()) await join(`old-${at}`, spelling);
  expect([await join("new"), await warnings()]).toEqual([["10.244.4.0/24"], []]);
});

test("leading zeros never change which block a podCIDR names", () => {
  const address = fc.oneof(fc.ipV4(), fc.ipV6());
  fc.assert(
    fc.property(address, fc.nat(32), fc.infiniteStream(fc.nat(3)), (address, prefix, zeros) => {
      const plain = `${address}/${prefix}`;
      const padded = plain.replace(/[\da-f]+/g, (digits) => "0".repeat(zeros.next().value) + digits);
      expect(formatCidr(parseStoredCidr(padded))).toBe(formatCidr(parseStoredCidr(plain)));
    }),
  );
});
