import type { Clock } from "../time/clock.ts";
import { TokenBucket } from "./token-bucket.ts";

/**
 * The retries that a queue may start each second. When one group has booked them far ahead, each other group
 * still gets an equal share of the rate, so the total can briefly reach twice the rate.
 */
export class RetryBudget {
  readonly #clock: Clock;
  readonly #bucket: TokenBucket;
  /** When each group's share is next free, with the group that asked last at the end. */
  readonly #freeAt = new Map<string, number>();
  #rate: number;

  constructor(clock: Clock, rate: number, burst: number) {
    this.#clock = clock;
    this.#bucket = new TokenBucket(clock, rate, burst);
    this.#rate = rate;
  }

  get isSpent(): boolean {
    return this.#bucket.wait() > 0;
  }

  configure(rate: number, burst: number): void {
    this.#bucket.configure(rate, burst);
    this.#rate = rate;
  }

  /** Books a retry, and gives the milliseconds until it may start. */
  reserve(group: string): number {
    const [now, wait] = [this.#clock.elapsed(), this.#bucket.reserve()];
    for (const [name, freeAt] of this.#freeAt) {
      if (wait > 0 && freeAt > now) break;
      this.#freeAt.delete(name);
    }
    if (wait === 0) return 0;
    const booked = Math.max(now, this.#freeAt.get(group) ?? now);
    this.#freeAt.delete(group);
    const freeAt = booked + ((this.#freeAt.size + 1) * 1000) / this.#rate;
    this.#freeAt.set(group, freeAt);
    return Math.min(wait, freeAt - now);
  }
}
