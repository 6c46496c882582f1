import type { Context } from "../../index.ts";
import { LARGEST_WORKLOAD } from "./limits.ts";

/** After this long a batch starts no more requests, so that its worker is soon free for another owner. */
const BATCH_TIME = 2000;
/** Requests past the client's limit wait in one line, which other owners share, so all batches together queue only this many. */
const MOST_WAITING = 8;

/** One stage of a reconcile's requests. What the batch has no time for is left to the next reconcile. */
export class Batch {
  readonly #context: Context;
  readonly #size: number;
  readonly #running: Set<Batch>;
  readonly #endsAt: number;

  /** `size` is that of the largest workload. `running` is shared by all the controller's batches. */
  constructor(context: Context, size: number, running: Set<Batch>) {
    this.#context = context;
    this.#size = size;
    this.#running = running;
    this.#endsAt = context.clock.elapsed() + BATCH_TIME;
  }

  /** Starts the items in order, and gives the items that there was no time for. `act` must not reject. */
  async run<Item>(items: Item[], act: (item: Item) => Promise<void>): Promise<Item[]> {
    const { clock, yieldIfBusy } = this.#context;
    const started = new Set<Promise<void>>();
    let next = 0;
    this.#running.add(this);
    try {
      while (next < items.length && clock.elapsed() < this.#endsAt) {
        await yieldIfBusy();
        const acting = act(items[next++] as Item).finally(() => started.delete(acting));
        started.add(acting);
        while (started.size >= this.#mostAtOnce()) await Promise.race(started);
      }
    } finally {
      await Promise.all(started);
      this.#running.delete(this);
    }
    return items.slice(next);
  }

  #mostAtOnce(): number {
    const share = (this.#context.client.inFlightLimit + MOST_WAITING) / this.#running.size;
    // Replies that arrive together are read in one turn of the event loop.
    return Math.max(1, Math.floor(Math.min(share, LARGEST_WORKLOAD / this.#size)));
  }
}
