import { setTimeout as waitForReal } from "node:timers/promises";
import type { Clock } from "../time/clock.ts";
import { VirtualClock } from "../time/virtual-clock.ts";
import { sleep } from "../time/wait.ts";
import type { Operator } from "./operator.ts";

/** How long, in real milliseconds, virtual time stands still for a reconcile that waits on something outside the cluster. */
export const OUTSIDE_PATIENCE = 2000;
/** Virtual time moves at most this far at once, so that a check of the time itself does not wait for a distant timer. */
const LONGEST_STEP = 5000;
/** On a real clock, a condition is checked this often. */
const POLL_PERIOD = 20;

interface TimeDriverOptions {
  /** The operators whose reconciles may wait for something outside the cluster, such as a file or a mock. */
  operators(): readonly Operator[];
  /**
   * While there are no such operators, virtual time moves this many milliseconds between checks, which is faster.
   * Timers still fire in order. Default: a check after each timer.
   */
  checkPeriod?: number;
}

/** Makes time pass, for tests and rehearsals alike. It moves a virtual clock, and waits for a real one. */
export class TimeDriver {
  readonly #clock: Clock;
  readonly #options: TimeDriverOptions;
  /** When each wait for something outside the cluster was first seen, in real time. */
  readonly #waitingSince = new WeakMap<object, number>();

  constructor(clock: Clock, options: TimeDriverOptions) {
    this.#clock = clock;
    this.#options = options;
  }

  /** Lets time pass until `isDone`, or for `timeout` milliseconds. Returns false if the time ran out. */
  async runUntil(isDone: () => boolean | Promise<boolean>, timeout = Infinity): Promise<boolean> {
    const deadline = this.#clock.elapsed() + timeout;
    // The first step takes no time, and lets the work that is already due run before the first check.
    await this.#step(0);
    while (!(await isDone())) {
      if (this.#clock.elapsed() >= deadline) return false;
      await this.#step(deadline - this.#clock.elapsed());
    }
    return true;
  }

  /** Lets time pass until the promise settles, however long that takes. */
  async waitFor<T>(work: Promise<T>): Promise<T> {
    await this.runUntil(hasSettled(work));
    return work;
  }

  async #step(limit: number): Promise<void> {
    const clock = this.#clock;
    if (!(clock instanceof VirtualClock)) return sleep(clock, Math.min(limit, POLL_PERIOD));
    const { operators, checkPeriod } = this.#options;
    const untilCheck = checkPeriod !== undefined && operators().length === 0 ? checkPeriod : clock.untilNextTimer;
    await clock.advance(Math.min(limit, untilCheck ?? limit, LONGEST_STEP));
    while (this.#isWaitingOutside()) {
      await waitForReal(1);
      await clock.advance(0);
    }
  }

  /** Virtual time must not race ahead of a reconcile that reads a file or calls a mock. */
  #isWaitingOutside(): boolean {
    const waits = this.#options.operators().flatMap((operator) => operator.outsideWaits());
    const now = performance.now();
    for (const wait of waits) if (!this.#waitingSince.has(wait)) this.#waitingSince.set(wait, now);
    return waits.some((wait) => now - (this.#waitingSince.get(wait) ?? now) < OUTSIDE_PATIENCE);
  }
}

/** Returns a check of whether the promise has settled yet. */
export function hasSettled(work: Promise<unknown>): () => boolean {
  let isSettled = false;
  void Promise.allSettled([work]).then(() => {
    isSettled = true;
  });
  return () => isSettled;
}
