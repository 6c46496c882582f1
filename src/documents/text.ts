import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { InputError, messageOf } from "../api/errors.ts";
import { lineFinder } from "./source.ts";

/** Reads a file of UTF-8, or of UTF-16 with a byte order mark. Errors call it `what`. With `fd`, `file` only names it. */
export async function readText(
  file: string,
  what: string,
  { fd, mebibytes = 4 }: { fd?: number | undefined; mebibytes?: number } = {},
): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { fd, end: mebibytes * 2 ** 20 }));
    if (bytes.length > mebibytes * 2 ** 20) throw new Error(`it is larger than ${mebibytes} MiB`);
    const text = legacyHookDecode(bytes);
    // The decoder puts U+FFFD in place of bytes that are not text. Valid UTF-8 may hold that character itself.
    const damage = text.search(isUtf8(bytes) ? /\0/ : /[\0\uFFFD]/);
    if (damage < 0) return text;
    throw new Error(`line ${lineFinder(text)(damage)} is not UTF-8 or UTF-16 text: save the file as UTF-8`);
  } catch (error) {
    throw new InputError(`cannot read ${what} ${file}: ${messageOf(error)}`);
  }
}
