import type { Client } from "trimtab";
import type { Schema } from "../../src/sandbox/schema/schema.ts";

const KINDS = {
  "api/v1": "Namespace Node Pod ConfigMap Secret ServiceAccount Service Event PersistentVolumeClaim",
  "apis/apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
  "apis/batch/v1": "Job CronJob",
  "apis/coordination.k8s.io/v1": "Lease",
  "apis/policy/v1": "PodDisruptionBudget",
  "apis/autoscaling/v2": "HorizontalPodAutoscaler",
  "apis/networking.k8s.io/v1": "Ingress NetworkPolicy",
  "apis/rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
  "apis/scheduling.k8s.io/v1": "PriorityClass",
  "apis/apiextensions.k8s.io/v1": "CustomResourceDefinition",
};

const SPECIAL: Record<string, string> = {
  Time: "time",
  MicroTime: "microTime",
  Quantity: "quantity",
  IntOrString: "intOrString",
  RawExtension: "any",
  FieldsV1: "any",
  JSONSchemaProps: "any",
};

type Described = Schema & { $ref?: string };
type Types = Record<string, Record<string, string>>;

/** The names, types and merge rules of the fields of the kinds that the sandbox serves. */
export async function describeTypes(client: Client): Promise<Types> {
  const types: Types = {};
  for (const [path, kinds] of Object.entries(KINDS)) {
    const { schemas } = (
      await client.request<{ components: { schemas: Record<string, Described> } }>(`/openapi/v3/${path}`)
    ).components;

    const typeOf = (schema: Described): string => {
      const reference = (schema.allOf?.[0] as Described | undefined)?.$ref ?? schema.$ref;
      if (reference) return named(reference.replace(/.*\//, ""));
      if (schema.items) return `[]${typeOf(schema.items)}`;
      if (typeof schema.additionalProperties === "object") return `{}${typeOf(schema.additionalProperties)}`;
      return schema.format === "byte" ? "bytes" : (schema.format ?? (schema.type as string));
    };

    const named = (fullName: string): string => {
      const [group, , type = ""] = fullName.split(".").slice(-3);
      const name = SPECIAL[type] ?? `${group}.${type}`;
      if (SPECIAL[type] || types[name]) return name;
      const { properties = {}, required = [], "x-kubernetes-map-type": mapType } = schemas[fullName] as Described;
      const fields: Record<string, string> = mapType ? { "": mapType } : {};
      types[name] = fields;
      for (const [field, schema] of Object.entries(properties)) {
        const keys = schema["x-kubernetes-list-map-keys"];
        const marks = {
          // An optional reference's name has a default in the schema, and none on the wire.
          default: field === "name" && !required.includes(field) ? undefined : JSON.stringify(schema.default),
          enum: schema.enum?.join(),
          keys: keys?.join(),
          list: schema["x-kubernetes-list-type"] === "set" ? "set" : undefined,
          map: schema["x-kubernetes-map-type"],
          strategy: schema["x-kubernetes-patch-strategy"],
          mergeKey: schema["x-kubernetes-patch-merge-key"],
        };
        const words = Object.entries(marks).flatMap(([mark, value]) => (value === undefined ? [] : `${mark}=${value}`));
        fields[field] = [typeOf(schema), ...words].join(" ");
      }
      return name;
    };

    for (const kind of kinds.split(" ")) {
      named(Object.keys(schemas).find((name) => name.endsWith(`.${kind}`)) as string);
    }
  }
  return Object.fromEntries(Object.entries(types).sort(([a], [b]) => (a < b ? -1 : 1)));
}
