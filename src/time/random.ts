import { createHash, getRandomValues } from "node:crypto";
import type { Random } from "./clock.ts";

export const systemRandom: Random = () => (getRandomValues(new Uint32Array(1))[0] as number) / 2 ** 32;

/** The same seed gives the same numbers, on any machine. */
export function seededRandom(seed: number): Random {
  let draws = 0;
  return () => createHash("sha256").update(`${seed}:${draws++}`).digest().readUInt32BE() / 2 ** 32;
}

export function randomUuid(random: Random): string {
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => Math.floor(random() * 16).toString(16));
}
