import { setMaxListeners } from "node:events";
import type { Clock, Timer } from "./clock.ts";

/**
 * A promise that rejects with the signal's reason when it aborts.
 * `begin` may return a function that undoes its work in that case.
 */
export function abortable<T>(
  signal: AbortSignal | undefined,
  begin: (resolve: (value: T) => void, reject: (error: unknown) => void) => (() => void) | undefined,
): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      reject(signal?.reason);
      undo?.();
    };
    const settling =
      <V>(settle: (value: V) => void) =>
      (value: V): void => {
        signal?.removeEventListener("abort", onAbort);
        settle(value);
      };
    signal?.addEventListener("abort", onAbort, { once: true });
    const undo = begin(settling(resolve), settling(reject));
  });
}

/** Stops waiting for shared work on abort, and leaves the work running. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  // The work's failure must have a handler even if the signal has already aborted.
  work.catch(() => {});
  return abortable(signal, (resolve, reject) => void work.then(resolve, reject));
}

export function sleep(clock: Clock, delay: number, signal?: AbortSignal): Promise<void> {
  return abortable<void>(signal, (resolve) => clock.after(delay, resolve).cancel);
}

/** Whether the work settled, either way, within the limit. */
export function settlesWithin(clock: Clock, limit: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = clock.after(limit, () => resolve(false));
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/**
 * An AbortController that also aborts with its parent, or at a deadline. Call `dispose` when the work ends.
 * `AbortSignal.any` would do, but in Node 20 a long-lived parent keeps a record of every child.
 */
export class Scope {
  readonly #controller = new AbortController();
  readonly #parent: AbortSignal | undefined;
  readonly #onParentAbort = (): void => this.abort(this.#parent?.reason);
  #timer: Timer | undefined;

  constructor(parent?: AbortSignal) {
    this.#parent = parent;
    setMaxListeners(Number.MAX_SAFE_INTEGER, this.signal);
    if (parent?.aborted) this.#onParentAbort();
    else parent?.addEventListener("abort", this.#onParentAbort);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Replaces any earlier deadline. */
  expireAfter(clock: Clock, delay: number, reason: () => Error): this {
    this.#timer?.cancel();
    this.#timer = clock.after(delay, () => this.abort(reason()));
    return this;
  }

  abort(reason?: unknown): void {
    this.dispose();
    this.#controller.abort(reason);
  }

  dispose(): void {
    this.#timer?.cancel();
    this.#parent?.removeEventListener("abort", this.#onParentAbort);
  }
}
