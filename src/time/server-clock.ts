import type { Clock, Timer } from "./clock.ts";

/**
 * A clock whose `now` is the API server's time, so that a stored timestamp is judged by the clock that stamped it.
 * The `Date` header of each reply bounds that time to within a second. Inside the bounds the local clock is used,
 * since it is the more exact while it is right.
 */
export class ServerClock implements Clock {
  readonly #local: Clock;
  /** The server's time less our elapsed time lies between `#least` and `#most`. */
  #least = -Infinity;
  #most = Infinity;

  constructor(local: Clock) {
    this.#local = local;
  }

  now(): number {
    const [local, elapsed] = [this.#local.now(), this.#local.elapsed()];
    const earliest = Math.floor(elapsed + this.#least);
    // A local clock that is wrong gives way to the earliest bound, so that nothing is taken for older than it is.
    return local >= earliest && local <= elapsed + this.#most ? local : earliest;
  }

  elapsed(): number {
    return this.#local.elapsed();
  }

  after(delay: number, action: () => void): Timer {
    return this.#local.after(delay, action);
  }

  yieldIfBusy(): Promise<void> | undefined {
    return this.#local.yieldIfBusy?.();
  }

  /** Takes the `Date` header of a reply that has just come. `sentAt` is the elapsed time at which its request left. */
  observe(date: unknown, sentAt: number): void {
    const second = typeof date === "string" ? Date.parse(date) : Number.NaN;
    if (Number.isNaN(second)) return;
    const [least, most] = [second - this.#local.elapsed(), second + 1000 - sentAt];
    // Bounds that contradict the old ones mean that the server's clock has stepped, or that ours has drifted.
    const isConsistent = least <= this.#most && most >= this.#least;
    this.#least = isConsistent ? Math.max(least, this.#least) : least;
    this.#most = isConsistent ? Math.min(most, this.#most) : most;
  }
}
