/** CEL rules, which the API server checks on each write. */
import * as z from "zod";

export interface CelRule {
  /** True for a good value, which is `self`. A rule that names `oldSelf` is checked only on an update. */
  rule: string;
  message?: string;
  /** CEL that gives the message. It wins over `message`. */
  messageExpression?: string;
  /** Default: `FieldValueInvalid`. */
  reason?: "FieldValueInvalid" | "FieldValueForbidden" | "FieldValueRequired" | "FieldValueDuplicate";
  /** The field to blame, from the rule's own place, such as `.replicas`. */
  fieldPath?: string;
  /** Checks a rule that names `oldSelf` on a create too. `oldSelf` is then a CEL optional. */
  optionalOldSelf?: boolean;
}

/**
 * A CEL rule, for any schema's `.check()`. Unlike zod's metadata, checks add up, and outlive `.extend()`. Only a real
 * API server runs the rule: parsing and the sandbox do not.
 *
 * @example
 * const size = z.int().check(schemas.rule("self >= oldSelf", { message: "cannot shrink" }));
 */
export function rule(expression: string, options: Omit<CelRule, "rule"> = {}): z.core.$ZodCheck<unknown> {
  const celRule: CelRule = { rule: expression, ...options };
  return Object.assign(
    z.check(() => {}),
    { celRule },
  );
}

/** A schema's rules, and those of the schemas that it wraps or pipes, since they all describe the same field. */
export function rulesOn(schema: z.core.$ZodType): CelRule[] {
  const def: z.core.$ZodTypeDef & Partial<Record<"innerType" | "in" | "out", z.core.$ZodType>> = schema._zod.def;
  const inner = [def.innerType, def.in, def.out].flatMap((it) => (it ? rulesOn(it) : []));
  return [...inner, ...(def.checks ?? []).flatMap((check) => (check as { celRule?: CelRule }).celRule ?? [])];
}
