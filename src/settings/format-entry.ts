/** Writes a loaded setting's value back, in the forms that a file and a flag take. */
import { isRecord } from "../api/objects.ts";
import { formatDuration } from "../time/duration.ts";
import { formatFlagValue } from "./flags.ts";
import type { Entry } from "./load.ts";
import { kindOf } from "./value-kind.ts";

/** A value that is parsed into objects of our own, such as a selector, is given as it was typed. */
export function fileValueOf({ value, given, info }: Entry): unknown {
  if (typeof value === "number" && kindOf(info.type) === "duration") return formatDuration(value);
  const parts = Array.isArray(value) || isRecord(value) ? Object.values(value) : [];
  return parts.some((it) => typeof it === "object") ? (given ?? info.default) : value;
}

/** No flag takes a list of maps, so such a list is given as JSON. */
export function flagValueOf(entry: Entry): string {
  const value = fileValueOf(entry);
  const isNested = Array.isArray(value) && value.some(isRecord);
  return isNested ? JSON.stringify(value) : (formatFlagValue(entry.info.type, value) ?? "");
}
