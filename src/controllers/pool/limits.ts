/** What one owner may ask for. Each limit is checked before the work that it bounds is done. */
import { InvalidSpecError } from "../../index.ts";

const KIB = 1024;
const MIB = 1024 * KIB;

export const MOST_POOLS = 2000;
export const LARGEST_SPEC = 2 * MIB;
export const LARGEST_SELECTORS = 768 * KIB;
export const LARGEST_WORKLOAD = 512 * KIB;
export const LARGEST_TOTAL = 48 * MIB;

/** A value costs memory and time however short its text is. */
const SIZE_OF_A_VALUE = 32;

/** The length of a JSON value's keys and strings, and 32 for each value in it. Counting stops once the size is past `enough`. */
export function sizeOf(value: unknown, enough = Infinity): number {
  let size = SIZE_OF_A_VALUE;
  const pending = [value];
  while (pending.length > 0 && size <= enough) {
    const next = pending.pop();
    if (typeof next === "string") size += next.length;
    if (typeof next !== "object" || next === null) continue;
    for (const key of Array.isArray(next) ? next.keys() : Object.keys(next)) {
      size += SIZE_OF_A_VALUE + (typeof key === "string" ? key.length : 0);
      if (size > enough) break;
      pending.push((next as Record<string, unknown>)[key]);
    }
  }
  return size;
}

/** Checks a part of a spec before it is parsed, since parsing cannot yield to other work. Gives the part's size. */
export function checkSize(what: string, value: unknown, limit: number): number {
  const size = sizeOf(value, limit);
  if (size > limit) throw new InvalidSpecError(`the size of ${what} is over the limit of ${limit / KIB} KiB`);
  return size;
}

export function checkPoolCount(count: number): void {
  if (count > MOST_POOLS) throw new InvalidSpecError(`it chooses ${count} pools, and may have ${MOST_POOLS}`);
}

/** `total` is the size of this pool and of all the pools before it. */
export function checkPoolSize(pool: string, size: number, total: number): void {
  if (size > LARGEST_WORKLOAD) {
    throw new InvalidSpecError(
      `the template and overrides of pool ${pool} have a size of ${Math.ceil(size / KIB)} KiB, and may have ${LARGEST_WORKLOAD / KIB} KiB`,
    );
  }
  if (total > LARGEST_TOTAL) {
    throw new InvalidSpecError(
      `the template and overrides, counted once for each pool, are over the limit of ${LARGEST_TOTAL / MIB} MiB: split it up`,
    );
  }
}
