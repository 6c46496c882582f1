import { parseJson } from "../../documents/json.ts";
import { Brackets } from "./brackets.ts";

/** No JSON string can hold these bytes, since its first quote follows a comma and so is not escaped. */
const KEY = Buffer.from(',"managedFields":[');
/** Takes the place of the skipped list. The server never sends a number for `managedFields`. */
const STAND_IN = 0;

interface Parsed {
  metadata?: { managedFields?: unknown };
  object?: Parsed;
}

/**
 * Parses an object, or a watch's event, for a reader who will drop `metadata.managedFields`.
 * They are near half of most objects and the slowest part to parse, so they are stepped over where that is safe.
 */
export function parseSkippingManagedFields(bytes: Buffer): unknown {
  const key = bytes.indexOf(KEY);
  if (key !== -1) {
    const start = key + KEY.length - 1;
    const brackets = new Brackets();
    const end = brackets.next(bytes, brackets.next(bytes, start, 1) + 1, 1) + 1;
    const parsed = parseJson(bytes.toString("utf8", 0, start) + STAND_IN + bytes.toString("utf8", end)) as Parsed;
    // Otherwise the name was that of some other field, which must be kept.
    if ((parsed.metadata ?? parsed.object?.metadata)?.managedFields === STAND_IN) return parsed;
  }
  return parseJson(bytes.toString());
}
