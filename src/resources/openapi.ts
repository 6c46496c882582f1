/** From zod to the structural schema that a CustomResourceDefinition needs. */
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { $ZodRegistry } from "zod/v4/core";
import { isRecord } from "../api/objects.ts";
import { rulesOn } from "./cel.ts";
import { foreignPartOf } from "./patterns.ts";

export interface Schema {
  properties?: Record<string, Schema>;
  required?: string[];
  enum?: unknown[];
  [keyword: string]: unknown;
}

export const KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields";
const RULES = "x-kubernetes-validations";
/** Left where zod finds a fault, and thrown by the walk that knows the field's path. */
const FAULT = "x-trimtab-fault";

const words = (text: string): Set<string> => new Set(text.split(/\s+/));
const KEYWORDS = words(`type format title description default example externalDocs nullable enum required not pattern
  minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
  minProperties maxProperties`);
const MARKERS = words(`${RULES} ${KEEPS_UNKNOWN} x-kubernetes-int-or-string x-kubernetes-embedded-resource
  x-kubernetes-list-type x-kubernetes-list-map-keys x-kubernetes-map-type`);
/** The server warns of any other. */
const FORMATS = words(`int32 int64 float double byte password date date-time datetime duration uri email hostname ipv4
  ipv6 cidr mac uuid uuid3 uuid4 uuid5 bsonobjectid isbn isbn10 isbn13 creditcard ssn hexcolor rgbcolor k8s-short-name
  k8s-long-name`);

/** zod makes a reference of a schema that has an id, and a CRD can have no references. */
class MetadataWithoutIds extends $ZodRegistry<z.core.GlobalMeta> {
  override get(schema: z.core.$ZodType): z.core.GlobalMeta {
    const { id: _id, ...metadata } = z.globalRegistry.get(schema) ?? {};
    return metadata;
  }
}

/**
 * Describes what the schema takes in. Refinements and transforms are left to whoever parses the object.
 * Throws a TypeError for what a CRD cannot say, with the field's path from `name`.
 */
export function openApiSchemaOf(schema: z.ZodType, name: string): Schema {
  const converted = z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    metadata: new MetadataWithoutIds(),
    unrepresentable: ({ message }) => ({ [FAULT]: `${message}. Store it as text or a number` }),
    override: ({ zodSchema, jsonSchema }) => annotate(zodSchema, jsonSchema as Schema),
  });
  return structural(converted as Schema, name);
}

function annotate(source: z.core.$ZodType, schema: Schema): void {
  // A schema starts with what it wraps, and with what it was derived from.
  const rules = new Set([...((schema[RULES] ?? []) as unknown[]), ...rulesOn(source)]);
  if (rules.size > 0) schema[RULES] = [...rules];
  for (const check of source._zod.def.checks ?? []) {
    const { format, pattern } = check._zod.def as Partial<z.core.$ZodCheckRegexDef>;
    if (format !== "regex" || !pattern) continue;
    const part = foreignPartOf(pattern.source) ?? /[ims]/.exec(pattern.flags)?.[0].replace(/^/, "the flag ");
    if (part) schema[FAULT] = `the API server cannot read ${part} in ${pattern}. Do without it, or use .refine()`;
  }
}

function refuse(path: string, why: string): never {
  throw new TypeError(`${path}: ${why}`);
}

function structural(given: Schema, path: string): Schema {
  if (given[FAULT]) refuse(path, String(given[FAULT]));
  const parts = (given.allOf ?? []) as Schema[];
  if ([given, ...parts].some((it) => it.$ref)) {
    refuse(path, "a custom resource's schema cannot contain itself. Use z.unknown() where it repeats");
  }
  if (parts.some((it) => !it.pattern)) refuse(path, "a custom resource can have no intersection but of plain objects");
  const schema = keywordsOf(given, path);
  const patterns = parts.flatMap(({ pattern }) => (foreignPartOf(String(pattern)) ? [] : { pattern }));
  if (patterns.length > 0) schema.allOf = patterns;

  const choices = ((given.anyOf ?? given.oneOf) as Schema[] | undefined)?.map((it) => structural(it, path));
  if (choices) return allowingNull(joined(unionOf(choices, path), schema));
  if (schema["x-kubernetes-int-or-string"]) return schema;
  if (schema.type === undefined) return allowingNull(keepingUnknown(schema));
  if (isRecord(given.items)) schema.items = structural(given.items, `${path}[]`);
  const fields = Object.entries(given.properties ?? {});
  if (fields.length > 0) {
    schema.properties = Object.fromEntries(fields.map(([name, it]) => [name, structural(it, `${path}.${name}`)]));
  }
  const others = given.patternProperties ? {} : given.additionalProperties;
  if (!isRecord(others)) return allowingNull(schema);
  // The server cannot give a type to the other fields of an object that names some.
  if (fields.length > 0 || Object.keys(others).length === 0) return keepingUnknown(schema);
  return { ...schema, additionalProperties: structural(others, `${path}.*`) };
}

