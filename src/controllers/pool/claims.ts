/** A StatefulSet's retention policy may delete claims only after someone edits the owner, and never after a change to nodes. */
import { PersistentVolumeClaim } from "../../index.ts";
import type { PoolChoice, Template } from "./resource.ts";
import { LABELS, RETAINS_UP_TO, type Workload } from "./workload.ts";

export const Claim = PersistentVolumeClaim.select({ metadata: { ownerReferences: true } });

export const hasClaims = ({ spec }: Workload): boolean => !!spec.volumeClaimTemplates?.length;

/** Only an edit can take a pool out of a plain list. A selector goes by labels, which nodes decide. */
export function wasDroppedByEdit(pool: string, { names, selector }: PoolChoice): boolean {
  return !selector && !!names && !names.includes(pool);
}

/**
 * A change to a pool's labels can bring other overrides, and so fewer replicas. The StatefulSet then retains claims on
 * scaling, until it is back at the count that this function gives, or an edit scales it down. The StatefulSet's status
 * cannot tell when the surplus pods have gone, since it counts them with the other pods.
 * `labels` is the new value of the `LABELS` annotation.
 */
export function retainsUpTo(spec: Template["spec"], live: Workload, labels: string): number | undefined {
  const { persistentVolumeClaimRetentionPolicy: policy, ordinals } = spec as Workload["spec"];
  if (policy?.whenScaled !== "Delete") return undefined;
  const { annotations = {} } = live.metadata;
  const isRelabelled = labels !== (annotations[LABELS] ?? "");
  if (isRelabelled && (ordinals?.start ?? 0) !== (live.spec.ordinals?.start ?? 0)) return Infinity;
  const { replicas: had = 1 } = live.spec;
  const { replicas: wanted = had } = spec;
  if (!isRelabelled && wanted < had) return undefined;
  const count = Math.max(had, Number(annotations[RETAINS_UP_TO]) || 0);
  return wanted < count ? count : undefined;
}

export function withClaimsRetained(spec: Template["spec"]): Template["spec"] {
  const policy = { ...(spec as Workload["spec"]).persistentVolumeClaimRetentionPolicy, whenScaled: "Retain" };
  return { ...spec, persistentVolumeClaimRetentionPolicy: policy };
}
