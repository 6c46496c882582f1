import { createHash } from "node:crypto";
import { isRecord } from "./objects.ts";

/**
 * Ten hexadecimal digits that are the same for equal values, whatever the order of their keys.
 * Stored names and annotations hold such hashes, so the algorithm can never change.
 */
export function hashOf(value: unknown): string {
  const sorted = (_key: string, it: unknown): unknown => {
    if (typeof it === "bigint") return Number.isSafeInteger(Number(it)) ? Number(it) : `${it}n`;
    return isRecord(it) ? Object.fromEntries(Object.entries(it).sort(([a], [b]) => (a < b ? -1 : 1))) : it;
  };
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex").slice(0, 10);
}
