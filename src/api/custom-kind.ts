import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { InputError } from "./errors.ts";
import type { CustomResourceDefinition } from "./kinds.ts";
import type { Draft, Stored } from "./objects.ts";
import { openApiSchemaOf } from "./openapi.ts";
import { defineKind, type Kind, type KindDefinition, resourceName } from "./view.ts";

export interface ResourceDefinition<Spec extends z.ZodType, Status extends z.ZodType> extends KindDefinition {
  shortNames?: string[];
  description?: string;
  spec: Spec;
  status: Status;
  /** For `kubectl get`. Age is added. */
  columns?: { name: string; type: "string" | "integer" | "boolean" | "date"; jsonPath: string; priority?: number }[];
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
}

/** A kind that comes with its definition. */
export type CustomKind<Spec extends z.ZodType = z.ZodType, Status extends z.ZodType = z.ZodType> = Kind<
  Stored<{ spec: z.input<Spec>; status?: z.input<Status> }>
> & {
  definition(): Draft<CustomResourceDefinition> & { metadata: { name: string } };
  /** The spec with its defaults and transforms. Throws an InvalidSpecError for what the server could not check. */
  readSpec(object: { spec?: unknown }): z.output<Spec>;
};

/** Its message names each field at fault. */
export class InvalidSpecError extends InputError {}

/** Defines a custom resource once, for its type, its CRD and its checks. */
export function defineResource<Spec extends z.ZodType, Status extends z.ZodType>(
  given: ResourceDefinition<Spec, Status>,
): CustomKind<Spec, Status> {
  const { shortNames, description, spec, status, columns = [], scale } = given;
  const view = defineKind<{ spec: z.input<Spec>; status?: z.input<Status> }>(given);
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
          subresources: { status: {}, scale },
          additionalPrinterColumns: [...columns, age],
          schema: {
            openAPIV3Schema: { description, ...openApiSchemaOf(z.object({ spec, status: status.optional() })) },
          },
        },
      ],
    },
  });
  return Object.assign(view, {
    definition,
    readSpec: (object: { spec?: unknown }) => readAs(spec, object.spec, "spec"),
  });
}

/** Parses a part of an object, which is at `path`. Throws an InvalidSpecError. */
export function readAs<Schema extends z.ZodType>(schema: Schema, value: unknown, path: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.map(
    (issue) => `${toDotPath([...path.split("."), ...issue.path])}: ${issue.message}`,
  );
  throw new InvalidSpecError(faults.slice(0, 10).join("; "));
}
