import protobuf, { type Reader } from "protobufjs/minimal.js";
import type { Status } from "../../api/errors.ts";
import type { Fields } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { Format, ListDecoder, Page, WireEvent } from "./format.ts";
import { endOfValue, type MessageReader, messageReader, skip } from "./protobuf-message.ts";
import * as table from "./protobuf-table.ts";

/*
 * An object is "k8s\0" and then an envelope: its type in field 1, its own bytes in field 2.
 * A list's bytes hold its metadata in field 1, then each item in a field 2.
 * A watch is a run of 4-byte lengths and events: the event's type in field 1, and in field 2.1 an object as above.
 */
const MAGIC_LENGTH = 4;

const readListMeta = messageReader(table.ListMeta);
const readStatus = messageReader(table.Status);
const readBookmark = messageReader(table.Bookmark);

export function protobufFormat(kind: table.Message, fields: Fields): Format {
  const read = messageReader(kind, fields);
  return {
    object: (body) => (isStatus(body) ? undefined : (unwrap(readerOf(body), read) as KubeObject)),
    list: () => listDecoder(read),
    watch: () => watchDecoder(read),
  };
}

export function decodeProtobufStatus(body: Buffer): Status {
  return unwrap(readerOf(body), readStatus) as Status;
}

function readerOf(bytes: Buffer): Reader {
  return new protobuf.BufferReader(bytes);
}

/** Moves to the value of a field. */
function seek(reader: Reader, field: number): Reader {
  for (let tag = reader.uint32(); tag >>> 3 !== field; tag = reader.uint32()) skip(reader, tag);
  return reader;
}

function enter(reader: Reader, field: number): Reader {
  seek(reader, field).uint32();
  return reader;
}

function isStatus(body: Buffer): boolean {
  return seek(enter(readerOf(body).skip(MAGIC_LENGTH), 1), 2).string() === "Status";
}

function unwrap(reader: Reader, read: MessageReader): unknown {
  const end = endOfValue(seek(reader.skip(MAGIC_LENGTH), 2));
  if (end > reader.len) throw new RangeError("the object is cut short");
  return read(reader, end);
}

/** Feeds `consume` the unread bytes. It reads what it can and gives the bytes it needs, counted from where it stopped. */
function buffered(consume: (reader: Reader) => number): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  let length = 0;
  let needed = 0;
  return (chunk) => {
    parts.push(chunk);
    length += chunk.length;
    if (length < needed) return;
    const bytes = parts.length === 1 ? chunk : Buffer.concat(parts, length);
    const reader = readerOf(bytes);
    needed = consume(reader);
    length -= reader.pos;
    parts = length > 0 ? [bytes.subarray(reader.pos)] : [];
  };
}

/** Whether a one-byte tag and a whole length are there to read. */
function hasHeader({ buf, pos, len }: Reader): boolean {
  for (let at = pos + 1; at < len; at++) if ((buf[at] as number) < 0x80) return true;
  return false;
}

function listDecoder(readItem: MessageReader): ListDecoder {
  const items: KubeObject[] = [];
  let metadata: Omit<Page, "items"> | undefined;
  let stage: "magic" | "envelope" | "list" | "done" = "magic";
  let listBytesLeft = 0;
  const push = buffered((reader) => {
    if (stage === "magic") {
      if (reader.len < MAGIC_LENGTH) return MAGIC_LENGTH;
      reader.skip(MAGIC_LENGTH);
      stage = "envelope";
    }
    while (stage !== "done" && hasHeader(reader)) {
      const start = reader.pos;
      const field = reader.uint32() >>> 3;
      const end = endOfValue(reader);
      if (stage === "envelope" && field === 2) {
        stage = "list";
        listBytesLeft = end - reader.pos;
      } else if (end > reader.len) {
        reader.pos = start;
        return end - start;
      } else {
        if (stage === "list" && field === 1) metadata = readListMeta(reader, end) as Omit<Page, "items">;
        if (stage === "list" && field === 2) items.push(readItem(reader, end) as unknown as KubeObject);
        listBytesLeft -= end - start;
        reader.pos = end;
      }
      if (stage === "list" && listBytesLeft === 0) stage = "done";
    }
    return 0;
  });
  return { push, end: () => (stage === "done" && metadata ? { ...metadata, items } : undefined) };
}

function watchDecoder(readObject: MessageReader): (chunk: Buffer) => WireEvent[] {
  const events: WireEvent[] = [];
  const push = buffered((reader) => {
    while (reader.len - reader.pos >= 4) {
      const length = 4 + (reader.buf as Buffer).readUInt32BE(reader.pos);
      const end = reader.pos + length;
      if (end > reader.len) return length;
      const type = seek(reader.skip(4), 1).string();
      const read = type === "ERROR" ? readStatus : type === "BOOKMARK" ? readBookmark : readObject;
      events.push({ type, object: unwrap(enter(enter(reader, 2), 1), read) } as WireEvent);
      reader.pos = end;
    }
    return 4;
  });
  return (chunk) => {
    push(chunk);
    return events.splice(0);
  };
}
