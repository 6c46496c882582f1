import { CustomResourceDefinition } from "../../api/kinds.ts";
import { isRecord } from "../../api/objects.ts";
import { defineKind } from "../../api/view.ts";
import { formatJson } from "../../documents/json.ts";
import { type ApiObject, fieldAt } from "../json.ts";
import { type Fault, fault, required, unsupported } from "../refusal.ts";
import { builtInSchema } from "../schema/built-in.ts";
import { patternErrorOf } from "../schema/patterns.ts";
import type { Schema } from "../schema/schema.ts";
import { checkUnchanged } from "./checks.ts";
import type { Column, Rules, ServedKind } from "./rules.ts";

type Version = CustomResourceDefinition["spec"]["versions"][number];

export interface DefinitionOptions {
  /** Accepts definitions with CEL rules, and does not enforce those. By default they are refused. */
  ignoreCelRules?: boolean | undefined;
}

export function definitionRules({ ignoreCelRules }: DefinitionOptions): Rules<CustomResourceDefinition> {
  return {
    resource: CustomResourceDefinition.resource,
    shortNames: ["crd", "crds"],
    hasStatus: true,
    needsVersion: true,
    intentOf: ({ spec }) => spec,
    defaults({ spec }) {
      spec.names.singular ??= spec.names.kind.toLowerCase();
      spec.names.listKind ??= `${spec.names.kind}List`;
      spec.conversion ??= { strategy: "None" };
    },
    prepare(definition, old, server) {
      const { names, versions = [], conversion } = definition.spec;
      if (conversion?.strategy === "Webhook") throw unsupported("conversion webhooks (spec.conversion.strategy)");
      for (const [path, schema] of versions.flatMap((version, at) => [...walk(schemaOf(version), schemaPath(at))])) {
        if (schema["x-kubernetes-validations"] && !ignoreCelRules) {
          throw unsupported(
            `CEL rules, as at ${path}.x-kubernetes-validations. Set ignoreCelRules to go on without them`,
          );
        }
      }
      const accepted = (type: string, reason: string, message: string) => ({
        type,
        status: "True",
        reason,
        message,
        lastTransitionTime: server.now(),
      });
      definition.status = {
        acceptedNames: names,
        storedVersions: [
          ...new Set([
            ...(definition.status?.storedVersions ?? []),
            ...versions.flatMap((it) => (it.storage ? it.name : [])),
          ]),
        ],
        conditions: old?.status?.conditions ?? [
          accepted("NamesAccepted", "NoConflicts", "no conflicts found"),
          accepted("Established", "InitialNamesAccepted", "the initial names have been accepted"),
        ],
      };
    },
    validate: checkDefinition,
  };
}

function schemaOf({ schema }: Version): Schema | undefined {
  return schema?.openAPIV3Schema as Schema | undefined;
}

function schemaPath(at: number): string {
  return `spec.versions[${at}].schema.openAPIV3Schema`;
}

function* walk(schema: unknown, path: string): Generator<[string, Schema]> {
  if (!isRecord(schema)) return;
  yield [path, schema];
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    yield* walk(field, `${path}.properties[${name}]`);
  }
  for (const name of ["items", "additionalProperties"]) yield* walk(schema[name], `${path}.${name}`);
}

/** Checks the patterns of a schema, of its fields, and of the alternatives that any of those has. */
function checkPatterns(root: Schema | undefined, rootPath: string): Fault[] {
  return [...walk(root, rootPath)].flatMap(([path, schema]) => {
    const faults = checkPatterns(schema.not, `${path}.not`);
    for (const keyword of ["allOf", "anyOf", "oneOf"] as const) {
      faults.push(...(schema[keyword] ?? []).flatMap((part, at) => checkPatterns(part, `${path}.${keyword}[${at}]`)));
    }
    const error = patternErrorOf(schema);
    if (error) faults.push(fault(`${path}.pattern`, schema.pattern, `must be a valid regular expression: ${error}`));
    return faults;
  });
}

