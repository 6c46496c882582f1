import type { Clock } from "../../index.ts";

/** A loop that works in slices. Each step must be short. */
export type ForEach = <Item>(items: Iterable<Item>, step: (item: Item) => unknown) => Promise<void>;

/**
 * Shares the event loop among the syncs that are under way.
 * Namespaces take turns. In the clock's own line, a sync would wait for a slice of each of another namespace's many syncs.
 */
export class Turns {
  readonly #clock: Clock;
  /** By namespace. The one that was served last is at the back. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #isServing = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Takes one step, in its turn. */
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
      const line = this.#waiting.get(namespace) ?? [];
      line.push(resume);
      this.#waiting.set(namespace, line);
      if (!this.#isServing) void this.#serve();
    });
  }

  async #serve(): Promise<void> {
    this.#isServing = true;
    for (;;) {
      // With time to spare this still waits for a moment, in which the loop that was resumed last takes its steps.
      do await this.#clock.yieldIfBusy?.();
      while (this.#clock.yieldIfBusy?.());
      const [next] = this.#waiting;
      if (!next) break;
      const [namespace, line] = next;
      line.shift()?.();
      this.#waiting.delete(namespace);
      if (line.length > 0) this.#waiting.set(namespace, line);
    }
    this.#isServing = false;
  }
}
