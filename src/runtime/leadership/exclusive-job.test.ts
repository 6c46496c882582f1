import fc from "fast-check";
import { expect, test } from "vitest";
import { metric, recordingLog, sandbox } from "../../../test/support/helpers.ts";
import { ConfigMap, Lease, matchesSelector, parseSelector } from "../../index.ts";
import { mayOverlap } from "./shard-overlap.ts";

/** Managers whose one controller notes who ran it, once a second. */
async function setUp(seed) {
  const cluster = await sandbox({ seed });
  await cluster.client.create(ConfigMap, { metadata: { name: "work" } });
  const runs = [];
  const start = (lease, options = {}, job = "sweeper", parts = undefined) =>
    cluster.run(
      (manager) =>
        manager.controller(ConfigMap, { job: manager.exclusiveJob(job, { parts }) }).reconcile(() => {
          runs.push({ lease, at: cluster.clock.elapsed() });
          return { requeueAfter: "1s" };
        }),
      { leaderElection: { name: lease }, enforceRights: true, ...options },
    );
  async function workersDuring(duration) {
    runs.length = 0;
    await cluster.advance(duration);
    return [...new Set(runs.map(({ lease }) => lease))].sort();
  }
  return { cluster, start, runs, workersDuring };
}

test("a second manager with the same job stands down, says so everywhere, and starts when the first has stopped", async () => {
  const { cluster, start, workersDuring } = await setUp();
  const log = recordingLog();
  const first = await start("first");
  await cluster.advance("1s");
  const { manager } = await start("second", { log, statusAddress: "127.0.0.1:0" });
  expect(await workersDuring("10m")).toEqual(["first"]);
  const problem =
    "sweeper stands down, because the manager with the Lease default/first does this job, and its objects may overlap ours";
  expect([manager.problems(), first.manager.problems()]).toEqual([[problem], []]);
  expect(log.lines.filter(({ level }) => level === "warn").map(({ message }) => message)).toEqual([problem]);
  expect([manager.status().controllers[0].heldBy, await metric(manager, "trimtab_standing_down")]).toEqual([
    "rival",
    1,
  ]);
  const probe = async (path) => (await fetch(`${manager.statusUrl}${path}`)).status;
  expect([await probe("/readyz"), await probe("/readyz?exclude=rivals")]).toEqual([503, 200]);
  await first.stop();
  expect([await workersDuring("17s"), manager.problems()]).toEqual([["second"], []]);
});

test("a job stays with its manager while a standby takes over", async () => {
  const { cluster, start, workersDuring } = await setUp();
  const [leader, standby] = [await start("first"), await start("first")];
  await cluster.advance("1s");
  await start("second");
  await cluster.advance("1m");
  leader.crash({ restartAfter: "1m" });
  expect(await workersDuring("2m")).toEqual(["first"]);
  await standby.stop();
  expect(await workersDuring("2m")).toEqual(["first"]);
});

test.for([
  ["another job", {}, "mopper"],
  ["a dry run", { dryRun: true }],
  ["a shard with other namespaces", { shard: { name: "s", namespaces: ["default"] } }],
])("%s works beside the first manager", async ([, options, job]) => {
  const { cluster, start, workersDuring } = await setUp();
  const first = await start("first", options.shard && { shard: { name: "r", excludeNamespaces: ["default"] } });
  await cluster.advance("1s");
  const second = await start("second", options, job);
  expect(await workersDuring("1m")).toContain("second");
  expect([first.manager.problems(), second.manager.problems()]).toEqual([[], []]);
});

test("managers share a job if they have no part in common, and one that stands down keeps no part from others", async () => {
  const { cluster, start, workersDuring } = await setUp();
  for (const parts of ["a", "ab", "b"]) await start(parts, {}, "sweeper", [...parts]).then(() => cluster.advance("1s"));
  expect(await workersDuring("1m")).toEqual(["a", "b"]);
});

