/** Reads JSON replies, holding and parsing only a little at a time. */
import type * as z from "zod";
import { type Clock, TrimtabError } from "../../../index.ts";
import type { BodyReader } from "./exchange.ts";

/** The limit is in characters. Parsing this much takes some milliseconds, however deep the JSON nests. */
const LARGEST_PIECE = 256 * 1024;
/** Where one row of a table ends and the next begins. Within a string, the quote would be escaped. */
const BETWEEN_ROWS = '},{"';

/** Sends the request, and passes on its reply's body piece by piece. */
export type Fetch = (read: BodyReader) => Promise<void>;

/** Reads a whole reply, which must be small. */
export async function readObject<T>(fetch: Fetch, shape: z.ZodType<T>, clock: Clock): Promise<T> {
  let held = "";
  await fetch((text) => {
    held = withinLimit(held + text);
  });
  return checked(shape, await parse(held, clock));
}

/** Reads a list of flat objects, of any length. Each row is given to `visit`, and no row is kept. */
export async function readRows<T>(
  fetch: Fetch,
  shape: z.ZodType<T>,
  clock: Clock,
  visit: (row: T) => void,
): Promise<void> {
  const visitAll = async (list: string): Promise<void> => {
    const rows = await parse(list, clock);
    if (!Array.isArray(rows)) throw unexpected();
    for (const row of rows) visit(checked(shape, row));
  };
  let held = "";
  await fetch(async (text) => {
    held = withinLimit(held + text);
    const at = held.lastIndexOf(BETWEEN_ROWS);
    if (at === -1) return;
    const whole = `${held.slice(0, at + 1)}]`;
    held = `[${held.slice(at + 2)}`;
    await visitAll(whole);
  });
  await visitAll(held);
}

function withinLimit(text: string): string {
  if (text.length > LARGEST_PIECE) throw new TrimtabError(`its reply, or a row, is over ${LARGEST_PIECE / 1024} KiB`);
  return text;
}

async function parse(text: string, clock: Clock): Promise<unknown> {
  await clock.yieldIfBusy?.();
  try {
    return JSON.parse(text);
  } catch {
    throw unexpected();
  }
}

function checked<T>(shape: z.ZodType<T>, value: unknown): T {
  const result = shape.safeParse(value);
  if (!result.success) throw unexpected();
  return result.data;
}

/** The error quotes nothing, since a reader of the status may have no right to see the reply. */
const unexpected = (): Error => new TrimtabError("its reply is not as Elasticsearch documents it");
