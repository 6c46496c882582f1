export interface Timer {
  cancel(): void;
}

/** The only source of time. All values are milliseconds. */
export interface Clock {
  /** Time since the Unix epoch. It can jump, so use it only with timestamps. */
  now(): number;
  /** Time since an arbitrary start. It never jumps, so use it to measure. */
  elapsed(): number;
  after(delay: number, action: () => void): Timer;
}

/** Gives a number in [0, 1). */
export type Random = () => number;

// Node fires any longer timeout at once.
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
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
