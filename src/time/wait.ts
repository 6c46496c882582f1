import type { Clock } from "./clock.ts";
import type { Signal } from "./scope.ts";

/**
 * A promise that rejects with the signal's reason when it aborts.
 * `begin` may return a function that undoes its work in that case.
 */
export function abortable<T>(
  signal: Signal | undefined,
  begin: (resolve: (value: T) => void, reject: (error: unknown) => void) => (() => void) | undefined,
): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      signal?.removeEventListener("abort", onAbort);
      reject(signal?.reason);
      undo?.();
    };
    const settling =
      <V>(settle: (value: V) => void) =>
      (value: V): void => {
        signal?.removeEventListener("abort", onAbort);
        settle(value);
      };
    signal?.addEventListener("abort", onAbort);
    const undo = begin(settling(resolve), settling(reject));
  });
}

/** Stops waiting for shared work on abort, and leaves the work running. */
export function unlessAborted<T>(work: Promise<T>, signal: Signal | undefined): Promise<T> {
  // The work's failure must have a handler even if the signal has already aborted.
  work.catch(() => {});
  return abortable(signal, (resolve, reject) => void work.then(resolve, reject));
}

export function sleep(clock: Clock, delay: number, signal?: Signal): Promise<void> {
  return abortable<void>(signal, (resolve) => clock.after(delay, resolve).cancel);
}

/** Whether the work settled, either way, before the limit and before the signal aborted. */
export function settlesWithin(clock: Clock, limit: number, work: Promise<unknown>, signal: Signal): Promise<boolean> {
  return abortable<boolean>(signal, (resolve) => {
    const timer = clock.after(limit, () => resolve(false));
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    work.then(settled, settled);
    return timer.cancel;
  }).catch(() => false);
}
