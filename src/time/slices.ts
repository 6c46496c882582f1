import { setImmediate as nextTurn } from "node:timers/promises";

/** Short enough that a Lease renewal or a probe hardly waits, and long enough that yielding costs under 1%. */
const SLICE_LENGTH = 10;

/** All callers in the process share one slice, since they share one event loop. */
let slice: { start: number; ended: Promise<void> } | undefined;

/** Gives a promise of the event loop's next turn if this turn has lasted a whole slice, and otherwise nothing. */
export function yieldIfBusy(): Promise<void> | undefined {
  slice ??= {
    start: performance.now(),
    ended: nextTurn().then(() => {
      slice = undefined;
    }),
  };
  return performance.now() - slice.start > SLICE_LENGTH ? slice.ended : undefined;
}
