import protobuf, { type Reader } from "protobufjs/minimal.js";
import type { Status } from "../../api/errors.ts";
import type { Fields } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { Format, ListDecoder, Page, WireEvent } from "./format.ts";
import { endOfValue, type MessageReader, messageReader, OutsideTableError, skip } from "./protobuf-message.ts";
import * as table from "./protobuf-table.ts";

/*
 * An object is "k8s\0" and then an envelope: its type in field 1, its own bytes in field 2.
 * A list's bytes hold its metadata in field 1, then each item in a field 2.
 * A watch is a run of 4-byte lengths and events: the event's type in field 1, and in field 2.1 an object as above.
 */
const MAGIC_LENGTH = 4;
/** Far above etcd's limit on an object. */
const LARGEST_VALUE = 256 * 1024 * 1024;

const readListMeta = messageReader(table.ListMeta);
const readStatus = messageReader(table.Status);
const readBookmark = messageReader(table.Bookmark);

export function protobufFormat(kind: table.Message, fields: Fields): Format {
  const read = messageReader(kind, fields);
  return {
    object: (body) => (kindOf(body) === "Status" ? undefined : (unwrap(readerOf(body), read) as KubeObject)),
    list: (keep) => listDecoder((reader, end) => keep(read(reader, end) as unknown as KubeObject)),
    watch: () => watchDecoder(read),
  };
}

export function decodeProtobufStatus(body: Buffer): Status {
  return unwrap(readerOf(body), readStatus) as Status;
}

/** Reads every field of a request's object, or throws an OutsideTableError. */
export function decodeWholeObject(body: Buffer): object {
  const kind = kindOf(body);
  if (!Object.hasOwn(table.REQUESTS, kind)) throw new OutsideTableError(`a ${kind}`);
  return unwrap(readerOf(body), messageReader(table.REQUESTS[kind] as table.Message, true, kind)) as object;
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

function kindOf(body: Buffer): string {
  return seek(enter(readerOf(body).skip(MAGIC_LENGTH), 1), 2).string();
}

function unwrap(reader: Reader, read: MessageReader): unknown {
  const end = endOfValue(seek(reader.skip(MAGIC_LENGTH), 2));
  if (end > reader.len) throw new RangeError("the object is cut short");
  return read(reader, end);
}

/**
 * Feeds `consume` the unread bytes. It reads what it can, and gives how many it needs from where it stopped.
 * Only a value that straddles chunks is copied, and always into the same buffer.
 */
function buffered(consume: (reader: Reader) => number): (chunk: Buffer) => void {
  let scratch = Buffer.alloc(0);
  let held = 0;
  let needed = 0;
  const feed = (bytes: Buffer): void => {
    const reader = readerOf(bytes);
    needed = consume(reader);
    if (needed > LARGEST_VALUE) throw new RangeError(`it holds a value of ${needed} bytes`);
    if (needed > scratch.length) scratch = Buffer.allocUnsafe(2 * needed);
    held = needed === 0 ? 0 : bytes.copy(scratch, 0, reader.pos);
  };
  return (chunk) => {
    let at = 0;
    while (held > 0 && at < chunk.length) {
      const copied = chunk.copy(scratch, held, at, at + needed - held);
      at += copied;
      held += copied;
      if (held === needed) feed(scratch.subarray(0, held));
    }
    if (at < chunk.length) feed(chunk.subarray(at));
  };
}

/** Whether a one-byte tag and a whole length are there to read. */
function hasHeader({ buf, pos, len }: Reader): boolean {
  for (let at = pos + 1; at < len; at++) if ((buf[at] as number) < 0x80) return true;
  return false;
}

function listDecoder(readItem: (reader: Reader, end: number) => KubeObject): ListDecoder {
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
        if (stage === "list" && field === 2) items.push(readItem(reader, end));
        listBytesLeft -= end - start;
        reader.pos = end;
      }
      if (stage === "list" && listBytesLeft === 0) stage = "done";
    }
    return stage === "done" ? 0 : reader.len - reader.pos + 1;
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
