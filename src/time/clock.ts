import { yieldIfBusy } from "./slices.ts";

export interface Timer {
  cancel(): void;
}

/** The only source of time. All values are milliseconds. */
export interface Clock {
  /** Time since the Unix epoch: the API server's, on a manager's clock. It can jump, so use it only with timestamps. */
  now(): number;
  /** Time since an arbitrary start. It never jumps, so use it to measure. */
  elapsed(): number;
  after(delay: number, action: () => void): Timer;
  /**
   * Gives a promise to wait for if the event loop has been held for 10 ms, so that long work can go in slices.
   * A virtual clock lacks it, since work takes none of its time.
   */
  yieldIfBusy?(): Promise<void> | undefined;
}

/** Gives a number in [0, 1). */
export type Random = () => number;

// Node fires any longer timeout at once.
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  yieldIfBusy,
  after(delay, action) {
    const arm = (left: number): NodeJS.Timeout =>
      left > LONGEST_TIMEOUT
        ? setTimeout(() => {
            timeout = arm(left - LONGEST_TIMEOUT);
          }, LONGEST_TIMEOUT)
        : setTimeout(action, Math.max(0, Math.ceil(left)));
    let timeout = arm(delay);
    return { cancel: () => clearTimeout(timeout) };
  },
};
