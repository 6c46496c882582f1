import type * as z from "zod";

/**
 * The kinds of value that flags treat specially. A boolean's flag needs no value, the repeats of a list's or a map's
 * flag add up, and a duration is shown with a unit.
 */
export type ValueKind = "boolean" | "duration" | "list" | "map";

/** The kind is kept in zod's metadata, which `refine` and `describe` pass on to the type that they make. */
export function withKind<Type extends z.ZodType>(valueKind: ValueKind, type: Type): Type {
  return type.meta({ ...type.meta(), valueKind });
}

export function kindOf(type: z.ZodType): ValueKind | undefined {
  return type.meta()?.valueKind as ValueKind | undefined;
}
