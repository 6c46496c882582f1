import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { WorkQueue } from "../queue/work-queue.ts";
import { yieldIfBusy } from "./slices.ts";

/** Work that moves the process's clock, and a count of the most of it that one turn of the event loop has held. */
function meter() {
  const state = { now: 0, turnBegan: 0, longest: 0, isOn: true };
  const spy = vi.spyOn(performance, "now").mockImplementation(() => state.now);
  onTestFinished(() => {
    state.isOn = false;
    spy.mockRestore();
  });
  const tick = () => {
    state.turnBegan = state.now;
    if (state.isOn) setImmediate(tick);
  };
  tick();
  const work = (milliseconds) => {
    state.now += milliseconds;
    state.longest = Math.max(state.longest, state.now - state.turnBegan);
  };
  return { state, work };
}

test("many long loops together hold the event loop for about one slice at a time, and all finish", async () => {
  const { state, work } = meter();
  const loop = async () => {
    for (let step = 0; step < 50; step++) {
      const laterTurn = yieldIfBusy();
      if (laterTurn) await laterTurn;
      work(2);
    }
  };
  await Promise.all(Array.from({ length: 100 }, loop));
  expect(state.now).toBe(10_000);
  expect(state.longest).toBeLessThan(40);
});

test("a queue whose work waits for nothing still lets the event loop turn", async () => {
  const { state, work } = meter();
  const queue = new WorkQueue({ name: "test" }, () => work(2));
  for (let key = 0; key < 1000; key++) queue.add(`${key}`);
  queue.start();
  while (state.now < 2000) await nextTurn();
  expect(state.longest).toBeLessThan(40);
});
