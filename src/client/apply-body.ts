/** The body of a server-side apply, which the server reads as YAML and merges before it looks at `stringData`. */

import { isRecord } from "../api/objects.ts";
import type { Resource } from "../api/view.ts";
import { escapedForYaml } from "../documents/escapes.ts";
import { formatJson } from "../documents/json.ts";
import { withWholeCharacters } from "../documents/json-stream.ts";

const STRING_OR_KEY = /"[^"\\]*(?:\\.[^"\\]*)*":?/g;
/** YAML looks no further than 1,024 characters for the colon that makes a text a key, unless a "?" announces it. */
const LONGEST_PLAIN_KEY = 1000;

export function formatApplyBody({ group, plural }: Resource, object: object): string {
  const isSecret = group === "" && plural === "secrets";
  const json = formatJson(isSecret ? withStringDataAsData(object) : object);
  return escapedForYaml(withWholeCharacters(json)).replace(STRING_OR_KEY, (token) =>
    token.length > LONGEST_PLAIN_KEY && token.endsWith(":") ? `? ${token}` : token,
  );
}

/**
 * The server records that an applier owns `stringData.key`, and then moves the value to `data.key`, which no one owns.
 * So a key that is left out of the next apply would stay in the Secret.
 */
function withStringDataAsData(secret: { stringData?: unknown; data?: object }): object {
  const { stringData, ...rest } = secret;
  if (!isRecord(stringData)) return secret;
  const encoded = Object.entries(stringData).flatMap(([key, value]) => {
    if (value === undefined) return [];
    // The server stores a null as empty text.
    const text = value ?? "";
    if (typeof text !== "string") throw new TypeError(`stringData.${key} is of type ${typeof text}, and must be text`);
    return [[key, Buffer.from(text).toString("base64")]];
  });
  return { ...rest, data: { ...secret.data, ...Object.fromEntries(encoded) } };
}
