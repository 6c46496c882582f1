import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { systemClock } from "./clock.ts";
import { formatDuration, parseDuration } from "./duration.ts";
import { seededRandom } from "./random.ts";
import { Scope } from "./scope.ts";
import { formatMicroTime, formatTime } from "./timestamps.ts";
import { VirtualClock } from "./virtual-clock.ts";
import { sleep } from "./wait.ts";

test.for([
  ["0", 0],
  ["1h30m", 5_400_000],
  ["1.5s", 1500],
  [".5m", 30_000],
  ["-2s", -2000],
  ["1000us", 1],
  ["7d", 604_800_000],
])("%s is %i ms", ([text, milliseconds]) => expect(parseDuration(text)).toBe(milliseconds));

test.for(["", "30", "1M", "1 h", "h", "1h30", "1.2.3s", "--1s"])("%j is not a duration", (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test("a duration reads back as it was written", () => {
  fc.assert(fc.property(fc.integer(), (ms) => Math.round(parseDuration(formatDuration(ms))) === ms));
});

test("times agree with Date, in whole seconds or with six fractional digits", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: -1e13, max: 1e14 }),
      (ms) => formatTime(ms) === new Date(ms).toISOString().replace(/\.\d+/, ""),
    ),
  );
  expect(formatMicroTime(1)).toBe("1970-01-01T00:00:00.001000Z");
});

test("the system clock waits out a delay too long for one timeout", () => {
  vi.useFakeTimers();
  const action = vi.fn();
  systemClock.after(2 ** 31 + 1000, action);
  vi.advanceTimersByTime(2 ** 31);
  expect(action).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1000);
  expect(action).toHaveBeenCalledOnce();
  vi.useRealTimers();
});

test("virtual timers fire in order, those that they set included", async () => {
  const clock = new VirtualClock();
  const fired = [];
  clock.after(30, () => fired.push("late"));
  clock.after(20, () => fired.push("cancelled")).cancel();
  sleep(clock, 10)
    .then(() => sleep(clock, 10))
    .then(() => fired.push(clock.elapsed()));
  await clock.advance("1s");
  expect(fired).toEqual([20, "late"]);
});

test("an abort reaches children and real signals, and frees timers", async () => {
  const clock = new VirtualClock();
  const parent = new AbortController();
  const scope = new Scope(parent.signal).expireAfter(clock, 1000, () => new Error("late"));
  const [sleeping, signal] = [sleep(clock, 500, scope), scope.toAbortSignal()];
  parent.abort("why");
  await expect(sleeping).rejects.toBe("why");
  expect([signal.reason, clock.pendingTimers]).toEqual(["why", 0]);
});

test("a seed decides every number", () => {
  const draw = (seed) => Array.from({ length: 2000 }, seededRandom(seed));
  expect(draw(1)).toEqual(draw(1));
  expect(new Set([...draw(1), ...draw(2)]).size).toBe(4000);
});

test.for([
  [9e12, "287168-08-24T16:00:00Z"],
  [253_402_300_800, "10000-01-01T00:00:00Z"],
  [-62_167_219_201, "-0001-12-31T23:59:59Z"],
])("a time past Date's or RFC 3339's range is written as the API server writes it: %i s", ([seconds, text]) => {
  expect(formatTime(seconds * 1000)).toBe(text);
});

test("any 64-bit count of seconds can be written", () => {
  const seconds = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
  fc.assert(fc.property(seconds, (it) => /^-?\d{4,}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(formatTime(Number(it) * 1000))));
});
