import { defineKind, formatTime, Node, Pod } from "trimtab";

export const Widget = defineKind({ apiVersion: "example.com/v1", kind: "Widget", plural: "widgets" });

export const widgetDefinition = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets", shortNames: ["wd"] },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        subresources: {
          status: {},
          scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
        },
        selectableFields: [{ jsonPath: ".spec.color" }],
        additionalPrinterColumns: [{ name: "Color", type: "string", jsonPath: ".spec.color" }],
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              spec: {
                type: "object",
                properties: {
                  replicas: { type: "integer", minimum: 0, maximum: 10, default: 1 },
                  color: { type: "string", enum: ["red", "green"] },
                  code: { type: "string", pattern: "^[a-z]+$", maxLength: 5 },
                  note: { type: "string", nullable: true },
                  tags: { type: "array", items: { type: "string" }, "x-kubernetes-list-type": "set" },
                  steps: { type: "array", items: { type: "string" } },
                  limits: { type: "object", additionalProperties: { type: "integer" } },
                  extra: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
                  parts: {
                    type: "array",
                    "x-kubernetes-list-type": "map",
                    "x-kubernetes-list-map-keys": ["name"],
                    items: {
                      type: "object",
                      required: ["name"],
                      properties: {
                        name: { type: "string" },
                        size: { type: "integer" },
                        unit: { type: "string", default: "mm" },
                      },
                    },
                  },
                },
              },
              status: {
                type: "object",
                properties: {
                  replicas: { type: "integer" },
                  phase: { type: "string" },
                  conditions: {
                    type: "array",
                    items: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
                  },
                },
              },
            },
          },
        },
      },
    ],
  },
};

export const podSpec = (more = {}) => ({ containers: [{ name: "main", image: "example.com/app:1" }], ...more });

export const workloadSpec = (app, more = {}, pod = {}) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: podSpec(pod) },
  ...more,
});

export const ownedBy = (kind, name) => ({
  ownerReferences: [
    { apiVersion: kind === "Job" ? "batch/v1" : "apps/v1", kind, name, uid: `uid-of-${name}`, controller: true },
  ],
});

/** `key` is `name` or `namespace/name`. `finishedAt` is in epoch milliseconds. */
export async function addPod(
  client,
  key,
  { phase, reason, exitReason, finishedAt, node, metadata = {}, spec = {} } = {},
) {
  const [name, namespace = "default"] = key.split("/").reverse();
  const pod = await client.create(Pod, {
    metadata: { name, namespace, ...metadata },
    spec: podSpec({ nodeName: node, ...spec }),
  });
  if (!phase) return pod;
  const terminated = {
    exitCode: phase === "Failed" ? 1 : 0,
    reason: exitReason,
    finishedAt: formatTime(finishedAt ?? 0),
  };
  const containerStatuses = finishedAt === undefined ? undefined : [{ name: "main", state: { terminated } }];
  return client.patch(Pod, pod, { merge: { status: { phase, reason, containerStatuses } } }, { subresource: "status" });
}

export function addNode(client, name, { ready = "True", taints = [] } = {}) {
  return client.create(Node, {
    metadata: { name },
    spec: { taints },
    status: { conditions: [{ type: "Ready", status: ready }] },
  });
}

export async function namesOf(client, view) {
  return (await client.list(view)).items.map(({ metadata }) => metadata.name).sort();
}
