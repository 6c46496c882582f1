/** The API server reads a schema's pattern with Go's regexp package, of which re2js is a port. */
import { RE2JS } from "re2js";
import { messageOf } from "../../api/errors.ts";
import type { Schema } from "./schema.ts";

const compiled = new WeakMap<Schema, RE2JS>();

function compile(schema: Schema): RE2JS {
  const pattern = compiled.get(schema) ?? RE2JS.compile(schema.pattern ?? "");
  compiled.set(schema, pattern);
  return pattern;
}

/** Why Go cannot compile the schema's pattern, or undefined if it can. */
export function patternErrorOf(schema: Schema): string | undefined {
  try {
    if (schema.pattern) compile(schema);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Whether the schema's pattern, if it has one, matches anywhere in the text. */
export function matchesPattern(schema: Schema, text: string): boolean {
  return !schema.pattern || compile(schema).test(text);
}
