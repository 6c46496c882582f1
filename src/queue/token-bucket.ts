import type { Clock } from "../time/clock.ts";

/** `rate` tokens a second, up to `burst` saved. It starts full unless told otherwise. A rate of 0 means no limit. */
export class TokenBucket {
  readonly #clock: Clock;
  #rate: number;
  #burst: number;
  #tokens: number;
  #countedAt: number;

  constructor(clock: Clock, rate: number, burst: number, tokens = burst) {
    this.#clock = clock;
    this.#rate = rate;
    this.#burst = burst;
    this.#tokens = tokens;
    this.#countedAt = clock.elapsed();
  }

  /** Milliseconds until a token is there. */
  wait(): number {
    this.#refill();
    // The margin absorbs rounding, which would leave a wait too small to move the clock.
    return this.#rate === 0 || this.#tokens >= 1 - 1e-6 ? 0 : ((1 - this.#tokens) * 1000) / this.#rate;
  }

  /** Takes a token, on credit if need be. Gives the milliseconds until it may be used. */
  reserve(): number {
    const wait = this.wait();
    if (this.#rate > 0) this.#tokens -= 1;
    return wait;
  }

  tryTake(): boolean {
    return this.wait() === 0 && this.reserve() === 0;
  }

  configure(rate: number, burst: number): void {
    this.#refill();
    this.#tokens = this.#rate === 0 ? burst : Math.min(this.#tokens, burst);
    this.#rate = rate;
    this.#burst = burst;
  }

  #refill(): void {
    const now = this.#clock.elapsed();
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#countedAt) * this.#rate) / 1000);
    this.#countedAt = now;
  }
}
