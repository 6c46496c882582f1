import type { Clock } from "trimtab";

/** A machine's clock that is wrong by `offset` milliseconds, which a test may change. */
export function skewedClock(clock: Clock, offset: number): Clock & { offset: number } {
  const skewed = {
    offset,
    now: (): number => clock.now() + skewed.offset,
    elapsed: () => clock.elapsed(),
    after: (delay: number, action: () => void) => clock.after(delay, action),
  };
  return skewed;
}
