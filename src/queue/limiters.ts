import type { Clock } from "../time/clock.ts";
import { type Duration, type DurationCheck, toMilliseconds } from "../time/duration.ts";
import { TokenBucket } from "./token-bucket.ts";

/**
 * Gives the milliseconds to wait before a retry. `failures` counts the key's failures in a row, from 1.
 * The queue keeps that count, so a limiter has nothing to forget.
 */
export type Limiter = (failures: number, key: string) => number;

/** Doubles with each failure, from `base` (5 ms by default) up to `max` (1000 s). */
export function exponential<Base extends Duration, Max extends Duration>(
  base?: Base & DurationCheck<Base>,
  max?: Max & DurationCheck<Max>,
): Limiter {
  const [first, cap] = [toMilliseconds(base ?? "5ms"), toMilliseconds(max ?? "1000s")];
  return (failures) => Math.min(first * 2 ** Math.min(failures - 1, 64), cap);
}

/** One budget for all keys: `rate` retries a second, after the first `burst`. */
export function bucket(clock: Clock, rate = 10, burst = 100): Limiter {
  const tokens = new TokenBucket(clock, rate, burst);
  return () => tokens.reserve();
}

/** `fast` for the first `fastTries` failures, then `slow`. */
export function fastSlow<Fast extends Duration, Slow extends Duration>(
  fast: Fast & DurationCheck<Fast>,
  slow: Slow & DurationCheck<Slow>,
  fastTries: number,
): Limiter {
  const [short, long] = [toMilliseconds(fast), toMilliseconds(slow)];
  return (failures) => (failures <= fastTries ? short : long);
}

/** The longest delay of its parts. All of them are charged. */
export function maxOf(...limiters: Limiter[]): Limiter {
  return (failures, key) => Math.max(0, ...limiters.map((limiter) => limiter(failures, key)));
}

/** The delay of another limiter, cut to `max`. */
export function maxWait<Max extends Duration>(limiter: Limiter, max: Max & DurationCheck<Max>): Limiter {
  const cap = toMilliseconds(max);
  return (failures, key) => Math.min(limiter(failures, key), cap);
}
