import type { Clock, Random } from "../time/clock.ts";
import type { Signal } from "../time/scope.ts";
import { sleep } from "../time/wait.ts";

const FIRST = 800;
const LONGEST = 30_000;
const RESET_AFTER = 120_000;

/** The pause between a watch's attempts. Jitter keeps clients from returning together after an outage. */
export class Backoff {
  readonly #clock: Clock;
  readonly #random: Random;
  #step = FIRST;
  #lastAt = -Infinity;

  constructor(clock: Clock, random: Random) {
    this.#clock = clock;
    this.#random = random;
  }

  wait(signal: Signal | undefined): Promise<void> {
    const now = this.#clock.elapsed();
    this.#step = now - this.#lastAt >= RESET_AFTER ? FIRST : Math.min(this.#step * 2, LONGEST);
    this.#lastAt = now;
    return sleep(this.#clock, this.#step * (1 + this.#random()), signal);
  }
}
