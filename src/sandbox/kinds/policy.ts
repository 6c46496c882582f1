import { HorizontalPodAutoscaler, PodDisruptionBudget } from "../../api/kinds.ts";
import { defineKind } from "../../api/view.ts";
import type { ApiObject } from "../json.ts";
import { fault } from "../refusal.ts";
import { checkUnchanged } from "./checks.ts";
import type { Rules } from "./rules.ts";

export const disruptionBudgets: Rules<PodDisruptionBudget> = {
  resource: PodDisruptionBudget.resource,
  shortNames: ["pdb"],
  hasStatus: true,
  needsVersion: true,
  intentOf: ({ spec }) => spec,
  columns: [
    { name: "Min Available", cell: ({ spec }) => String(spec?.minAvailable ?? "N/A") },
    { name: "Max Unavailable", cell: ({ spec }) => String(spec?.maxUnavailable ?? "N/A") },
    { name: "Allowed Disruptions", cell: ({ status }) => status?.disruptionsAllowed },
  ],
  validate: ({ spec }) =>
    spec?.minAvailable !== undefined && spec.maxUnavailable !== undefined
      ? [fault("spec", spec, "minAvailable and maxUnavailable cannot be both set")]
      : [],
};

export const autoscalers: Rules<HorizontalPodAutoscaler & { spec: NonNullable<HorizontalPodAutoscaler["spec"]> }> = {
  resource: HorizontalPodAutoscaler.resource,
  shortNames: ["hpa"],
  categories: ["all"],
  hasStatus: true,
  columns: [
    { name: "Reference", cell: ({ spec: { scaleTargetRef } }) => `${scaleTargetRef.kind}/${scaleTargetRef.name}` },
    { name: "MinPods", cell: ({ spec }) => spec.minReplicas },
    { name: "MaxPods", cell: ({ spec }) => spec.maxReplicas },
    { name: "Replicas", cell: ({ status }) => status?.currentReplicas ?? 0 },
  ],
  defaults({ spec }) {
    spec.minReplicas ??= 1;
    spec.metrics ??= [
      { type: "Resource", resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 80 } } },
    ];
    if (!spec.behavior) return;
    const double = { type: "Percent", value: 100, periodSeconds: 15 };
    const up = {
      stabilizationWindowSeconds: 0,
      selectPolicy: "Max",
      policies: [{ type: "Pods", value: 4, periodSeconds: 15 }, double],
    };
    spec.behavior = {
      scaleUp: { ...up, ...spec.behavior.scaleUp },
      scaleDown: { selectPolicy: "Max", policies: [double], ...spec.behavior.scaleDown },
    };
  },
  validate: ({ spec: { minReplicas = 1, maxReplicas } }) => [
    ...(minReplicas < 1 ? [fault("spec.minReplicas", minReplicas, "must be greater than or equal to 1")] : []),
    ...(maxReplicas < minReplicas
      ? [fault("spec.maxReplicas", maxReplicas, "must be greater than or equal to `minReplicas`")]
      : []),
  ],
};

function stored<T = ApiObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  namespaced: boolean,
  rules: Partial<Rules<T>> = {},
): Rules<T> {
  return { resource: defineKind({ apiVersion, kind, plural, namespaced }).resource, ...rules };
}

const RBAC = "rbac.authorization.k8s.io";

type PolicyRule = { ports?: { protocol?: string }[] };
type Binding = ApiObject & { roleRef: { apiGroup?: string }; subjects?: { kind: string; apiGroup?: string }[] };
const role = { nameForm: "path", createsOnUpdate: true } as const;
const binding: Partial<Rules<Binding>> = {
  ...role,
  defaults({ roleRef, subjects = [] }) {
    roleRef.apiGroup ||= RBAC;
    for (const subject of subjects) if (subject.kind !== "ServiceAccount") subject.apiGroup ??= RBAC;
  },
  validate: (object, old) => checkUnchanged(object, old, "roleRef"),
};

/** Kinds that are kept and given back, and that nothing in the sandbox acts on. Priorities are read by admission. */
export const inert = [
  stored("networking.k8s.io/v1", "Ingress", "ingresses", true, {
    shortNames: ["ing"],
    hasStatus: true,
    intentOf: ({ spec }) => spec,
  }),
  stored<ApiObject & { spec: { policyTypes?: string[]; ingress?: PolicyRule[]; egress?: PolicyRule[] } }>(
    "networking.k8s.io/v1",
    "NetworkPolicy",
    "networkpolicies",
    true,
    {
      shortNames: ["netpol"],
      intentOf: ({ spec }) => spec,
      defaults({ spec }) {
        for (const port of [spec.ingress, spec.egress].flat().flatMap((rule) => rule?.ports ?? [])) {
          port.protocol ??= "TCP";
        }
        spec.policyTypes ??= spec.egress ? ["Ingress", "Egress"] : ["Ingress"];
      },
    },
  ),
  stored(`${RBAC}/v1`, "Role", "roles", true, role),
  stored(`${RBAC}/v1`, "ClusterRole", "clusterroles", false, role),
  stored(`${RBAC}/v1`, "RoleBinding", "rolebindings", true, binding),
  stored(`${RBAC}/v1`, "ClusterRoleBinding", "clusterrolebindings", false, binding),
  stored<ApiObject & { preemptionPolicy?: string }>("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", false, {
    shortNames: ["pc"],
    intentOf: () => "never changes",
    defaults(priorityClass) {
      priorityClass.preemptionPolicy ??= "PreemptLowerPriority";
    },
    validate: (object, old) => checkUnchanged(object, old, "value"),
  }),
];