function checkDefinition(definition: CustomResourceDefinition, old: CustomResourceDefinition | undefined): Fault[] {
  const { group, names, scope, versions = [] } = definition.spec;
  const faults = checkUnchanged(definition, old, "spec.scope", "spec.names.kind");
  const { name } = definition.metadata;
  if (name !== `${names.plural}.${group}`) {
    faults.push(fault("metadata.name", name, 'must be spec.names.plural+"."+spec.group'));
  }
  if (!group.includes(".")) faults.push(fault("spec.group", group, "should be a domain with at least one dot"));
  if (!names.kind) faults.push(required("spec.names.kind"));
  if (scope !== "Namespaced" && scope !== "Cluster") {
    faults.push(fault("spec.scope", scope, "supported values: Cluster, Namespaced", "NotSupported"));
  }
  if (versions.filter(({ storage }) => storage).length !== 1) {
    faults.push(
      fault(
        "spec.versions",
        versions.map((it) => it.name),
        "must have exactly one version marked as storage version",
      ),
    );
  }
  for (const [at, version] of versions.entries()) {
    if (!schemaOf(version)) faults.push(required(schemaPath(at)));
    faults.push(...checkPatterns(schemaOf(version), schemaPath(at)));
    for (const [path, schema] of walk(schemaOf(version), schemaPath(at))) {
      const isOpen = schema["x-kubernetes-int-or-string"] || schema["x-kubernetes-preserve-unknown-fields"];
      if (!schema.type && !isOpen) faults.push(required(`${path}.type`));
      if (schema.type === "array" && !schema.items) faults.push(required(`${path}.items`));
    }
  }
  return faults;
}

/** The kinds that a definition serves, one for each version. */
export function kindsDefinedBy({ spec: { group, names, scope, versions } }: CustomResourceDefinition): ServedKind[] {
  return versions
    .filter(({ served }) => served)
    .map((version) => {
      const {
        name,
        subresources: { status, scale } = {},
        selectableFields = [],
        additionalPrinterColumns = [],
      } = version;
      const schema = schemaOf(version);
      const identity = {
        apiVersion: { type: "string" },
        kind: { type: "string" },
        metadata: builtInSchema("meta.ObjectMeta"),
      };
      const selectable = selectableFields.map(({ jsonPath }) => [
        jsonPath.slice(1),
        (object: ApiObject) => fieldAt(object, jsonPath),
      ]);
      return {
        resource: defineKind({ ...names, apiVersion: `${group}/${name}`, namespaced: scope === "Namespaced" }).resource,
        schema: { ...schema, properties: { ...schema?.properties, ...identity } },
        storageSchema: version.storage ? undefined : schemaOf(versions.find(({ storage }) => storage) as Version),
        isCustom: true,
        singular: names.singular as string,
        listKind: names.listKind as string,
        shortNames: names.shortNames,
        categories: names.categories,
        needsVersion: true,
        hasStatus: status !== undefined,
        scale: scale && {
          specPath: scale.specReplicasPath,
          statusPath: scale.statusReplicasPath,
          selectorOf: (object) =>
            scale.labelSelectorPath ? (fieldAt(object, scale.labelSelectorPath) as string | undefined) : undefined,
        },
        intentOf: (object) => ({
          ...object,
          apiVersion: undefined,
          metadata: undefined,
          ...(status && { status: undefined }),
        }),
        fields: Object.fromEntries(selectable),
        columns: additionalPrinterColumns.map(columnOf),
      };
    });
}

/** Reads the paths that printer columns use: fields, `[0]` and `[?(@.type=="Ready")]`. */
function columnOf({
  name,
  type,
  priority,
  jsonPath,
}: NonNullable<Version["additionalPrinterColumns"]>[number]): Column<ApiObject> {
  const steps = [...jsonPath.matchAll(/\.([^.[]+)|\[(\d+|\*)\]|\[\?\(@(\.[\w.]+) *== *["'](.*?)["']\)\]/g)];
  const follow = (value: unknown, [, field, index, key = "", wanted]: RegExpMatchArray): unknown => {
    if (field) return fieldAt(value, field);
    if (!Array.isArray(value)) return undefined;
    return index ? value[Number(index) || 0] : value.find((item) => String(fieldAt(item, key)) === wanted);
  };
  return {
    name,
    isWide: !!priority,
    cell(object, ageOf) {
      const value = steps.reduce<unknown>(follow, object) ?? "";
      if (type === "date" && value) return ageOf(String(value));
      return typeof value === "string" || typeof value === "number" ? value : formatJson(value);
    },
  };
}
