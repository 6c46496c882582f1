import { ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet } from "../../api/kinds.ts";
import type { ObjectMeta } from "../../api/objects.ts";
import { matchesSelector, parseSelector, type SelectorObject } from "../../api/selectors.ts";
import { type ApiObject, same } from "../json.ts";
import { type Fault, fault, required } from "../refusal.ts";
import { checkLabels, checkNotNegative, checkUnchanged, selectorText } from "./checks.ts";
import { claims } from "./core.ts";
import { checkPodSpec, defaultPodSpec, type PodSpec } from "./pod-spec.ts";
import type { Column, Rules } from "./rules.ts";

export interface Template {
  metadata?: ObjectMeta;
  spec?: PodSpec;
}

type Workload = ApiObject & { spec: { selector?: SelectorObject; template?: Template; replicas?: number } };
type Full<T extends { spec?: unknown; status?: unknown }> = T & {
  spec: NonNullable<T["spec"]>;
  status: NonNullable<T["status"]>;
};

export function defaultTemplate(template: Template | undefined): void {
  if (template?.spec) defaultPodSpec(template.spec);
}

export function checkTemplate(template: Template | undefined, path: string, restartPolicies: string[]): Fault[] {
  const { metadata, spec = { containers: [] } } = template ?? {};
  const faults = [...checkLabels(`${path}.labels`, metadata?.labels), ...checkPodSpec(spec, `${path}.spec`)];
  if (restartPolicies.includes(spec.restartPolicy ?? "")) return faults;
  const allowed = `supported values: ${restartPolicies.join(", ")}`;
  return [...faults, fault(`${path}.spec.restartPolicy`, spec.restartPolicy, allowed, "NotSupported")];
}

function checkWorkload(workload: Workload, old: Workload | undefined): Fault[] {
  const { selector, template } = workload.spec;
  const faults = [
    ...checkNotNegative(workload, "spec.replicas", "spec.minReadySeconds", "spec.revisionHistoryLimit"),
    ...checkUnchanged(workload, old, "spec.selector"),
    ...(template === old?.spec.template ? [] : checkTemplate(template, "spec.template", ["Always"])),
  ];
  const labels = template?.metadata?.labels;
  if (!selector) faults.push(required("spec.selector"));
  else if (!selectorText(selector)) {
    return [...faults, fault("spec.selector", selector, "must be a valid selector, and not empty")];
  }
  if (!selector || !matchesSelector(parseSelector(selector), labels)) {
    faults.push(fault("spec.template.metadata.labels", labels, "`selector` does not match template `labels`"));
  }
  return faults;
}

const age: Column<Workload> = { name: "Age", cell: ({ metadata }, ageOf) => ageOf(metadata.creationTimestamp) };
const templateColumns: Column<Workload>[] = [
  {
    name: "Containers",
    isWide: true,
    cell: ({ spec }) => spec.template?.spec?.containers.map(({ name }) => name).join(),
  },
  {
    name: "Images",
    isWide: true,
    cell: ({ spec }) => spec.template?.spec?.containers.map(({ image }) => image).join(),
  },
];
const selectorColumn: Column<Workload> = {
  name: "Selector",
  isWide: true,
  cell: ({ spec }) => selectorText(spec.selector),
};

const workload = {
  categories: ["all"],
  hasStatus: true,
  intentOf: ({ spec }: Workload): unknown => spec,
  validate: checkWorkload,
};

const scale = {
  specPath: ".spec.replicas",
  statusPath: ".status.replicas",
  selectorOf: ({ spec }: Workload): string | undefined => selectorText(spec.selector),
};

export const deployments: Rules<Full<Deployment>> = {
  ...workload,
  resource: Deployment.resource,
  shortNames: ["deploy"],
  scale,
  // A Deployment's annotations are copied to its ReplicaSets, so a change to them raises its generation.
  intentOf: ({ spec, metadata }) => [spec, metadata.annotations],
  columns: [
    { name: "Ready", cell: ({ spec, status }) => `${status.readyReplicas ?? 0}/${spec.replicas}` },
    { name: "Up-to-date", cell: ({ status }) => status.updatedReplicas ?? 0 },
    { name: "Available", cell: ({ status }) => status.availableReplicas ?? 0 },
    age,
    ...templateColumns,
    selectorColumn,
  ],
  defaults({ spec }) {
    spec.replicas ??= 1;
    spec.revisionHistoryLimit ??= 10;
    spec.progressDeadlineSeconds ??= 600;
    spec.strategy = { type: "RollingUpdate", ...spec.strategy };
    if (spec.strategy.type === "RollingUpdate") {
      spec.strategy.rollingUpdate = { maxUnavailable: "25%", maxSurge: "25%", ...spec.strategy.rollingUpdate };
    }
    defaultTemplate(spec.template);
  },
  validate(deployment, old) {
    const { type, rollingUpdate } = deployment.spec.strategy ?? {};
    const faults = checkWorkload(deployment, old);
    const field = "spec.strategy.rollingUpdate";
    if (type === "Recreate" && rollingUpdate) {
      faults.push({ field, problem: "Forbidden", detail: "not with the Recreate strategy" });
    }
    if (
      rollingUpdate &&
      [rollingUpdate.maxSurge, rollingUpdate.maxUnavailable].every((it) => it === 0 || it === "0%")
    ) {
      faults.push(fault(`${field}.maxUnavailable`, rollingUpdate.maxUnavailable, "may not be 0 when `maxSurge` is 0"));
    }
    return faults;
  },
};

