import type { Reader } from "protobufjs/minimal.js";
import { type Fields, project } from "../../api/fields.ts";
import { setField } from "../../api/objects.ts";
import { exactInteger } from "../../documents/json.ts";
import { formatTime } from "../../time/timestamps.ts";
import type { Field, Message, Scalar } from "./protobuf-table.ts";

type Decoded = Record<string, unknown>;
type ValueReader = (reader: Reader) => unknown;
type FieldReader = (reader: Reader, into: Decoded) => void;

/** Reads the message that runs from the reader's position to `end`, into the shape that JSON would have. */
export type MessageReader = (reader: Reader, end: number) => Decoded;

/** Whether the table has every field of the selection. */
export function canDecode(message: Message, fields: true | Fields): boolean {
  const wanted = fields === true ? message.isComplete && allOf(message) : fields;
  if (!wanted) return false;
  return Object.entries(wanted).every(([name, inner]) => {
    const field = Object.hasOwn(message.fields, name) ? message.fields[name] : undefined;
    if (field?.type === "json") return true;
    return field && (typeof field.type === "string" ? inner === true : canDecode(field.type, inner));
  });
}

/** A field that the table does not list, where all must be read. The message says which. */
export class OutsideTableError extends Error {}

/**
 * A reader for the selected fields, or for all that the table lists. The others are stepped over, undecoded,
 * unless `strictPath` names the message: then they are an error.
 */
export function messageReader(message: Message, fields: true | Fields = true, strictPath?: string): MessageReader {
  const byNumber: (FieldReader | undefined)[] = Array(64).fill(undefined);
  for (const [name, inner] of Object.entries(fields === true ? allOf(message) : fields)) {
    const field = message.fields[name] as Field;
    byNumber[field.number] = fieldReader(name, field, inner, strictPath && `${strictPath}.${name}`);
  }
  return (reader, end) => {
    const decoded: Decoded = {};
    while (reader.pos < end) {
      const tag = reader.uint32();
      const read = byNumber[tag >>> 3];
      if (read) read(reader, decoded);
      else if (strictPath) throw new OutsideTableError(`field number ${tag >>> 3} of ${strictPath}`);
      else skip(reader, tag);
    }
    return decoded;
  };
}

export function skip(reader: Reader, tag: number): void {
  if ((tag & 7) === 2) reader.pos = endOfValue(reader);
  else reader.skipType(tag & 7);
}

/** Reads a length, and gives the position just past the bytes that it covers. */
export function endOfValue(reader: Reader): number {
  const length = reader.uint32();
  return reader.pos + length;
}

function allOf(message: Message): Fields {
  return Object.fromEntries(Object.keys(message.fields).map((name) => [name, true]));
}

function fieldReader(
  name: string,
  { type, shape, keepsZero }: Field,
  inner: true | Fields,
  strictPath?: string,
): FieldReader {
  if (type === "json") {
    return (reader, into) => {
      into[name] = project(SCALARS.json(reader), inner);
    };
  }
  const readValue = typeof type === "string" ? SCALARS[type] : nested(messageReader(type, inner, strictPath));
  if (shape === "list") {
    return (reader, into) => {
      const items = into[name] as unknown[] | undefined;
      const item = readValue(reader);
      // A push would leave room for 16 more, in every short list of every cached object.
      if (items && items.length >= 8) items.push(item);
      else into[name] = items ? items.concat([item]) : [item];
    };
  }
  if (shape === "map") {
    const readEntry = messageReader({
      fields: { key: { number: 1, type: "string" }, value: { number: 2, type } },
      isComplete: true,
    });
    return (reader, into) => {
      const { key = "", value = "" } = readEntry(reader, endOfValue(reader));
      into[name] ??= {};
      if (inner === true || Object.hasOwn(inner, key as string)) setField(into[name] as Decoded, key as string, value);
    };
  }
  return (reader, into) => {
    const value = readValue(reader);
    if (value || keepsZero) into[name] = value;
  };
}

function nested(read: MessageReader): ValueReader {
  return (reader) => read(reader, endOfValue(reader));
}

function readInteger(reader: Reader): number | bigint {
  // A varint has seven bits in each byte, lowest first. Up to seven bytes fit a number exactly, and need no allocation.
  let value = 0;
  for (let at = reader.pos, scale = 1; at < reader.pos + 7; at++, scale *= 0x80) {
    const byte = reader.buf[at] as number;
    value += (byte & 0x7f) * scale;
    if (byte < 0x80) {
      reader.pos = at + 1;
      return value;
    }
  }
  const { low, high } = reader.int64();
  const integer = high * 2 ** 32 + (low >>> 0);
  return Number.isSafeInteger(integer) ? integer : exactInteger((BigInt(high) << 32n) + BigInt(low >>> 0));
}

function timeReader(format: (seconds: number, nanos: number) => string): ValueReader {
  return (reader) => {
    const end = endOfValue(reader);
    // An unset time is an empty message.
    if (reader.pos === end) return undefined;
    let seconds = 0;
    let nanos = 0;
    while (reader.pos < end) {
      if (reader.uint32() >>> 3 === 1) seconds = Number(readInteger(reader));
      else nanos = Number(readInteger(reader));
    }
    return format(seconds, nanos);
  };
}

/** Reads a message that holds only a text. */
function readWrappedText(reader: Reader): string {
  const end = endOfValue(reader);
  return reader.pos < end && reader.uint32() ? reader.string() : "";
}

const SCALARS: Record<Scalar, ValueReader> = {
  string: (reader) => reader.string(),
  bytes: (reader) => Buffer.from(reader.bytes()).toString("base64"),
  int: readInteger,
  bool: (reader) => reader.bool(),
  time: timeReader((seconds) => formatTime(seconds * 1000)),
  microTime: timeReader((seconds, nanos) =>
    formatTime(seconds * 1000).replace("Z", `.${String(Math.floor(nanos / 1000)).padStart(6, "0")}Z`),
  ),
  quantity: readWrappedText,
  json: (reader) => JSON.parse(readWrappedText(reader) || "{}"),
};
