/**
 * Helm types a value by how it was given. `--set` makes text of 0.05, and a number of the tag 20270102.
 * `--set-string` makes text of everything. So the chart's schema must take each value in those forms too.
 */

interface Schema {
  type?: string | string[];
  pattern?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | false;
  items?: Schema;
}

/** No leading zero, which some readers take for octal. */
const AS_TEXT: Record<string, string> = {
  boolean: "^(true|false)$",
  integer: "^(0|[1-9][0-9]*)$",
  number: "^((0|[1-9][0-9]*)(\\.[0-9]*)?|\\.[0-9]+)([eE][+-]?[0-9]+)?$",
};

/** Helm stores a release's numbers as floats, so a longer one would change at the next `--reuse-values`. */
const EXACT = { minimum: -Number.MAX_SAFE_INTEGER, maximum: Number.MAX_SAFE_INTEGER };

export function asHelmGivesIt(schema: Schema): Schema {
  const { properties, additionalProperties, items } = schema;
  return {
    ...schema,
    ...otherFormsOf(schema),
    ...(properties && {
      properties: Object.fromEntries(Object.entries(properties).map(([key, it]) => [key, asHelmGivesIt(it)])),
    }),
    ...(additionalProperties && { additionalProperties: asHelmGivesIt(additionalProperties) }),
    // Lists of text name namespaces. A values file reads 010 as 8, and a rule must not miss one that it should spare.
    ...(items && items.type !== "string" && { items: asHelmGivesIt(items) }),
  };
}

function otherFormsOf({ type = [], pattern }: Schema): object {
  const types = [type].flat();
  const [usual = ""] = types;
  if (AS_TEXT[usual]) return { type: [...types, "string"], pattern: AS_TEXT[usual] };
  if (usual !== "string" || types.includes("number")) return {};
  // Only durations have a pattern, and 0 is the only one with no unit.
  return { type: [...types, "integer"], ...(pattern ? { minimum: 0, maximum: 0 } : EXACT) };
}
