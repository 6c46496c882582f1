import { project, withoutManagedFields } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import type { Format, ListDecoder, WireEvent } from "./format.ts";

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

type Shape = (parsed: unknown) => KubeObject;

export function jsonFormat({ resource, fields }: View): Format {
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
      const parsed = JSON.parse(body.toString());
      return parsed.kind === "Status" && parsed.apiVersion === "v1" ? undefined : shape(parsed);
    },
    list: (keep) => listDecoder((parsed) => keep(shape(parsed))),
    watch: () => watchDecoder(shape),
  };
}

/** Joins bytes before decoding them, since a chunk can end inside a character. */
function textOf(earlier: Buffer[], last: Buffer): string {
  return (earlier.length === 0 ? last : Buffer.concat([...earlier.splice(0), last])).toString();
}

function watchDecoder(shape: Shape): (chunk: Buffer) => WireEvent[] {
  const partial: Buffer[] = [];
  return (chunk) => {
    const events: WireEvent[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      const line = textOf(partial, chunk.subarray(start, end));
      start = end + 1;
      if (line.trim() === "") continue;
      const { type, object } = JSON.parse(line);
      events.push({ type, object: type === "ERROR" || type === "BOOKMARK" ? object : shape(object) });
    }
    if (start < chunk.length) partial.push(chunk.subarray(start));
    return events;
  };
}

/**
 * Finds where each item ends by counting brackets, and leaves the parsing to JSON.parse.
 * Depth 1 is the list, and its only array is `items`. What lies outside that array is parsed at the end.
 */
function listDecoder(shape: Shape): ListDecoder {
  const items: KubeObject[] = [];
  const envelope: Buffer[] = [];
  const partialItem: Buffer[] = [];
  const state = { depth: 0, inItems: false, inString: false, carried: 0 };
  return {
    push(chunk) {
      let { depth, inItems, inString } = state;
      let start = 0;
      let at = state.carried;
      for (; at < chunk.length; at++) {
        const byte = chunk[at];
        if (inString) {
          if (byte === BACKSLASH) at++;
          else if (byte === QUOTE) inString = false;
        } else if (byte === QUOTE) {
          inString = true;
        } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
          depth++;
          if (depth === 3 && inItems) start = at;
          if (depth === 2 && byte === OPEN_BRACKET) {
            envelope.push(Buffer.from(chunk.subarray(start, at + 1)));
            inItems = true;
          }
        } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
          depth--;
          if (depth === 2 && inItems) items.push(shape(JSON.parse(textOf(partialItem, chunk.subarray(start, at + 1)))));
          if (depth === 1 && inItems) {
            start = at;
            inItems = false;
          }
        }
      }
      if (!inItems) envelope.push(chunk.subarray(start));
      else if (depth > 2) partialItem.push(chunk.subarray(start));
      // An escape can reach into the next chunk.
      Object.assign(state, { depth, inItems, inString, carried: at - chunk.length });
    },
    end() {
      const text = Buffer.concat(envelope).toString();
      if (state.depth > 0 || text === "") return undefined;
      const { metadata } = JSON.parse(text);
      return { items, resourceVersion: metadata.resourceVersion ?? "", continue: metadata.continue || undefined };
    },
  };
}
