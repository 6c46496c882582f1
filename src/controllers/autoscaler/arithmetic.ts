/**
 * The autoscaler's arithmetic uses only whole numbers. With doubles, 25 pods at 1.12 times their target would come to
 * 29, and not 28.
 */
import { canonicalQuantity, parseQuantity } from "../../index.ts";

const BILLION = 1_000_000_000n;
const MOST_REPLICAS = 2n ** 31n - 1n;

/** What is used, over what is wanted. */
export interface Ratio {
  used: bigint;
  wanted: bigint;
}

/** How far a ratio may be above and below 1, in billionths. */
export interface Tolerance {
  up: bigint;
  down: bigint;
}

export const toBillionths = (share: number): bigint => BigInt(Math.round(share * 1e9));

export const sum = (amounts: bigint[]): bigint => amounts.reduce((total, it) => total + it, 0n);

/** Rounds up. The divisor is positive. */
export function divideUp(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor + (dividend % divisor > 0n ? 1n : 0n);
}

export const thousandths = (billionths: bigint): bigint => divideUp(billionths, 1_000_000n);

export function parseThousandths(quantity: string | number | undefined): bigint | undefined {
  const billionths = quantity === undefined ? undefined : parseQuantity(quantity);
  return billionths === undefined ? undefined : thousandths(billionths);
}

/** Formats an amount as the server would store it. Bytes get a binary unit where one fits. */
export function formatThousandths(amount: bigint, isBytes = false): string {
  const text = isBytes && amount % 1_024_000n === 0n ? `${amount / 1_024_000n}Ki` : `${amount}m`;
  return canonicalQuantity(text) ?? text;
}

/** Clamps a count to the range of the API's integers, since an overflow would scale a workload the wrong way. */
export function saturate(count: bigint): number {
  return Number(count < 0n ? 0n : count > MOST_REPLICAS ? MOST_REPLICAS : count);
}

/** 1 if more is used than wanted, and -1 if less. */
export const directionOf = ({ used, wanted }: Ratio): number => Math.sign(Number(used - wanted));

export function isWithin({ used, wanted }: Ratio, { up, down }: Tolerance): boolean {
  return used * BILLION >= wanted * (BILLION - down) && used * BILLION <= wanted * (BILLION + up);
}

export const scaled = ({ used, wanted }: Ratio, count: number): number =>
  saturate(divideUp(used * BigInt(count), wanted));
