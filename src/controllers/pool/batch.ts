import type { Context } from "../../index.ts";
import { LARGEST_WORKLOAD } from "./limits.ts";

/** After this long a batch starts no more requests, so that its worker is soon free for another owner. */
const BATCH_TIME = 2000;
/** Requests wait for the pacer in one line, so batches share this many between them and the line stays short. */
const MOST_IN_FLIGHT = 16;

/** One stage of a pass's requests. What it has no time for is left to the next pass. */
export class Batch {
  readonly #context: Context;
  readonly #running: Set<Batch>;
  readonly #endsAt: number;
  readonly #width: number;

  /**
   * `size` is that of the largest workload, since replies that arrive together are read in one turn of the event loop.
   * `running` is shared by all the controller's batches.
   */
  constructor(context: Context, size: number, running: Set<Batch>) {
    this.#running = running;
    this.#context = context;
    this.#endsAt = context.clock.elapsed() + BATCH_TIME;
    this.#width = Math.max(1, Math.min(MOST_IN_FLIGHT, Math.floor(LARGEST_WORKLOAD / size)));
  }

  /** Starts them in order, and gives those that it had no time for. */
  async run<Item>(items: Item[], act: (item: Item) => Promise<void>): Promise<Item[]> {
    const { clock, yieldIfBusy } = this.#context;
    let next = 0;
    const work = async (lane: number): Promise<void> => {
      while (next < items.length && lane < MOST_IN_FLIGHT / this.#running.size && clock.elapsed() < this.#endsAt) {
        const item = items[next++] as Item;
        await yieldIfBusy();
        await act(item);
      }
    };
    this.#running.add(this);
    await Promise.all(Array.from({ length: this.#width }, (_, lane) => work(lane))).finally(() =>
      this.#running.delete(this),
    );
    return items.slice(next);
  }
}
