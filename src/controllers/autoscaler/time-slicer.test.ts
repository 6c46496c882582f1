import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { TimeSlicer } from "./time-slicer.ts";

/** A clock whose slice is used up by three steps, and the steps that each turn of the event loop took. */
function setUp() {
  const taken = [[]];
  let ended;
  const yieldIfBusy = () => {
    if (taken.at(-1).length < 3) return undefined;
    ended ??= nextTurn().then(() => {
      ended = undefined;
      taken.push([]);
    });
    return ended;
  };
  return { taken, slicer: new TimeSlicer({ yieldIfBusy }), step: (item) => void taken.at(-1).push(item) };
}

test("however many loops wait, a turn of the event loop takes one slice of steps", async () => {
  const { taken, slicer, step } = setUp();
  await Promise.all(Array.from({ length: 30 }, (_, at) => slicer.loopFor(`n${at % 4}`)([1, 2, 3, 4], step)));
  expect(taken.flat()).toHaveLength(120);
  expect(Math.max(...taken.map(({ length }) => length))).toBe(3);
});

test("a namespace does not wait for all of another's loops", async () => {
  const { taken, slicer, step } = setUp();
  const heavy = Array.from({ length: 30 }, () => slicer.loopFor("heavy")(Array(10).fill("heavy"), step));
  await Promise.all([...heavy, slicer.run("light", () => step("light"))]);
  expect(taken.findIndex((steps) => steps.includes("light"))).toBe(2);
});

test("a loop ends with the reason of a signal that aborts", async () => {
  const stop = new AbortController();
  const loop = setUp().slicer.loopFor("a", stop.signal);
  await expect(loop([1, 2], (item) => stop.abort(new Error(`after ${item}`)))).rejects.toThrow("after 1");
});
