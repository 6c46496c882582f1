import { setImmediate as nextTurn } from "node:timers/promises";
import sortedBtree from "sorted-btree";
import type { Clock, Timer } from "./clock.ts";
import { type Duration, toMilliseconds } from "./duration.ts";

interface Slot {
  due: number;
  sequence: number;
}

/** A clock that moves only when told to. */
export class VirtualClock implements Clock {
  readonly #start: number;
  readonly #timers = new sortedBtree.default<Slot, () => void>([], (a, b) => a.due - b.due || a.sequence - b.sequence);
  #elapsed = 0;
  #sequence = 0;

  constructor(start = "2030-01-01T00:00:00Z") {
    this.#start = Date.parse(start);
  }

  get pendingTimers(): number {
    return this.#timers.size;
  }

  /** Milliseconds until the next timer falls due. */
  get untilNextTimer(): number | undefined {
    const next = this.#timers.minKey();
    return next && Math.max(0, next.due - this.#elapsed);
  }

  now(): number {
    return this.#start + Math.floor(this.#elapsed);
  }

  elapsed(): number {
    return this.#elapsed;
  }

  after(delay: number, action: () => void): Timer {
    // Whole milliseconds, as in Node, so that sums of delays are exact.
    const slot = { due: this.#elapsed + Math.ceil(Math.max(0, delay - 1e-6)), sequence: this.#sequence++ };
    this.#timers.set(slot, action);
    return { cancel: () => void this.#timers.delete(slot) };
  }

  /** Fires the timers that fall due, in order, and lets the promises that each one starts run before the next. */
  async advance(duration: Duration = 0): Promise<void> {
    const target = this.#elapsed + toMilliseconds(duration);
    await nextTurn();
    for (let slot = this.#timers.minKey(); slot && slot.due <= target; slot = this.#timers.minKey()) {
      const action = this.#timers.get(slot);
      this.#timers.delete(slot);
      this.#elapsed = Math.max(this.#elapsed, slot.due);
      action?.();
      await nextTurn();
    }
    this.#elapsed = Math.max(this.#elapsed, target);
  }

  /** Moves time and fires nothing, as when a process is paused. */
  jump(duration: Duration): void {
    this.#elapsed += toMilliseconds(duration);
  }
}
