/** Cuts users' objects down to what a rehearsal models, and says what it left out. */
import { project } from "../../api/fields.ts";
import { isRecord, valueAt } from "../../api/objects.ts";
import { unsupportedSchedulingRule } from "../../sandbox/index.ts";
import type { Manifest } from "../../testing/internal.ts";
import { kindsDefinedBy } from "../../testing/internal.ts";
import { isNotReady, SIMULATED } from "../environment/kubelets.ts";

/** Owners that are not in the files keep their kind, under a group that the garbage collector cannot look up. */
const ABSENT = "absent.trimtab.dev/v1";
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const container = { name: true, image: true, resources: true, ports: true, restartPolicy: true } as const;
/** These fields leave out env, commands and volumes, so none of those can reach a report. */
const POD_SPEC = {
  nodeName: true,
  nodeSelector: true,
  affinity: { nodeAffinity: true },
  tolerations: true,
  restartPolicy: true,
  terminationGracePeriodSeconds: true,
  containers: container,
  initContainers: container,
} as const;

const MODELLED = new Set([
  "v1/Namespace",
  "v1/Node",
  "v1/Pod",
  "apps/v1/Deployment",
  "apps/v1/ReplicaSet",
  "apps/v1/StatefulSet",
  "policy/v1/PodDisruptionBudget",
  "autoscaling/v2/HorizontalPodAutoscaler",
  "apiextensions.k8s.io/v1/CustomResourceDefinition",
]);
/** No built-in controller reads these kinds, but a user's controller may. */
const STORED = new Set(["v1/ConfigMap", "v1/Service"]);

type Spec = Record<string, unknown>;
type Loose = Manifest & { spec?: Spec };

export interface Adapted {
  manifests: Manifest[];
  /** How many objects there are of each kind that is not modelled. */
  notModelled: Record<string, number>;
  /** How many objects each simplification touches. */
  simplified: Record<string, number>;
}

export function adapt(given: Manifest[]): Adapted {
  const notModelled = new Map<string, number>();
  const simplified = new Map<string, number>();
  const count = (counts: Map<string, number>, what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1);
  const custom = new Set(given.flatMap(kindsDefinedBy).map(typeOf));
  const kept = given.filter((it) => {
    const isModelled = MODELLED.has(typeOf(it)) || custom.has(typeOf(it));
    const isOfOtherVersion = !isModelled && [...MODELLED].some((type) => type.endsWith(`/${it.kind}`));
    if (!isModelled) count(notModelled, isOfOtherVersion ? `${it.kind} in ${it.apiVersion}` : it.kind);
    return (isModelled && !isOldRevision(it)) || STORED.has(typeOf(it));
  });
  const uids = new Set(kept.map(({ metadata }) => metadata.uid));
  const downNodes = new Set(
    kept.filter((it) => it.kind === "Node" && isNotReady(it)).map(({ metadata }) => metadata.name),
  );
  const manifests = kept.flatMap((it) => {
    const note = (what: string): void => count(simplified, what);
    return (
      adaptSpec({ ...it, metadata: adaptMetadata(it, { uids, downNodes }, custom.has(typeOf(it)), note) }, note) ?? []
    );
  });
  return { manifests, notModelled: Object.fromEntries(notModelled), simplified: Object.fromEntries(simplified) };
}

const typeOf = ({ apiVersion, kind }: { apiVersion: string; kind: string }): string => `${apiVersion}/${kind}`;

/**
 * Whether this is an empty ReplicaSet in a Deployment's history. Once cut down, its template could be mistaken for the
 * current one.
 */
function isOldRevision({ kind, metadata, spec, status }: Loose): boolean {
  return kind === "ReplicaSet" && !!metadata.ownerReferences && spec?.replicas === 0 && !valueAt(status, ["replicas"]);
}

