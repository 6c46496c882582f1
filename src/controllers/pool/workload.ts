/** The annotations that we keep on a generated workload, and what they and its status say. */
import { Deployment, hashOf, type Kind, StatefulSet } from "../../index.ts";
import type { Template } from "./resource.ts";

export type WorkloadKind = "Deployment" | "StatefulSet";

/** The fields that we read of a Deployment or a StatefulSet. */
export type Workload = Pick<Deployment, "apiVersion" | "kind" | "metadata"> & {
  spec: Template["spec"] &
    Pick<
      NonNullable<StatefulSet["spec"]>,
      "updateStrategy" | "ordinals" | "volumeClaimTemplates" | "persistentVolumeClaimRetentionPolicy"
    >;
  status?: Deployment["status"];
};

export const KINDS = { Deployment, StatefulSet } as unknown as Record<WorkloadKind, Kind<Workload>>;

/** A hash of what was rendered together with what the server made of that. The hash stops matching if either changes. */
export const APPLIED_HASH = "trimtab.dev/seal";
/** A hash of the rendered pod template. A write that changes this hash replaces pods. */
export const POD_HASH = "trimtab.dev/pod-hash";
/** The taints that define the pool. */
export const TAINTS = "trimtab.dev/pool-taints";
/** The taints that only some of the pool's nodes have joined with so far, each with the creation time of the first such node. */
export const ARRIVING_TAINTS = "trimtab.dev/arriving-taints";
/** Set while the pool has no node, or its taints are not tolerated. When that ends, the taints are taken from its nodes. */
export const AWAITS_TAINTS = "trimtab.dev/awaits-taints";
/** The pool's labels that an override selects by. */
export const LABELS = "trimtab.dev/pool-labels";
/** The replicas that a StatefulSet had before a change to nodes scaled it down. */
export const RETAINS_UP_TO = "trimtab.dev/retains-claims-up-to";
export const LEAVING_SINCE = "trimtab.dev/leaving-since";
/** This is far more than a node has. A limit is needed because whoever can edit a workload can write its annotations. */
const MOST_TAINTS = 200;
const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

/** A template that was copied from a live workload has these annotations. If we applied them, we would fight their writers for ever. */
export const isBookkeeping = (annotation: string): boolean =>
  [APPLIED_HASH, POD_HASH, TAINTS, ARRIVING_TAINTS, AWAITS_TAINTS, LABELS, RETAINS_UP_TO, LEAVING_SINCE].includes(
    annotation,
  ) || annotation.startsWith("deployment.kubernetes.io/");

/** The hash leaves out what others may change: `replicas` unless we set it, and the mark of `kubectl rollout restart`. */
export function appliedHashOf(rendered: Template, { metadata, spec }: Workload): string {
  const { [RESTARTED_AT]: _, ...annotations } = spec.template.metadata?.annotations ?? {};
  const template = { ...spec.template, metadata: { ...spec.template.metadata, annotations } };
  const ours = (["labels", "annotations"] as const).map((map) =>
    Object.keys(rendered.metadata?.[map] ?? {})
      .sort()
      .map((key) => metadata[map]?.[key]),
  );
  return hashOf([
    rendered,
    ours,
    { ...spec, template, replicas: rendered.spec.replicas === undefined || spec.replicas },
  ]);
}

/** The rendered spec, with the live values of the fields that others may change. */
export function specOver({ metadata: own, spec }: Template, live: Workload): Template["spec"] {
  const restartedAt = live.spec.template.metadata?.annotations?.[RESTARTED_AT];
  const { metadata } = spec.template;
  // If the template has its own restart mark, that mark is put back only when the pods are replaced anyway.
  const keepsPods = own?.annotations?.[POD_HASH] === live.metadata.annotations?.[POD_HASH];
  const isKept = restartedAt && (keepsPods || !metadata?.annotations?.[RESTARTED_AT]);
  const annotations = { ...metadata?.annotations, ...(isKept && { [RESTARTED_AT]: restartedAt }) };
  return {
    ...spec,
    replicas: spec.replicas ?? live.spec.replicas,
    template: { ...spec.template, metadata: { ...metadata, annotations } },
  };
}

export function rememberedLabels(annotations: Record<string, string>): Record<string, string> {
  return Object.fromEntries(new URLSearchParams(annotations[LABELS]));
}

export function rememberedTaints(annotations: Record<string, string>): string[] {
  return annotations[TAINTS]?.split(",", MOST_TAINTS).filter((it) => /^[^:]+:\w+$/.test(it)) ?? [];
}

export function rememberedArrivals(annotations: Record<string, string>): [taint: string, since: string][] {
  return [...new URLSearchParams(annotations[ARRIVING_TAINTS])].slice(0, MOST_TAINTS);
}

/** Whether the workload's own controller has seen its spec. */
export const isObserved = ({ metadata, status }: Workload): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);

/** Whether every pod that the workload is meant to replace is replaced, and all pods are available. Zero replicas can be complete. */
export function isComplete(workload: Workload): boolean {
  const { spec, status = {} } = workload;
  const { replicas = 1, updateStrategy } = spec;
  const { updatedReplicas = 0, availableReplicas = 0, replicas: existing = 0 } = status;
  return (
    isObserved(workload) &&
    updatedReplicas >= replicas - (updateStrategy?.rollingUpdate?.partition ?? 0) &&
    availableReplicas >= replicas &&
    existing <= replicas
  );
}
