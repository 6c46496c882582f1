/** From zod to the structural schema that a CustomResourceDefinition needs. */
import * as z from "zod";
import { isRecord } from "./objects.ts";

type Schema = Record<string, unknown>;

const KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields";

/** Describes what the schema takes in. Refinements and transforms are left to whoever parses the object. */
export function openApiSchemaOf(schema: z.ZodType): Schema {
  return structural(z.toJSONSchema(schema, { target: "openapi-3.0", io: "input", cycles: "throw" }), "");
}

function structural(given: Schema, path: string): Schema {
  const { properties, items, additionalProperties, anyOf, oneOf, propertyNames: _keys, ...schema } = given;
  // zod bounds every integer by what a double can hold.
  for (const bound of ["minimum", "maximum"]) {
    if (Math.abs(Number(schema[bound])) === Number.MAX_SAFE_INTEGER) delete schema[bound];
  }
  const choices = (anyOf ?? oneOf) as Schema[] | undefined;
  if (choices) {
    const types = String(choices.map(({ type }) => type).sort());
    if (types === "integer,string") return { ...schema, "x-kubernetes-int-or-string": true };
    // Kubernetes has no type for these, but the server can keep a field of any.
    if (types === "number,string") return { ...schema, [KEEPS_UNKNOWN]: true };
    throw new TypeError(`${path}: a custom resource can have no union, except of a number and a string`);
  }
  if (schema.type === undefined) return { ...schema, [KEEPS_UNKNOWN]: true };
  if (isRecord(items)) schema.items = structural(items, `${path}[]`);
  const fields = Object.entries(properties ?? {});
  if (fields.length > 0) {
    schema.properties = Object.fromEntries(fields.map(([name, it]) => [name, structural(it, `${path}.${name}`)]));
  }
  if (!isRecord(additionalProperties)) return schema;
  return Object.keys(additionalProperties).length === 0
    ? { ...schema, [KEEPS_UNKNOWN]: true }
    : { ...schema, additionalProperties: structural(additionalProperties, `${path}.*`) };
}
