import type { Clock } from "../index.ts";

/**
 * Starts the work in a turn of the event loop that has time left. If this one has, nothing is awaited first,
 * or many callers could all find time left before any of them had begun.
 */
export async function inSlice<T>(clock: Clock, work: () => T): Promise<Awaited<T>> {
  const laterTurn = clock.yieldIfBusy?.();
  if (laterTurn) await laterTurn;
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