/** Those that say nothing of a schema's parts. */
function keywordsOf(given: Schema, path: string): Schema {
  const stranger = Object.keys(given).find((key) => key.startsWith("x-kubernetes-") && !MARKERS.has(key));
  if (stranger) refuse(path, `got the marker ${stranger}, expected one of ${[...MARKERS].join(", ")}`);
  const schema: Schema = Object.fromEntries(
    Object.entries(given).filter(([key]) => KEYWORDS.has(key) || MARKERS.has(key)),
  );
  // zod bounds every integer by what a double can hold.
  for (const bound of ["minimum", "maximum"]) {
    if (Math.abs(Number(schema[bound])) === Number.MAX_SAFE_INTEGER) delete schema[bound];
  }
  if (!FORMATS.has(String(schema.format))) delete schema.format;
  // It is one of zod's own, and so is left to parsing. zod's duration is ISO 8601's, and the server's is Go's.
  if (foreignPartOf(String(schema.pattern ?? ""))) {
    delete schema.pattern;
    if (schema.format === "duration") delete schema.format;
  }
  return schema;
}

const keepingUnknown = (schema: Schema): Schema => ({ ...schema, [KEEPS_UNKNOWN]: true });

/** The server holds null to a field's own `enum`, where kubectl can refuse to list it, but not to `allOf`. */
function allowingNull(schema: Schema): Schema {
  const { enum: all = [], ...rest } = schema;
  const values = all.filter((it) => it !== null);
  if (values.length === 0 || !(schema.nullable || all.includes(null))) return schema;
  return { ...rest, nullable: true, allOf: [{ enum: values }] };
}

function joined(inner: Schema, outer: Schema): Schema {
  const rules = [inner, outer].flatMap((it) => it[RULES] ?? []);
  return { ...inner, ...outer, ...(rules.length > 0 && { [RULES]: rules }) };
}

/** One schema that takes whatever any of the choices does. */
function unionOf(choices: Schema[], path: string): Schema {
  const others = choices.filter((it) => !isDeepStrictEqual(it.enum, [null]));
  const [first = {}] = others;
  if (others.length < choices.length) return { ...unionOf(others, path), nullable: true };
  const areAlikeBut = (...keys: string[]): boolean => {
    const blank = Object.fromEntries(keys.map((key) => [key, undefined]));
    return choices.every((it) => isDeepStrictEqual({ ...it, ...blank }, { ...first, ...blank }));
  };
  if (areAlikeBut("description")) return first;
  if (choices.every((it) => it.enum) && areAlikeBut("description", "enum")) {
    return { ...first, enum: [...new Set(choices.flatMap((it) => it.enum))] };
  }
  if (choices.some((it) => it[RULES])) refuse(path, "put a CEL rule on the whole union, and not on one of its choices");
  const nullable = choices.some((it) => it.nullable) && { nullable: true };
  const types = String([...new Set(choices.map(({ type }) => type))].sort());
  if (types === "integer,string") return { ...nullable, "x-kubernetes-int-or-string": true };
  // Kubernetes has no type for these, but the server can keep a field of any.
  if (types === "number,string") return keepingUnknown({ ...nullable });
  if (types === "object" && choices.every((it) => it.properties)) return { ...nullable, ...oneObjectOf(choices, path) };
  if (["string", "integer", "number"].includes(types)) return { ...nullable, type: types };
  return refuse(
    path,
    `a custom resource can have no union or tuple of ${types.replaceAll(",", " and ") || "these"}. Use an object with a field for each`,
  );
}

/** It has the fields of all, and `anyOf` says which go together. */
function oneObjectOf(choices: Schema[], path: string): Schema {
  const names = new Set(choices.flatMap((it) => Object.keys(it.properties ?? {})));
  const properties = Array.from(names, (name) => {
    const fields = choices.map((it) => it.properties?.[name]);
    // The server would fill one choice's default into every other.
    const isShared = fields.every((it) => isDeepStrictEqual(it?.default, fields[0]?.default));
    const present = fields.filter((it) => it !== undefined);
    const plain = isShared ? present : present.map(({ default: _default, ...field }) => field);
    return [name, allowingNull(unionOf(plain, `${path}.${name}`))];
  });
  const anyOf = choices.map(({ properties = {}, required }) => {
    const tags = Object.entries(properties).flatMap(([name, it]) => (it.enum ? [[name, { enum: it.enum }]] : []));
    return { ...(tags.length > 0 && { properties: Object.fromEntries(tags) }), ...(required && { required }) };
  });
  const schema = { type: "object", properties: Object.fromEntries(properties), anyOf };
  return choices.some((it) => it[KEEPS_UNKNOWN]) ? keepingUnknown(schema) : schema;
}
