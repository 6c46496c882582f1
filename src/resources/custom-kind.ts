import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { InvalidSpecError } from "../api/errors.ts";
import type { CustomResourceDefinition } from "../api/kinds.ts";
import { type Draft, type Namespaced, nestsDeeperThan, type Stored, type WrittenAs } from "../api/objects.ts";
import { defineKind, type Kind, type KindDefinition, resourceName } from "../api/view.ts";
import type { CelRule } from "./cel.ts";
import type { WithDefaults } from "./defaults.ts";
import { KEEPS_UNKNOWN, openApiSchemaOf, type Schema } from "./openapi.ts";

/** A column of `kubectl get`. */
export interface Column {
  name: string;
  type: "string" | "integer" | "number" | "boolean" | "date";
  jsonPath: string;
  description?: string;
  /** Above 0, it shows only with `-o wide`. */
  priority?: number;
}

export interface ResourceDefinition<Spec extends z.ZodType, Status extends z.ZodType> extends KindDefinition {
  shortNames?: string[];
  description?: string;
  spec: Spec;
  /** Without one, the kind has no status subresource. */
  status?: Status;
  /** On the whole object, where `self` has `spec`, `status` and `metadata.name`. For a field, use `schemas.rule`. */
  rules?: CelRule[];
  /** For `kubectl get`. Age is added. */
  columns?: Column[];
  /** For `kubectl scale` and autoscalers. Each is a path such as `.spec.replicas`. */
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
}

type ObjectWith<Spec, Status, IsNamespaced> = [IsNamespaced] extends [true]
  ? Namespaced<{ spec: Spec; status?: Status }>
  : Stored<{ spec: Spec; status?: Status }>;

/** A kind that comes with its definition. */
export type CustomKind<
  Spec extends z.ZodType = z.ZodType,
  Status extends z.ZodType = z.ZodType,
  IsNamespaced extends boolean = boolean,
> = Kind<
  ObjectWith<WithDefaults<Spec>, z.input<Status>, IsNamespaced> &
    WrittenAs<Stored<{ spec: z.input<Spec>; status?: z.input<Status> }>>
> & {
  /** The CustomResourceDefinition. Throws a TypeError for a schema that a CRD cannot express, and names the field. */
  definition(): Draft<CustomResourceDefinition> & { metadata: { name: string } };
  /** The spec with its defaults and transforms. Throws an InvalidSpecError for what the server could not check. */
  readSpec(object: { spec?: unknown }): z.output<Spec>;
};

/** Far above any real spec. The server stores 10,000 levels, which would overflow the stack of most code that walks them. */
const DEEPEST_SPEC = 100;

/**
 * Defines a custom resource once, for its type, its CRD and its checks. It installs nothing: apply `definition()`.
 *
 * Objects are typed as the server stores them, with the defaults of the CRD filled in. The server cannot run zod's
 * refinements and transforms, so call `readSpec(object)` for those. To set conditions, the status needs `conditions`.
 *
 * @example
 * const Backup = defineResource({
 *   apiVersion: "example.com/v1",
 *   kind: "Backup",
 *   plural: "backups",
 *   spec: z.object({ database: z.string(), keep: z.int().min(1).default(7) }),
 *   status: z.object({ conditions: schemas.conditions.optional() }),
 * });
 * await client.apply(CustomResourceDefinition, Backup.definition());
 */
export function defineResource<Spec extends z.ZodType, Status extends z.ZodType = z.ZodNever>(
  given: ResourceDefinition<Spec, Status> & { namespaced?: true },
): CustomKind<Spec, Status, true>;
/** Defines a custom resource whose objects are in no namespace, or whose scope is known only at run time. */
export function defineResource<Spec extends z.ZodType, Status extends z.ZodType = z.ZodNever>(
  given: ResourceDefinition<Spec, Status>,
): CustomKind<Spec, Status>;
export function defineResource(given: ResourceDefinition<z.ZodType, z.ZodType>): CustomKind {
  const { shortNames, spec, status, columns = [], scale } = given;
  const view = defineKind<{ spec: unknown; status?: unknown }>(given);
  const { apiVersion, group, kind, plural, namespaced } = view.resource;
  const age = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };
  const definition: CustomKind["definition"] = () => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: resourceName(view.resource) },
    spec: {
      group,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural, singular: kind.toLowerCase(), shortNames },
      versions: [
        {
          name: apiVersion.slice(group.length + 1),
          served: true,
          storage: true,
          subresources: status && { status: {}, scale },
          additionalPrinterColumns: columns.some(({ name }) => name === age.name) ? columns : [...columns, age],
          schema: { openAPIV3Schema: rootSchemaOf(given) },
        },
      ],
    },
  });
  return Object.assign(view, {
    definition,
    readSpec: (object: { spec?: unknown }) => readAs(spec, object.spec, "spec"),
  });
}

function rootSchemaOf(given: ResourceDefinition<z.ZodType, z.ZodType>): object {
  const { kind, description, spec, status, rules = [], scale = {} } = given;
  const schema = openApiSchemaOf(z.object({ spec, ...(status && { status: status.optional() }) }), kind);
  for (const [key, path] of Object.entries<string | undefined>(scale)) {
    // The server takes any path, and then drops what `kubectl scale` writes there.
    if (path === undefined || keeps(schema, path.split(".").slice(1))) continue;
    throw new TypeError(`${kind}: scale.${key}: got "${path}", expected the path of a field, such as .spec.replicas`);
  }
  return { description, ...schema, ...(rules.length > 0 && { "x-kubernetes-validations": rules }) };
}

function keeps(schema: Schema, [name, ...rest]: string[]): boolean {
  if (name === undefined) return true;
  const field = schema.properties?.[name] ?? (schema.additionalProperties as Schema | undefined);
  return field ? keeps(field, rest) : !!schema[KEEPS_UNKNOWN];
}

/** Parses a part of an object, which is at `path`. Throws an InvalidSpecError. */
export function readAs<Schema extends z.ZodType>(schema: Schema, value: unknown, path: string): z.output<Schema> {
  if (nestsDeeperThan(DEEPEST_SPEC, value)) {
    throw new InvalidSpecError(`${path}: it nests deeper than the limit of ${DEEPEST_SPEC} levels`);
  }
  let result = schema.safeParse(value);
  // A field that the schema calls a number gets the nearest one, if it was stored with more digits than that has.
  const numbers = result.error?.issues.filter((it) => it.code === "invalid_type" && it.expected === "number") ?? [];
  if (numbers.length > 0) result = schema.safeParse(withNumbersAt(value, numbers));
  if (result.success) return result.data;
  const faults = result.error.issues.map(
    (issue) => `${toDotPath([...path.split("."), ...issue.path])}: ${issue.message}`,
  );
  throw new InvalidSpecError(faults.slice(0, 10).join("; "));
}

/** A copy in which each bigint at one of these paths is a number. */
function withNumbersAt(value: unknown, places: { path: PropertyKey[] }[]): unknown {
  type Tree = Record<PropertyKey, unknown>;
  const root = structuredClone({ value });
  for (const { path } of places) {
    const steps = ["value", ...path];
    const last = steps.pop() as PropertyKey;
    const parent = steps.reduce((at: Tree | undefined, step) => at?.[step] as Tree | undefined, root);
    if (typeof parent?.[last] === "bigint") parent[last] = Number(parent[last]);
  }
  return root.value;
}
