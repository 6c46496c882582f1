import { project, selectsManagedFields, withoutManagedFields } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import { parseJson } from "../../documents/json.ts";
import { Brackets, OPEN_BRACE, OPEN_BRACKET } from "./brackets.ts";
import type { Format, ListDecoder, WireEvent } from "./format.ts";
import { parseSkippingManagedFields } from "./managed-fields.ts";

const NEWLINE = 0x0a;

type Parse = (bytes: Buffer) => unknown;
type Shape = (parsed: unknown) => KubeObject;

export function jsonFormat({ resource, fields }: View): Format {
  const parse: Parse = selectsManagedFields(fields)
    ? (bytes) => parseJson(bytes.toString())
    : parseSkippingManagedFields;
  const shape: Shape = (parsed) => {
    if (fields !== true) return project(parsed, fields) as KubeObject;
    // The items of a built-in kind's list come without their type.
    return Object.assign(withoutManagedFields(parsed as KubeObject), {
      apiVersion: resource.apiVersion,
      kind: resource.kind,
    });
  };
  return {
    object(body) {
      const parsed = parse(body) as { kind?: string; apiVersion?: string };
      return parsed.kind === "Status" && parsed.apiVersion === "v1" ? undefined : shape(parsed);
    },
    list: (keep) => listDecoder((bytes) => keep(shape(parse(bytes)))),
    watch: () => watchDecoder(parse, shape),
  };
}

/** Joins bytes before decoding them, since a chunk can end inside a character. */
function joined(earlier: Buffer[], last: Buffer): Buffer {
  return earlier.length === 0 ? last : Buffer.concat([...earlier.splice(0), last]);
}

function watchDecoder(parse: Parse, shape: Shape): (chunk: Buffer) => WireEvent[] {
  const partial: Buffer[] = [];
  return (chunk) => {
    const events: WireEvent[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      const line = joined(partial, chunk.subarray(start, end));
      start = end + 1;
      if (line[0] !== OPEN_BRACE && line.toString().trim() === "") continue;
      const event = parse(line) as WireEvent;
      if (event.type !== "ERROR" && event.type !== "BOOKMARK") event.object = shape(event.object);
      events.push(event);
    }
    if (start < chunk.length) partial.push(chunk.subarray(start));
    return events;
  };
}

/**
 * Finds where each item ends by counting brackets, and leaves the parsing to JSON.parse.
 * Depth 1 is the list, and its only array is `items`. What lies outside that array is parsed at the end.
 */
function listDecoder(readItem: (bytes: Buffer) => KubeObject): ListDecoder {
  const items: KubeObject[] = [];
  const envelope: Buffer[] = [];
  const partialItem: Buffer[] = [];
  const brackets = new Brackets();
  let inItems = false;
  return {
    push(chunk) {
      let start = 0;
      for (let at = brackets.next(chunk, 0, 3); at !== -1; at = brackets.next(chunk, at + 1, 3)) {
        const { depth } = brackets;
        if (!inItems) {
          inItems = depth === 2 && chunk[at] === OPEN_BRACKET;
          if (inItems) envelope.push(Buffer.from(chunk.subarray(start, at + 1)));
        } else if (depth === 2) {
          items.push(readItem(joined(partialItem, chunk.subarray(start, at + 1))));
        } else {
          start = at;
          inItems = depth === 3;
        }
      }
      if (!inItems) envelope.push(chunk.subarray(start));
      else if (brackets.depth > 2) partialItem.push(chunk.subarray(start));
    },
    end() {
      const text = Buffer.concat(envelope).toString();
      if (brackets.depth > 0 || text === "") return undefined;
      const { metadata } = JSON.parse(text);
      return { items, resourceVersion: metadata.resourceVersion ?? "", continue: metadata.continue || undefined };
    },
  };
}
