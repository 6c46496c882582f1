import { isFinished } from "../../api/conditions.ts";
import { Pod } from "../../api/kinds.ts";
import { NOT_READY_TAINT, UNREACHABLE_TAINT } from "../../api/nodes.ts";
import { parseQuantity } from "../../api/quantity.ts";
import { same } from "../json.ts";
import { type Fault, forbidden, unsupported } from "../refusal.ts";
import { checkPodSpec, containersOf, defaultPodSpec, type PodSpec } from "./pod-spec.ts";
import type { Rules, ServerContext } from "./rules.ts";

type StoredPod = Pod & { spec: PodSpec; status: NonNullable<Pod["status"]> };

const TOLERATED_BY_DEFAULT = [NOT_READY_TAINT, UNREACHABLE_TAINT];

export const pods: Rules<StoredPod> = {
  resource: Pod.resource,
  shortNames: ["po"],
  categories: ["all"],
  hasStatus: true,
  returnsDeleted: true,
  intentOf: ({ spec }) => spec,
  fields: {
    "spec.nodeName": ({ spec }) => spec.nodeName,
    "spec.restartPolicy": ({ spec }) => spec.restartPolicy,
    "spec.schedulerName": ({ spec }) => spec.schedulerName,
    "spec.serviceAccountName": ({ spec }) => spec.serviceAccountName,
    "spec.hostNetwork": ({ spec }) => spec.hostNetwork ?? false,
    "status.phase": ({ status }) => status.phase,
    "status.podIP": ({ status }) => status.podIP,
    "status.nominatedNodeName": ({ status }) => status.nominatedNodeName,
  },
  columns: [
    {
      name: "Ready",
      cell: ({ spec, status }) =>
        `${status.containerStatuses?.filter(({ ready }) => ready).length ?? 0}/${spec.containers.length}`,
    },
    { name: "Status", cell: summaryOf },
    {
      name: "Restarts",
      cell: ({ status }) => String(status.containerStatuses?.reduce((sum, it) => sum + it.restartCount, 0) ?? 0),
    },
    { name: "Age", cell: ({ metadata }, ageOf) => ageOf(metadata.creationTimestamp) },
    { name: "IP", isWide: true, cell: ({ status }) => status.podIP },
    { name: "Node", isWide: true, cell: ({ spec }) => spec.nodeName },
    { name: "Nominated Node", isWide: true, cell: ({ status }) => status.nominatedNodeName },
    { name: "Readiness Gates", isWide: true, cell: ({ spec }) => spec.readinessGates?.length },
  ],

  defaults({ spec, status }) {
    defaultPodSpec(spec);
    spec.enableServiceLinks ??= true;
    for (const { resources, ports = [] } of containersOf(spec)) {
      for (const [name, limit] of Object.entries(resources?.limits ?? {})) {
        if (resources && !resources.requests?.[name]) resources.requests = { ...resources.requests, [name]: limit };
      }
      for (const port of spec.hostNetwork ? ports : []) port.hostPort ??= port.containerPort;
    }
    // `podIP` and `podIPs` are each filled in from the other, and `podIP` wins if they disagree.
    const ip = status.podIP ?? status.podIPs?.[0]?.ip;
    if (ip && status.podIPs?.[0]?.ip !== ip) status.podIPs = [{ ip }];
    if (ip) status.podIP = ip;
  },

  prepare(pod, old, server) {
    if (old && !pod.status.qosClass) pod.status = { ...pod.status, qosClass: old.status.qosClass };
    if (pod.spec === old?.spec) return;
    const tolerations = pod.spec.tolerations ?? [];
    const missing = TOLERATED_BY_DEFAULT.filter(
      (taint) =>
        !tolerations.some(({ key, effect }) => (key ?? taint) === taint && (effect ?? "NoExecute") === "NoExecute"),
    ).map((key) => ({ key, operator: "Exists", effect: "NoExecute", tolerationSeconds: 300 }) as const);
    pod.spec = { ...priorityOf(pod, old, server), ...pod.spec, tolerations: [...tolerations, ...missing] };
    if (old) return;
    if ("resources" in pod.spec) throw unsupported("pod-level resources (spec.resources)");
    selectByOwnLabels(pod);
    pod.status = { phase: "Pending", qosClass: qualityOfService(pod.spec) };
    if (!pod.spec.schedulingGates) return;
    const message = "Scheduling is blocked due to non-empty scheduling gates";
    const times = { lastProbeTime: null as never, lastTransitionTime: server.now() };
    pod.status.conditions = [{ type: "PodScheduled", status: "False", reason: "SchedulingGated", message, ...times }];
  },

  validate: ({ spec }, old) =>
    spec === old?.spec ? [] : [...checkPodSpec(spec, "spec"), ...(old ? checkChange(spec, old.spec) : [])],
};

