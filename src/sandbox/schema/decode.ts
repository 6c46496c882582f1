import { isRecord, setField } from "../../api/objects.ts";
import { canonicalQuantity } from "../../api/quantity.ts";
import { formatTime } from "../../time/timestamps.ts";
import { type JsonObject, own } from "../json.ts";
import { builtInSchema } from "./built-in.ts";
import { fieldSchema, type Schema } from "./schema.ts";

/** A value that its field's Go type cannot hold. */
export class WrongType extends Error {}

/** A value that is text, as its field requires, but is not in the field's format. */
export class WrongFormat extends WrongType {}

const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;
const BASE64 = /^[A-Za-z0-9+/\r\n]*={0,2}$/;
const ZERO: Record<string, unknown> = { string: "", integer: 0, boolean: false, object: {}, array: [] };

/**
 * What a built-in object becomes on its way through the server's Go types: unknown fields go, and so do empty ones.
 * The paths of unknown fields are added to `unknown`. Parts shared with `known` have been through this before.
 */
export function decodeBuiltIn(
  value: unknown,
  schema: Schema,
  path: string,
  unknown: string[],
  known?: unknown,
): unknown {
  if (value === known) return value;
  const { type, items } = schema;
  if (type !== "object" && type !== "array") return decodeScalar(value, schema) ?? wrong(value, schema, path);
  if (items) {
    if (!Array.isArray(value)) wrong(value, schema, path);
    return value.map((item, at) => {
      const before = Array.isArray(known) ? known[at] : undefined;
      return decodeBuiltIn(item ?? ZERO[items.type ?? ""], items, `${path}[${at}]`, unknown, before);
    });
  }
  if (!isRecord(value)) wrong(value, schema, path);
  if (schema["x-kubernetes-preserve-unknown-fields"]) return value;

  const decoded: JsonObject = {};
  for (const name in value) {
    const field = fieldSchema(schema, name);
    const inner = value[name] ?? (schema.properties ? undefined : ZERO[field?.type ?? "integer"]);
    const innerPath = path ? `${path}.${name}` : name;
    if (!field) unknown.push(innerPath);
    if (!field || inner === undefined) continue;
    const result = decodeBuiltIn(inner, field, innerPath, unknown, isRecord(known) ? own(known, name) : undefined);
    if (!field.omitsEmpty || !isEmpty(result)) setField(decoded, name, result);
  }
  for (const [name, field] of fieldsWithDefaults(schema)) {
    decoded[name] ??= field.default === null ? null : decodeBuiltIn(field.default, field, path, unknown);
  }
  return decoded;
}

function wrong(value: unknown, { type, format }: Schema, path: string): never {
  const wanted =
    format === "micro-time" ? "a time with six fractional digits" : (format ?? type ?? "integer or string");
  // The message leaves out the value itself, which may come from a Secret.
  throw new (typeof value === "string" && (type ?? "string") === "string" ? WrongFormat : WrongType)(
    `${path || "the object"} must be ${wanted}, and this ${Array.isArray(value) ? "array" : typeof value} is not`,
  );
}

function decodeScalar(value: unknown, { type, format }: Schema): unknown {
  if (format === "quantity") return typeof value === "object" ? undefined : canonicalQuantity(String(value));
  if (typeof value === "boolean") return type === "boolean" ? value : undefined;
  if (typeof value === "bigint") return format === "int64" ? value : undefined;
  if (typeof value === "number") {
    const fits = Number.isInteger(value) && (format === "int64" || value === (value | 0));
    return fits && (type ?? "integer") === "integer" ? value : undefined;
  }
  if (typeof value !== "string" || (type ?? "string") !== "string") return undefined;
  if (format === "byte") return BASE64.test(value) && value.replace(/\s/g, "").length % 4 === 0 ? value : undefined;
  if (format === undefined) return value;
  const [isTime, fraction] = TIME.exec(value) ?? [];
  if (!isTime || Number.isNaN(Date.parse(value))) return undefined;
  const seconds = formatTime(Date.parse(value));
  return format === "date-time" ? seconds : fraction?.length === 7 ? seconds.replace("Z", `${fraction}Z`) : undefined;
}

function isEmpty(value: unknown): boolean {
  if (typeof value !== "object") return !value;
  for (const _ in value) return false;
  return true;
}

const defaulted = new WeakMap<object, [string, Schema][]>();

function fieldsWithDefaults({ properties }: Schema): [string, Schema][] {
  if (!properties) return [];
  const fields = defaulted.get(properties) ?? Object.entries(properties).filter(([, it]) => it.default !== undefined);
  defaulted.set(properties, fields);
  return fields;
}

const bare = new WeakMap<Schema, Schema>();

export function withoutDefaults(schema: Schema): Schema {
  const { properties, items, additionalProperties: more } = schema;
  const stripped = bare.get(schema) ?? {
    ...schema,
    default: undefined,
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([name, it]) => [name, withoutDefaults(it)])),
    items: items && withoutDefaults(items),
    additionalProperties: typeof more === "object" ? withoutDefaults(more) : more,
  };
  bare.set(schema, stripped);
  return stripped;
}

/** A custom resource pruned and defaulted by its schema. Wrong types are left for validation to report. */
export function decodeCustom(value: unknown, schema: Schema | undefined, path: string, unknown: string[]): unknown {
  if (Array.isArray(value) && schema?.items) {
    const { items } = schema;
    return value.map((item, at) =>
      decodeCustom(item === null && !items.nullable ? (items.default ?? null) : item, items, `${path}[${at}]`, unknown),
    );
  }
  if (!isRecord(value) || !schema) return value;
  const isResource = path === "" || schema["x-kubernetes-embedded-resource"];
  const keepsAll = schema["x-kubernetes-preserve-unknown-fields"] || schema.additionalProperties === true;
  const decoded: JsonObject = {};
  for (const name of new Set([...Object.keys(value), ...fieldsWithDefaults(schema).map(([it]) => it)])) {
    const field = fieldSchema(schema, name);
    const given = own(value, name);
    const inner = given === undefined || (given === null && field && !field.nullable) ? field?.default : given;
    const innerPath = path ? `${path}.${name}` : name;
    if (inner === undefined) continue;
    if (isResource && name === "metadata") {
      decoded[name] = decodeBuiltIn(inner ?? {}, builtInSchema("meta.ObjectMeta"), innerPath, unknown);
    } else if (field || keepsAll || (isResource && (name === "apiVersion" || name === "kind"))) {
      setField(decoded, name, decodeCustom(inner, field, innerPath, unknown));
    } else {
      unknown.push(innerPath);
    }
  }
  return decoded;
}
