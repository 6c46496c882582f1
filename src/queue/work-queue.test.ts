import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { gate } from "../../test/support/helpers.ts";
import { VirtualClock } from "../time/virtual-clock.ts";
import { sleep } from "../time/wait.ts";
import { bucket, exponential, fastSlow, maxOf, maxWait } from "./limiters.ts";
import { FAIR_TURN } from "./ready-line.ts";
import { TerminalError } from "./retry.ts";
import { WorkQueue } from "./work-queue.ts";

function setUp(options = {}, work = () => {}) {
  const clock = new VirtualClock();
  const keys = [];
  const times = [];
  const queue = new WorkQueue({ name: "test", clock, ...options }, (key) => {
    keys.push(key);
    times.push(clock.elapsed());
    return work(key, clock);
  });
  queue.start();
  return { queue, clock, keys, times };
}

const fail = () => Promise.reject(new Error("no"));

test("adds merge while a key waits, and any number during its run cause one more, at the back", async () => {
  const finish = gate();
  const { queue, clock, keys } = setUp({}, () => finish);
  for (const key of ["a", "b", "a"]) queue.add(key);
  expect(queue.depth).toBe(2);
  await clock.advance();
  queue.add("a");
  queue.add("a");
  expect(queue.depth).toBe(1);
  finish.open();
  await clock.advance();
  expect(keys).toEqual(["a", "b", "a"]);
});

test("a run that waits without its worker lets other keys run, and its own key does not run twice at once", async () => {
  const reply = gate();
  const { queue, clock, keys } = setUp({ workers: 1 }, (key) =>
    key === "slow" ? queue.withoutWorker(key, reply).then(() => sleep(clock, 1000)) : undefined,
  );
  for (const key of ["slow", "b"]) queue.add(key);
  await clock.advance();
  queue.add("slow");
  await clock.advance();
  expect(keys).toEqual(["slow", "b"]);
  reply.open();
  await clock.advance();
  queue.add("c");
  await clock.advance(999);
  expect(keys).toEqual(["slow", "b"]);
  await clock.advance(1001);
  expect(keys.toSorted()).toEqual(["b", "c", "slow", "slow"]);
});

test("higher priorities go first, and a key that rises joins the back of its new level", async () => {
  const { queue, clock, keys } = setUp();
  for (const key of ["a", "b", "c"]) queue.add(key, { priority: -100 });
  queue.add("d");
  queue.add("c");
  await clock.advance();
  expect(keys).toEqual(["d", "c", "a", "b"]);
});

test("a low priority cannot starve", async () => {
  const { queue, clock, keys } = setUp(
    {},
    (key) => keys.length < 100 && queue.add(key === "low" ? "x" : `${key}+`, { priority: 1 }),
  );
  queue.add("low");
  queue.add("high", { priority: 1 });
  await clock.advance();
  expect(keys.indexOf("low")).toBe(FAIR_TURN - 1);
});

test("the earliest time asked for wins, and a plain add replaces a delay", async () => {
  const { queue, clock, keys, times } = setUp();
  for (const after of ["5s", "2s", "9s"]) queue.add("a", { after });
  queue.add("b", { after: "1s" });
  queue.add("b");
  await clock.advance("1m");
  expect([keys, times]).toEqual([
    ["b", "a"],
    [0, 2000],
  ]);
});

test("a held key takes no worker, and runs when released", async () => {
  const { queue, clock, keys } = setUp();
  const release = gate();
  queue.hold("a", release);
  for (const key of ["a", "b"]) queue.add(key);
  await clock.advance("1m");
  release.open();
  await clock.advance();
  expect(keys).toEqual(["b", "a"]);
});

describe("groups", () => {
  const groupOf = (key) => key[0];
  const addMany = (queue, group, count, options) => {
    for (let at = 0; at < count; at++) queue.add(`${group}${at}`, options);
  };

  test("take turns, however many keys each has", async () => {
    const { queue, clock, keys } = setUp({ groupOf });
    addMany(queue, "a", 4);
    addMany(queue, "b", 2);
    addMany(queue, "c", 1);
    await clock.advance();
    expect(keys).toEqual(["a0", "b0", "c0", "a1", "b1", "a2", "a3"]);
  });

  test("one whose work is slow, and of a higher priority, cannot keep every worker", async () => {
    const { queue, clock, keys } = setUp({ groupOf, workers: 4 }, (key, clock) =>
      sleep(clock, key[0] === "a" ? 30_000 : 10),
    );
    addMany(queue, "a", 100);
    addMany(queue, "b", 100, { priority: -100 });
    await clock.advance("1s");
    expect(keys.filter((key) => key[0] === "b")).toHaveLength(100);
  });

  test("one that has booked the retry rate far ahead leaves another its share", async () => {
    const { queue, clock, keys, times } = setUp({ groupOf }, fail);
    addMany(queue, "a", 10_000);
    await clock.advance();
    queue.add("b");
    await clock.advance("1s");
    expect(times.filter((_, at) => keys[at] === "b")).toEqual([0, 200, 400, 600, 800, 1000]);
  });
});

