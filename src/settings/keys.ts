/** The keys of a file of settings match in any letter case. */
import { isRecord, valueAt } from "../api/objects.ts";

/** Gives `key` in the letter case that the map uses for it. */
export function keyIn(map: unknown, key: string): string {
  return Object.keys(isRecord(map) ? map : {}).find((typed) => typed.toLowerCase() === key.toLowerCase()) ?? key;
}

/** The value of a key, in any letter case. */
export const fieldIn = (map: unknown, key: string): unknown => valueAt(map, [keyIn(map, key)]);