export const replicaSets: Rules<Full<ReplicaSet>> = {
  ...workload,
  resource: ReplicaSet.resource,
  shortNames: ["rs"],
  scale,
  fields: { "status.replicas": ({ status }) => status.replicas },
  columns: [
    { name: "Desired", cell: ({ spec }) => spec.replicas },
    { name: "Current", cell: ({ status }) => status.replicas },
    { name: "Ready", cell: ({ status }) => status.readyReplicas ?? 0 },
    age,
    ...templateColumns,
    selectorColumn,
  ],
  defaults({ spec }) {
    spec.replicas ??= 1;
    defaultTemplate(spec.template);
  },
};

export const statefulSets: Rules<Full<StatefulSet>> = {
  ...workload,
  resource: StatefulSet.resource,
  shortNames: ["sts"],
  nameForm: "label",
  scale,
  columns: [
    { name: "Ready", cell: ({ spec, status }) => `${status.readyReplicas ?? 0}/${spec.replicas}` },
    age,
    ...templateColumns,
  ],
  defaults({ spec }) {
    spec.replicas ??= 1;
    spec.revisionHistoryLimit ??= 10;
    spec.podManagementPolicy ??= "OrderedReady";
    if (!spec.updateStrategy?.type) {
      spec.updateStrategy = { rollingUpdate: {}, ...spec.updateStrategy, type: "RollingUpdate" };
    }
    const { type, rollingUpdate } = spec.updateStrategy;
    if (type === "RollingUpdate" && rollingUpdate) rollingUpdate.partition ??= 0;
    spec.persistentVolumeClaimRetentionPolicy = {
      whenDeleted: "Retain",
      whenScaled: "Retain",
      ...spec.persistentVolumeClaimRetentionPolicy,
    };
    for (const claim of spec.volumeClaimTemplates ?? []) {
      claims.defaults?.(Object.assign(claim, { apiVersion: "v1", kind: "PersistentVolumeClaim" }) as never);
    }
    defaultTemplate(spec.template);
  },
  validate(set, old) {
    // A claim's template gives the pods a volume.
    const claimed = set.spec.volumeClaimTemplates?.map(({ metadata }) => metadata?.name) ?? [];
    const isClaim = ({ problem, detail }: Fault): boolean =>
      problem === "NotFound" && claimed.some((name) => detail?.startsWith(`"${name}"`));
    const faults = checkWorkload(set, old).filter(
      (found) => !isClaim(found) && !(old && found.field === "spec.selector"),
    );
    const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
    if (type === "OnDelete" && rollingUpdate) {
      faults.push(fault("spec.updateStrategy.rollingUpdate", rollingUpdate, "only allowed for RollingUpdate"));
    }
    const fixed = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"] as const;
    if (old && fixed.some((field) => !same(set.spec[field], old.spec[field]))) {
      faults.push({ field: "spec", problem: "Forbidden", detail: `a StatefulSet's ${fixed.join(", ")} cannot change` });
    }
    return faults;
  },
};

const TEMPLATE_GENERATION = "deprecated.daemonset.template.generation";

export const daemonSets: Rules<Full<DaemonSet>> = {
  ...workload,
  resource: DaemonSet.resource,
  shortNames: ["ds"],
  columns: [
    { name: "Desired", cell: ({ status }) => status.desiredNumberScheduled },
    { name: "Current", cell: ({ status }) => status.currentNumberScheduled },
    { name: "Ready", cell: ({ status }) => status.numberReady },
  ],
  defaults({ spec }) {
    spec.revisionHistoryLimit ??= 10;
    spec.updateStrategy = { type: "RollingUpdate", ...spec.updateStrategy };
    if (spec.updateStrategy.type === "RollingUpdate") {
      spec.updateStrategy.rollingUpdate = { maxUnavailable: 1, maxSurge: 0, ...spec.updateStrategy.rollingUpdate };
    }
    defaultTemplate(spec.template);
  },
  prepare({ metadata, spec }, old) {
    const count =
      Number(old?.metadata.annotations?.[TEMPLATE_GENERATION] ?? 0) + Number(!same(spec.template, old?.spec.template));
    metadata.annotations = { ...metadata.annotations, [TEMPLATE_GENERATION]: String(count) };
  },
};

export const controllerRevisions: Rules<ControllerRevision> = {
  resource: ControllerRevision.resource,
  columns: [{ name: "Revision", cell: ({ revision }) => revision }],
  validate: (revision, old) => [...(revision.data ? [] : [required("data")]), ...checkUnchanged(revision, old, "data")],
};
