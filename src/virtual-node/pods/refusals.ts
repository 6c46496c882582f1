import { LRUCache } from "lru-cache";
import { type Clock, limiters } from "../../index.ts";

const backoff = limiters.exponential("1s", "5m");
const FORGIVEN_AFTER = 600_000;

/**
 * An owner replaces a failed pod at once, and the new pod fails in the same way. So an owner's pods are failed ever
 * more slowly.
 */
export class Refusals {
  readonly #clock: Clock;
  readonly #owners = new LRUCache<string, { count: number; nextAt: number }>({ max: 10_000 });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Milliseconds until one more of this owner's pods may fail. An answer of 0 counts that pod as failed. */
  take(ownerUid: string): number {
    const now = this.#clock.elapsed();
    const { count = 0, nextAt = -Infinity } = this.#owners.get(ownerUid) ?? {};
    if (now < nextAt) return nextAt - now;
    const inARow = now - nextAt > FORGIVEN_AFTER ? 1 : count + 1;
    this.#owners.set(ownerUid, { count: inARow, nextAt: now + backoff(inARow, ownerUid) });
    return 0;
  }
}