describe("retries", () => {
  test("one key waits 5, 10, 20 ms and so on, up to 1000 s", async () => {
    const { queue, clock, times } = setUp({}, fail);
    queue.add("a");
    await clock.advance("1h");
    const waits = times.slice(1).map((time, at) => time - times[at]);
    expect([...waits.slice(0, 3), waits[17], waits[18]]).toEqual([5, 10, 20, 655_360, 1_000_000]);
  });

  test("of 1,000 keys that fail together, the 100th waits 5 ms, the 101st 0.1 s and the last 90 s", async () => {
    const { queue, clock, times } = setUp({}, () => (times.length <= 1000 ? fail() : undefined));
    for (let key = 0; key < 1000; key++) queue.add(String(key));
    await clock.advance("2m");
    expect([times[1099], times[1100], times[1999]]).toEqual([5, 100, 90_000]);
  });

  test("a success resets the backoff, and may ask for a requeue", async () => {
    const steps = [fail, fail, () => ({ requeueAfter: "1s" }), fail, () => {}];
    const { queue, clock, times } = setUp({}, () => steps.shift()());
    queue.add("a");
    await clock.advance("1m");
    expect(times).toEqual([0, 5, 15, 1015, 1020]);
  });

  test.for([
    ["attempts", { attempts: 3 }, fail, [0, 5, 15]],
    ["a terminal error", {}, () => Promise.reject(new TerminalError("never")), [0]],
    ["a limiter", { attempts: 4, limiter: fastSlow("1s", "10s", 2) }, fail, [0, 1000, 2000, 12_000]],
    [
      "a policy",
      { retryPolicy: ({ failingFor }) => (failingFor >= 4000 ? "give-up" : { after: "2s" }) },
      fail,
      [0, 2000, 4000],
    ],
  ])("are decided by %s", async ([, options, work, expected]) => {
    const { queue, clock, times } = setUp(options, work);
    queue.add("a");
    await clock.advance("1h");
    expect(times).toEqual(expected);
  });

  test("a policy that throws does not lose the key", async () => {
    const { queue, clock, times } = setUp({ retryPolicy: () => JSON.parse("{") }, fail);
    queue.add("a");
    await clock.advance(20);
    expect(times).toEqual([0, 5, 15]);
  });

  test("limiters combine: every part is charged, and a cap holds", () => {
    const limiter = maxWait(maxOf(exponential("1s", "1m"), bucket(new VirtualClock(), 0.1, 1)), "15s");
    expect([limiter(2, "a"), limiter(1, "b"), limiter(1, "c")]).toEqual([2000, 10_000, 15_000]);
  });
});

test("workers and the rate change while it runs, and a bad value changes nothing", async () => {
  const { queue, clock, times } = setUp({ rate: 1, burst: 1 }, (_, clock) => sleep(clock, 100));
  for (let key = 0; key < 8; key++) queue.add(String(key));
  await clock.advance(1500);
  queue.configure({ rate: 0 });
  await clock.advance(150);
  expect(() => queue.configure({ workers: 0, rate: 5 })).toThrow(
    "test: workers: got 0, expected a whole number from 1 to 10000",
  );
  queue.configure({ workers: 5 });
  await clock.advance("1s");
  expect(times).toEqual([0, 1000, 1500, 1600, 1650, 1650, 1650, 1650]);
});

test("stopping waits for runs under way, starts no more, and leaves no timer", async () => {
  const { queue, clock, keys } = setUp({}, (_, clock) => sleep(clock, 100).then(fail));
  for (const [key, after] of [
    ["a", 0],
    ["b", 0],
    ["c", "1m"],
  ])
    queue.add(key, { after });
  await clock.advance();
  const stoppedAt = queue.stop().then(() => clock.elapsed());
  queue.add("d");
  await clock.advance("1s");
  expect([await stoppedAt, keys, clock.pendingTimers]).toEqual([100, ["a"], 0]);
});

test("whatever happens, no key runs twice at once, no add is lost, and workers and rate are never exceeded", async () => {
  const add = fc.record({
    key: fc.constantFrom("a1", "a2", "a3", "b1", "b2", "c1"),
    priority: fc.integer({ min: -1, max: 1 }),
    after: fc.nat(30),
    pause: fc.nat(20),
  });
  const run = fc.record({ takes: fc.nat(40), fails: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(
      fc.array(add, { maxLength: 30 }),
      fc.array(run),
      fc.integer({ min: 1, max: 4 }),
      async (adds, runs, workers) => {
        const [running, owed, violations] = [new Set(), new Set(), []];
        const { queue, clock, times } = setUp(
          { workers, rate: 50, burst: 2, groupOf: (key) => key[0] },
          async (key, clock) => {
            if (running.has(key) || running.add(key).size > workers) violations.push(key);
            owed.delete(key);
            const { takes = 0, fails = false } = runs[times.length] ?? {};
            await sleep(clock, takes);
            running.delete(key);
            if (fails) throw owed.add(key);
          },
        );
        for (const { key, pause, ...options } of adds) {
          owed.add(key);
          queue.add(key, options);
          await clock.advance(pause);
        }
        await clock.advance("1h");
        expect([violations, [...owed], [...queue.unfinished()]]).toEqual([[], [], []]);
        expect(
          times.every((time, at) =>
            times.slice(0, at).every((earlier, before) => at - before < 2 + (time - earlier) / 20 + 1e-6),
          ),
        ).toBe(true);
      },
    ),
  );
});
