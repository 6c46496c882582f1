import type { StatefulRollout } from "./resource.ts";

/**
 * How long each rollout has wanted a scale-down whose pods run nothing.
 * This is kept only in memory, since a restart just makes the wait for those pods longer.
 */
export class ScaleDownTimers {
  /** By the rollout's UID. `since` is on the clock's `elapsed`. */
  readonly #timers = new Map<string, { from: number; to: number; since: number }>();

  /** Gives the milliseconds for which this very scale-down has been wanted. Other sizes start the timer again. */
  waited({ metadata }: StatefulRollout, from: number, to: number, now: number): number {
    const timer = this.#timers.get(metadata.uid);
    if (timer?.from === from && timer.to === to) return now - timer.since;
    this.#timers.set(metadata.uid, { from, to, since: now });
    return 0;
  }

  clear({ metadata }: StatefulRollout): void {
    this.#timers.delete(metadata.uid);
  }
}
