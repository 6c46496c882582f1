import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startNode, trimtab } from "./support/cli.ts";
import { folderWith } from "./support/helpers.ts";

const rehearse = (...args) => trimtab(["rehearse", ...args]).ended;
const FILES = {
  "s.yaml":
    "duration: 3m\ncluster: { nodes: 3, workloads: [{ name: web, replicas: 6 }] }\nevents: [fail: { zone: b }]\nexpect: { trafficStopped: { max: 30s } }\n",
  "quick.yaml":
    "controllers: [podgc]\nclient: { kubeconfig: /absent }\nnodeLifecycle: { nodeMonitorGracePeriod: 20s }\n",
  "slow.yaml": "nodeLifecycle: { nodeMonitorGracePeriod: 1m }\n",
  "bad.yaml": "\nnodeLifecycle: { nodeMonitorGracePeriod: soon }\n",
};

test("configs are compared side by side, any miss fails the command, and a flag wins over them", {
  tags: "long",
}, async () => {
  const path = folderWith(FILES);
  const both = [path("s.yaml"), "--config", path("quick.yaml"), "--config", path("slow.yaml")];
  const { code, stdout, stderr } = await rehearse(...both, "--report", path("r.html"));
  expect([code, stderr]).toEqual([1, expect.stringContaining("Run 2 of 2")]);
  expect(stdout).toMatch(/pods +11\.5s +51\.5s MISSED +at most 30s.*met by: \S+quick\.yaml\.\n$/s);
  expect(readFileSync(path("r.html"), "utf8")).toContain("slow.yaml");
  expect((await rehearse(...both, "--node-monitor-grace-period=25s")).code).toBe(0);
});

test("a sweep names the values that do, and fails only if none does", { tags: "long" }, async () => {
  const file = folderWith(FILES)("s.yaml");
  expect(await rehearse(file, "--sweep", "nodeLifecycle.nodeMonitorGracePeriod=20s,30s,50s")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/met by: \S+=20s; \S+=30s\.\n$/),
  });
  expect((await rehearse(file, "--sweep=node-monitor-grace-period=50s,1m")).code).toBe(1);
});

test("two processes give the same JSON", { tags: "long" }, async () => {
  const [first, second] = await Promise.all([1, 2].map(() => rehearse("drain", "-o", "json", "--seed=5")));
  expect([JSON.parse(first.stdout).seed, second.stdout]).toEqual([5, first.stdout]);
});

test.each([
  ["zone-outge", "Did you mean zone-outage?"],
  ["drain --kubeconfig=x", "--kubeconfig: unknown flag"],
  ["drain --config bad.yaml", "bad.yaml:2: nodeLifecycle.nodeMonitorGracePeriod"],
  ["drain --sweep nodeEvictionRat=1,2", "Did you mean nodeEvictionRate?"],
  ["drain --sweep workers=1,2", "could be any of"],
  ["drain --sweep node-eviction-rate=1,fast", 'got "fast"'],
  ["drain --sweep node-monitor-period=1s,2m", "run node-monitor-period=2m"],
  ["drain --report slow.yaml", "must end in .html"],
])("rehearse %s is refused before any run", async (command, words) => {
  const path = folderWith(FILES);
  const args = command.split(" ").map((it) => (it in FILES ? path(it) : it));
  const { code, stdout, stderr } = await rehearse(args[0], "--report", path("r.html"), ...args.slice(1));
  expect([code, stdout, stderr, existsSync(path("r.html"))]).toEqual([2, "", expect.stringContaining(words), false]);
  expect(stderr).not.toContain("Run 1");
});

test("a cluster that would not fit in memory is refused, with the way to give it more", async () => {
  const file = folderWith({ s: "cluster: { nodes: 1000, workloads: [{ name: a, replicas: 100000 }] }" })("s");
  const { code, stderr } = await trimtab(["rehearse", file], { NODE_OPTIONS: "--max-old-space-size=256" }).ended;
  expect([code, stderr]).toEqual([2, expect.stringContaining("--max-old-space-size=")]);
});

test("the schema describes each event's keys", async () => {
  const { events } = JSON.parse((await rehearse("--schema")).stdout).properties;
  expect(Object.keys(events.items.properties.flap.properties)).toEqual(
    expect.arrayContaining(["zone", "down", "times"]),
  );
});

test("the library example shows its own controller shortening an outage", { tags: "long" }, async () => {
  const { code, stdout } = await startNode(["--import=tsx", "examples/rehearsal.ts"]).ended;
  const [without, withIt] = stdout.match(/\d+(?= s)/g).map(Number);
  expect([code, withIt < without - 100]).toEqual([0, true]);
});