test("a write that was about to leave when the job stood down is not sent", async () => {
  const cluster = await sandbox();
  await cluster.client.create(ConfigMap, { metadata: { name: "work" } });
  let job;
  await cluster.run((manager) => {
    job = manager.exclusiveJob("sweeper");
    manager.controller(ConfigMap, { job }).reconcile(async (object, { client, sleep }) => {
      await sleep("1s");
      await client.delete(ConfigMap, object);
    });
  });
  job.standDown("of a test");
  await cluster.advance("1m");
  expect((await cluster.client.list(ConfigMap)).items).toHaveLength(1);
  job.resume();
  await cluster.settle();
  expect((await cluster.client.list(ConfigMap)).items).toEqual([]);
});

test("a claim outside kube-system, or one that no manager wrote, stops nothing", async () => {
  const { cluster, start, workersDuring } = await setUp();
  const spec = { holderIdentity: "x", leaseDurationSeconds: 1e9, renewTime: "2030-01-01T00:00:00.000000Z" };
  for (const [at, [namespace, claim]] of [
    ["default", '{"jobs":["sweeper"]}'],
    ["kube-system", "null"],
    ["kube-system", '{"jobs":["sweeper"],"selector":"(("}'],
  ].entries()) {
    const marks = { labels: { "trimtab.dev/claim": "true" }, annotations: { "trimtab.dev/jobs": claim } };
    await cluster.client.create(Lease, { metadata: { name: `odd-${at}`, namespace, ...marks }, spec });
  }
  await start("first");
  expect(await workersDuring("5s")).toEqual(["first"]);
});

test.for([1, 2, 3, 4, 5, 6])("under faults, managers that start together never work at once: seed %i", async (seed) => {
  const { cluster, start, runs } = await setUp(seed);
  cluster.inject("latency", { kind: Lease, chance: 0.5, delay: 700 });
  const operators = [];
  for (const name of "abc") operators.push(await start(name));
  const faults = ["500", "lost-reply"].map((name) => cluster.inject(name, { kind: Lease, chance: 0.2 }));
  for (let round = 0; round < 6; round++) {
    await cluster.advance("50s");
    operators["abc".indexOf(runs.at(-1).lease)].crash({ restartAfter: "40s" });
  }
  for (const fault of faults) fault.remove();
  const handOvers = runs.flatMap((run, at) =>
    at > 0 && run.lease !== runs[at - 1].lease ? run.at - runs[at - 1].at : [],
  );
  expect(handOvers.length).toBeGreaterThan(0);
  expect(Math.min(...handOvers)).toBeGreaterThan(4000);
});

test("two shards may overlap exactly when some object could be in both", () => {
  const some = fc.uniqueArray(fc.constantFrom("a", "b"), { minLength: 1 });
  const term = fc
    .tuple(fc.constantFrom("x", "y"), some, fc.nat(3))
    .map(([key, values, form]) => [`${key} in (${values})`, `${key} notin (${values})`, key, `!${key}`][form]);
  const selector = fc.array(term, { maxLength: 2 }).map((terms) => terms.join() || undefined);
  const coverage = fc.oneof(
    fc.record({ selector }),
    fc.record({ selector, namespaces: some }),
    fc.record({ selector, excludeNamespaces: some }),
  );
  const choices = ["a", "b", "other", undefined];
  const objects = ["a", "b", "other"].flatMap((namespace) =>
    choices.flatMap((x) => choices.map((y) => ({ namespace, labels: { ...(x && { x }), ...(y && { y }) } }))),
  );
  const covers = ({ namespaces, excludeNamespaces, selector = "" }, { namespace, labels }) =>
    (!namespaces || namespaces.includes(namespace)) &&
    !excludeNamespaces?.includes(namespace) &&
    matchesSelector(parseSelector(selector), labels);
  fc.assert(
    fc.property(coverage, coverage, (a, b) => {
      expect(mayOverlap(a, b)).toBe(objects.some((object) => covers(a, object) && covers(b, object)));
    }),
    { numRuns: 1000 },
  );
});
