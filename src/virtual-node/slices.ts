import type { Clock } from "../index.ts";

/**
 * Starts the work in a turn of the event loop that has time left. If the current turn has time left, the work starts at
 * once. Were anything awaited first, many callers could all find time left before any of them had begun.
 */
export async function inSlice<T>(clock: Clock, work: () => T): Promise<Awaited<T>> {
  const laterTurn = clock.yieldIfBusy?.();
  if (laterTurn) await laterTurn;
  return await work();
}

/** Yields the items, and takes each in a turn of the event loop that has time left. */
export async function* inSlices<T>(clock: Clock, items: Iterable<T>): AsyncGenerator<T> {
  const iterator = items[Symbol.iterator]();
  for (;;) {
    const next = await inSlice(clock, () => iterator.next());
    if (next.done) return;
    yield next.value;
  }
}