function adaptMetadata(
  object: Manifest,
  { uids, downNodes }: { uids: Set<string | undefined>; downNodes: Set<unknown> },
  isCustom: boolean,
  note: (what: string) => void,
): Manifest["metadata"] {
  const { annotations: given, ownerReferences: owners, finalizers, managedFields: _bulky, ...rest } = object.metadata;
  const { [LAST_APPLIED]: _whole, ...annotations } = isRecord(given) ? given : ({} as Record<string, string>);
  const ownerReferences = !Array.isArray(owners)
    ? owners
    : owners.map((owner) => {
        if (uids.has(owner?.uid)) return owner;
        if (object.kind === "Pod")
          note(`Pods that are never replaced, since their ${owner?.kind} is not modelled or not in the files`);
        return { ...owner, apiVersion: ABSENT };
      });
  const fault = object.kind === "Pod" && !rest.deletionTimestamp && lastingFaultOf(object, downNodes);
  if (fault) {
    annotations["trimtab.dev/fail"] ??= fault;
    note(fault === "ready" ? "Running pods that are not ready, and stay so" : "Pods that cannot start, and stay so");
  }
  const labels = object.kind === "Node" ? { ...rest.labels, ...SIMULATED } : rest.labels;
  // Finalizers of built-in kinds are dropped, because the controllers that would remove them do not run in a rehearsal.
  return { ...rest, labels, annotations, ownerReferences, finalizers: isCustom ? finalizers : undefined };
}

/**
 * What is wrong with the pod itself. A pod that is unready on a failed node has no fault, since it recovers with the
 * node.
 */
function lastingFaultOf(pod: Loose, downNodes: Set<unknown>): "start" | "ready" | undefined {
  const { spec, status } = pod;
  const listAt = (name: string): unknown[] => [valueAt(status, [name]) ?? []].flat();
  const phase = valueAt(status, ["phase"]);
  const isStuck = (it: unknown): boolean =>
    /BackOff|Err|Invalid/.test(String(valueAt(it, ["state", "waiting", "reason"])));
  if (phase === "Pending")
    return [...listAt("initContainerStatuses"), ...listAt("containerStatuses")].some(isStuck) ? "start" : undefined;
  return phase === "Running" && isNotReady(pod) && !downNodes.has(spec?.nodeName) ? "ready" : undefined;
}

function adaptSpec(object: Loose, note: (what: string) => void): Loose | undefined {
  const { kind, spec } = object;
  if (!isRecord(spec)) return object;
  if (kind === "Pod") return { ...object, spec: project(spec, POD_SPEC) as Spec };
  if (kind === "StatefulRollout") {
    // Drain hooks are dropped, because a hook would open a connection.
    if (["http", "elasticsearch", "custom"].some((hook) => valueAt(spec, ["drain", hook])))
      note("StatefulRollouts that run without their drain hooks");
    return { ...object, spec: { ...spec, drain: undefined } };
  }
  if (kind === "HorizontalPodAutoscaler" || kind === "Autoscaler") {
    if (!Array.isArray(spec.metrics)) return object;
    const metrics = spec.metrics.filter((metric) =>
      ["resource", "containerResource"].some((type) => valueAt(metric, [type, "name"]) === "cpu"),
    );
    if (metrics.length < spec.metrics.length)
      note(
        metrics.length > 0
          ? "Autoscalers that follow only their CPU metric"
          : "Autoscalers left out, having no CPU metric",
      );
    return metrics.length > 0 ? { ...object, spec: { ...spec, metrics }, status: undefined } : undefined;
  }
  if (!object.apiVersion.startsWith("apps/") || !isRecord(spec.template) || !isRecord(spec.template.spec))
    return object;
  const podSpec = spec.template.spec;
  const rule =
    kind !== "ReplicaSet" &&
    Array.isArray(podSpec.topologySpreadConstraints ?? []) &&
    unsupportedSchedulingRule({ spec: podSpec } as never);
  if (rule) note(`Workloads whose new pods are placed without regard to their ${rule}`);
  if (spec.volumeClaimTemplates) note("StatefulSets whose pods may move to any zone, since volumes are not modelled");
  const template = { ...spec.template, spec: project(podSpec, POD_SPEC) };
  return { ...object, spec: { ...spec, template, volumeClaimTemplates: undefined } };
}
