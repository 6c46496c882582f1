import { isIPv4, isIPv6 } from "node:net";
import { isRecord } from "../../api/objects.ts";
import { formatJson } from "../../documents/json.ts";
import { own, same } from "../json.ts";
import { type Fault, fault, required } from "../refusal.ts";
import { matchesPattern } from "./patterns.ts";
import { fieldSchema, type Schema } from "./schema.ts";

const FORMATS: Record<string, (text: string) => boolean> = {
  "date-time": (text) =>
    /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text) && !Number.isNaN(Date.parse(text)),
  date: (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)),
  uuid: (text) => /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i.test(text),
  byte: (text) => /^[A-Za-z0-9+/]*={0,2}$/.test(text) && text.length % 4 === 0,
  ipv4: isIPv4,
  ipv6: isIPv6,
};

/** Checks a value against its schema. As on the real server, a value that an update leaves alone always passes. */
export function validate(value: unknown, schema: Schema, path: string, old?: unknown): Fault[] {
  if (same(value, old) || (value === null && (schema.nullable || schema.default === null))) return [];
  if (!hasType(value, schema)) {
    return [fault(path, typeOf(value), `must be of type ${schema.type ?? "integer or string"}`, "TypeInvalid")];
  }
  const faults = [...checkAlternatives(value, schema, path), ...checkContent(value, schema, path, old)];
  if (schema.enum && !schema.enum.some((allowed) => same(allowed, value))) {
    const allowed = schema.enum.map((it) => formatJson(it)).join(", ");
    faults.push(fault(path, value, `supported values: ${allowed}`, "NotSupported"));
  }
  return faults;
}

function typeOf(value: unknown): string {
  if (typeof value === "bigint" || Number.isInteger(value)) return "integer";
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function hasType(value: unknown, schema: Schema): boolean {
  const type = typeOf(value);
  if (schema["x-kubernetes-int-or-string"]) return type === "integer" || type === "string";
  return !schema.type || schema.type === type || (schema.type === "number" && type === "integer");
}

function checkAlternatives(value: unknown, { allOf = [], anyOf, oneOf, not }: Schema, path: string): Fault[] {
  const passing = (schemas: Schema[]): number => schemas.filter((it) => validate(value, it, path).length === 0).length;
  const faults = allOf.flatMap((part) => validate(value, part, path));
  if (anyOf && passing(anyOf) === 0) faults.push(fault(path, value, "must match at least one schema of anyOf"));
  if (oneOf && passing(oneOf) !== 1) faults.push(fault(path, value, "must match exactly one schema of oneOf"));
  if (not && passing([not]) === 1) faults.push(fault(path, value, "must not match the schema of not"));
  return faults;
}

function checkContent(value: unknown, schema: Schema, path: string, old: unknown): Fault[] {
  if (typeof value === "number" || typeof value === "bigint") return checkNumber(Number(value), schema, path);
  if (typeof value === "string") return checkText(value, schema, path);
  if (Array.isArray(value)) return checkList(value, schema, path, Array.isArray(old) ? old : []);
  if (!isRecord(value)) return [];
  const under = (name: string): string => (path ? `${path}.${name}` : name);
  const names = Object.keys(value);
  const faults = checkSize(names.length, schema.minProperties, schema.maxProperties, "properties", path);
  for (const name of schema.required ?? []) if (!Object.hasOwn(value, name)) faults.push(required(under(name)));
  for (const name of names) {
    const field = fieldSchema(schema, name);
    if (!field || value[name] === undefined) continue;
    for (const found of validate(value[name], field, under(name), isRecord(old) ? own(old, name) : undefined)) {
      faults.push(found);
    }
  }
  return faults;
}

function checkSize(size: number, min = 0, max = Infinity, unit: string, path: string): Fault[] {
  if (size > max) {
    return [fault(path, size, `must have at most ${max} ${unit}`, unit === "characters" ? "TooLong" : "TooMany")];
  }
  return size < min ? [fault(path, size, `must have at least ${min} ${unit}`)] : [];
}

function checkNumber(value: number, schema: Schema, path: string): Fault[] {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const broken = [
    (exclusiveMinimum ? value <= minimum : value < minimum) &&
      `be greater than ${exclusiveMinimum ? "" : "or equal to "}${minimum}`,
    (exclusiveMaximum ? value >= maximum : value > maximum) &&
      `be less than ${exclusiveMaximum ? "" : "or equal to "}${maximum}`,
    multipleOf &&
      Math.abs(value / multipleOf - Math.round(value / multipleOf)) > 1e-9 &&
      `be a multiple of ${multipleOf}`,
  ];
  return broken.filter(Boolean).map((rule) => fault(path, value, `should ${rule}`));
}

function checkText(value: string, schema: Schema, path: string): Fault[] {
  const { minLength, maxLength, pattern, format = "" } = schema;
  const faults =
    minLength || maxLength !== undefined ? checkSize([...value].length, minLength, maxLength, "characters", path) : [];
  if (faults.length === 0 && !matchesPattern(schema, value)) {
    faults.push(fault(path, value, `should match '${pattern}'`));
  }
  if (own(FORMATS, format)?.(value) === false) {
    faults.push(fault(path, value, `must be of type ${format}`, "TypeInvalid"));
  }
  return faults;
}

function checkList(list: unknown[], schema: Schema, path: string, old: unknown[]): Fault[] {
  const { items, "x-kubernetes-list-type": listType, "x-kubernetes-list-map-keys": keys } = schema;
  const identify = (item: unknown): string => formatJson(keys && isRecord(item) ? keys.map((key) => item[key]) : item);
  const before = new Map(keys && old.map((item) => [identify(item), item]));
  // Built-in kinds have their own rules on repeats, and tolerate some.
  const mustDiffer = (listType === "set" || listType === "map") && schema.omitsEmpty === undefined;
  const seen = new Set<string>();
  return list
    .flatMap((item, at) => {
      const id = keys || mustDiffer ? identify(item) : "";
      const repeats = mustDiffer && seen.has(id) ? [fault(`${path}[${at}]`, item, "repeated", "Duplicate")] : [];
      seen.add(id);
      return [...repeats, ...(items ? validate(item, items, `${path}[${at}]`, before.get(id)) : [])];
    })
    .concat(checkSize(list.length, schema.minItems, schema.maxItems, "items", path));
}