/** `matchLabelKeys` stand for the pod's own values of those labels, fixed when it is created. */
function selectByOwnLabels({ metadata: { labels = {} }, spec }: StoredPod): void {
  const terms = [spec.affinity?.podAffinity, spec.affinity?.podAntiAffinity].flatMap((rules) => [
    ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm }) => podAffinityTerm),
  ]);
  for (const { labelSelector, matchLabelKeys = [] } of [...terms, ...(spec.topologySpreadConstraints ?? [])]) {
    const added = matchLabelKeys
      .filter((key) => key in labels)
      .map((key) => ({ key, operator: "In", values: [labels[key] as string] }));
    if (labelSelector && added.length > 0) {
      labelSelector.matchExpressions = [...(labelSelector.matchExpressions ?? []), ...added];
    }
  }
}

type Priority = Pick<PodSpec, "priority" | "preemptionPolicy" | "priorityClassName">;

function priorityOf({ metadata, spec }: StoredPod, old: StoredPod | undefined, server: ServerContext): Priority {
  if (old) return { priority: old.spec.priority, preemptionPolicy: old.spec.preemptionPolicy };
  const classes = [...server.all("priorityclasses.scheduling.k8s.io")] as unknown as (Pod &
    Priority & { value: number; globalDefault?: boolean })[];
  const chosen = classes.find((it) =>
    spec.priorityClassName ? it.metadata.name === spec.priorityClassName : it.globalDefault,
  );
  const refuse = (why: string): never => {
    throw forbidden(Pod.resource, metadata.name, why);
  };
  if (spec.priorityClassName && !chosen) refuse(`no PriorityClass with name ${spec.priorityClassName} was found`);
  const priority = chosen?.value ?? 0;
  if ((spec.priority ?? priority) !== priority) {
    refuse("priority must not be given in a pod's spec: its PriorityClass sets it");
  }
  return {
    priority,
    preemptionPolicy: chosen?.preemptionPolicy ?? "PreemptLowerPriority",
    priorityClassName: chosen?.metadata.name,
  };
}

function qualityOfService(spec: PodSpec): "BestEffort" | "Burstable" | "Guaranteed" {
  const amounts = containersOf(spec).flatMap(({ resources }) =>
    ["cpu", "memory"].map((name) =>
      [resources?.requests?.[name] ?? 0, resources?.limits?.[name] ?? 0].map(parseQuantity),
    ),
  );
  if (amounts.every(([request, limit]) => !request && !limit)) return "BestEffort";
  return amounts.every(([request, limit]) => limit && request === limit) ? "Guaranteed" : "Burstable";
}

function checkChange(spec: PodSpec, old: PodSpec): Fault[] {
  const fixedPart = ({ containers, initContainers, ...rest }: PodSpec): object => ({
    ...rest,
    containers: [containers, initContainers].map((list) =>
      list?.map((container) => ({ ...container, image: undefined })),
    ),
    tolerations: undefined,
    schedulingGates: undefined,
    // Until its gates are lifted, a pod's choice of nodes may be narrowed.
    ...(old.schedulingGates && { nodeSelector: undefined, affinity: { ...rest.affinity, nodeAffinity: undefined } }),
    activeDeadlineSeconds: undefined,
  });
  const refuse = (field: string, detail: string): Fault[] => [{ field, problem: "Forbidden", detail }];
  if (spec.containers?.length !== old.containers.length) {
    return refuse("spec.containers", "pod updates may not add or remove containers");
  }
  const isKept = (toleration: object): boolean =>
    !!spec.tolerations?.some((it) =>
      same({ ...it, tolerationSeconds: undefined }, { ...toleration, tolerationSeconds: undefined }),
    );
  if (!(old.tolerations ?? []).every(isKept)) {
    return refuse("spec.tolerations", "only the tolerationSeconds of a toleration can change");
  }
  if (spec.schedulingGates?.some(({ name }) => !old.schedulingGates?.some((gate) => gate.name === name))) {
    return refuse("spec.schedulingGates", "gates can only be removed");
  }
  if (Object.entries(old.nodeSelector ?? {}).some(([key, value]) => spec.nodeSelector?.[key] !== value)) {
    return refuse("spec.nodeSelector", "it can only gain entries, and only while the pod has gates");
  }
  const mutable = "images, activeDeadlineSeconds, tolerations (only additions) and schedulingGates (only removals)";
  return same(fixedPart(spec), fixedPart(old))
    ? []
    : refuse("spec", `pod updates may not change fields other than ${mutable}`);
}

/** The STATUS column of `kubectl get pods`. */
function summaryOf({ metadata, status }: StoredPod): string | undefined {
  if (metadata.deletionTimestamp && !isFinished(status)) return "Terminating";
  if (status.conditions?.some(({ reason }) => reason === "SchedulingGated")) return "SchedulingGated";
  const reasons = status.containerStatuses?.map(({ state }) => state?.waiting?.reason ?? state?.terminated?.reason);
  return reasons?.find(Boolean) ?? status.reason ?? status.phase;
}
