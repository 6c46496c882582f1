import type { Clock } from "../index.ts";

/**
 * Starts the work in a turn of the event loop that has time left. All who wait wake together, so each looks again,
 * and only as many go on as fit in that turn.
 */
export async function inSlice<T>(clock: Clock, work: () => T): Promise<Awaited<T>> {
  for (let pause = clock.yieldIfBusy?.(); pause; pause = clock.yieldIfBusy?.()) await pause;
  return await work();
}

/** The same items, each taken in a turn that has time left. */
export async function* inSlices<T>(clock: Clock, items: Iterable<T>): AsyncGenerator<T> {
  const iterator = items[Symbol.iterator]();
  for (;;) {
    const next = await inSlice(clock, () => iterator.next());
    if (next.done) return;
    yield next.value;
  }
}
