import type { Clock } from "../../index.ts";

/** A loop that yields to the event loop between steps when that is busy. Each step must be short. */
export type ForEach = <Item>(items: Iterable<Item>, step: (item: Item) => unknown) => Promise<void>;

/**
 * Shares the event loop among the syncs that are under way, round robin by namespace. With the clock's `yieldIfBusy`
 * alone, a sync would wait for a time slice of each of another namespace's many syncs.
 */
export class TimeSlicer {
  readonly #clock: Clock;
  /** The waiting loops, by namespace. The namespace that was served last is at the back. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #isServing = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Runs one step, as soon as the namespace gets time. */
  async run<T>(namespace: string, step: () => T): Promise<T> {
    while (this.#clock.yieldIfBusy?.()) await this.#wait(namespace);
    return step();
  }

  /** The loop throws once one of the signals has aborted. */
  loopFor(namespace: string, ...signals: AbortSignal[]): ForEach {
    return async (items, step) => {
      // Getting an item can be the costly part, so that too comes after the wait.
      for (const iterator = items[Symbol.iterator](); ; ) {
        while (this.#clock.yieldIfBusy?.()) await this.#wait(namespace);
        for (const signal of signals) signal.throwIfAborted();
        const { done, value } = iterator.next();
        if (done) return;
        const result = step(value);
        if (result instanceof Promise) await result;
      }
    };
  }

  #wait(namespace: string): Promise<void> {
    return new Promise((resume) => {
      const queue = this.#waiting.get(namespace) ?? [];
      queue.push(resume);
      this.#waiting.set(namespace, queue);
      if (!this.#isServing) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    this.#isServing = true;
    for (;;) {
      // Even with time to spare this awaits once, so that the loop that was resumed last can take its steps.
      do await this.#clock.yieldIfBusy?.();
      while (this.#clock.yieldIfBusy?.());
      const [next] = this.#waiting;
      if (!next) break;
      const [namespace, queue] = next;
      queue.shift()?.();
      this.#waiting.delete(namespace);
      if (queue.length > 0) this.#waiting.set(namespace, queue);
    }
    this.#isServing = false;
  }
}
