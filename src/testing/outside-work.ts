import { setTimeout as waitForReal } from "node:timers/promises";
import type { Operator } from "./operator.ts";

/** How long, in real milliseconds, time stands still for a reconcile that waits on something outside the cluster. */
export const OUTSIDE_PATIENCE = 2000;

const waitingSince = new WeakMap<object, number>();

/** Virtual time must not race ahead of a reconcile that reads a file or calls a mock. Gives whether it waited. */
export async function waitForOutsideWork(operators: readonly Operator[]): Promise<boolean> {
  const waits = operators.flatMap((operator) => operator.outsideWaits());
  const now = performance.now();
  for (const wait of waits) if (!waitingSince.has(wait)) waitingSince.set(wait, now);
  return waits.some((wait) => now - (waitingSince.get(wait) ?? 0) < OUTSIDE_PATIENCE) && waitForReal(1, true);
}
