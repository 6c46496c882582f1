import { setImmediate as nextTurn } from "node:timers/promises";

/** Short enough that a Lease renewal or a probe hardly waits, and long enough that yielding costs little. */
const SLICE_LENGTH = 10;

/** When this turn of the event loop was first asked about. All callers share it, as they share the loop. */
let sliceStart: number | undefined;
/** Callers that have yielded resume in order, one in each turn, so that together they cannot hold the loop either. */
let lastInLine: Promise<void> = Promise.resolve();

/** Gives a promise of a later turn of the event loop if this turn has lasted a whole slice, and otherwise nothing. */
export function yieldIfBusy(): Promise<void> | undefined {
  if (sliceStart === undefined) {
    sliceStart = performance.now();
    setImmediate(() => {
      sliceStart = undefined;
    });
  }
  if (performance.now() - sliceStart <= SLICE_LENGTH) return undefined;
  lastInLine = lastInLine.then(() => nextTurn());
  return lastInLine;
}
