import TYPES from "./built-in-types.json" with { type: "json" };
import type { Schema } from "./schema.ts";

/*
 * built-in-types.json is written by scripts/describe-types.ts from a real server. Each field is a type and then
 * some marks: `[]core.Container keys=name strategy=merge mergeKey=name`. A field named "" holds its type's own marks.
 * OpenAPI does not say which fields are pointers in Go, so the three lists here do.
 */

/** The numbers and booleans that the server leaves out when they are 0 or false. */
const VALUES = new Set(
  `hostNetwork hostPID hostIPC hostPort stdin stdinOnce tty readOnly paused unschedulable minReadySeconds nodePort
  initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold signal count generation
  publishNotReadyAddresses healthCheckNodePort globalDefault replicas readyReplicas updatedReplicas availableReplicas
  unavailableReplicas fullyLabeledReplicas currentReplicas observedGeneration active succeeded failed sizeBytes
  updatedNumberScheduled numberAvailable numberUnavailable preserveUnknownFields`.split(/\s+/),
);

/** The fields that are pointers in Go: exceptions to the list above, and text that is kept when empty. */
const POINTERS = new Set(
  `DeploymentSpec.replicas ReplicaSetSpec.replicas StatefulSetSpec.replicas LeaseSpec.holderIdentity
  PersistentVolumeClaimSpec.storageClassName HorizontalPodAutoscalerStatus.observedGeneration
  HostPathVolumeSource.type GRPCAction.service CSIVolumeSource.readOnly`.split(/\s+/),
);

/** Times that are written as null when unset. */
const NULLABLE_TIMES =
  /Condition\.last\w+Time$|ContainerState\w+\.\w+At$|^Event\.(firstTimestamp|lastTimestamp|eventTime)$/;

const SCALARS: Record<string, Schema> = {
  string: { type: "string" },
  bytes: { type: "string", format: "byte" },
  int32: { type: "integer", format: "int32" },
  int64: { type: "integer", format: "int64" },
  boolean: { type: "boolean" },
  time: { type: "string", format: "date-time" },
  microTime: { type: "string", format: "micro-time" },
  quantity: { format: "quantity", "x-kubernetes-int-or-string": true },
  intOrString: { "x-kubernetes-int-or-string": true },
  any: { type: "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic" },
};

const expanded = new Map<string, Schema>();

/** By group and name, such as `apps.Deployment`. */
export function builtInSchema(name: string): Schema {
  let schema = SCALARS[name] ?? expanded.get(name);
  if (schema) return schema;
  const { "": marks, ...fields } = (TYPES as Record<string, Record<string, string>>)[name] as Record<string, string>;
  const type = name.slice(name.indexOf(".") + 1);
  const properties = Object.entries(fields).map(([field, text]) => [field, describe(`${type}.${field}`, text)]);
  schema = { type: "object", properties: Object.fromEntries(properties), "x-kubernetes-map-type": marks };
  expanded.set(name, schema);
  return schema;
}

function schemaOf(type: string): Schema {
  if (type.startsWith("[]")) return { type: "array", items: schemaOf(type.slice(2)) };
  if (type.startsWith("{}")) return { type: "object", additionalProperties: schemaOf(type.slice(2)) };
  return builtInSchema(type);
}

function describe(path: string, text: string): Schema {
  const [type = "", ...words] = text.split(" ");
  const marks: Record<string, string | undefined> = Object.fromEntries(words.map((word) => word.split(/=(.*)/s)));
  const base = schemaOf(type);
  const isValue = /^(\[\]|\{\}|string$|bytes$)/.test(type) || VALUES.has(path.slice(path.indexOf(".") + 1));
  const fallback = NULLABLE_TIMES.test(path) ? null : marks.default && JSON.parse(marks.default);
  return {
    ...base,
    default: fallback,
    enum: marks.enum?.split(","),
    omitsEmpty: isValue && !POINTERS.has(path),
    "x-kubernetes-list-type": marks.keys ? "map" : marks.list,
    "x-kubernetes-list-map-keys": marks.keys?.split(","),
    "x-kubernetes-map-type": marks.map ?? base["x-kubernetes-map-type"],
    "x-kubernetes-patch-strategy": marks.strategy,
    "x-kubernetes-patch-merge-key": marks.mergeKey,
  };
}
