/** How one pool's workload compares with what its owner asks for. */
import { controllerOf, hashOf, InvalidSpecError } from "../../index.ts";
import { retainsUpTo, withClaimsRetained } from "./claims.ts";
import type { Pool } from "./pools.ts";
import { render, type Variant, type WorkloadSource } from "./render.ts";
import type { Override, PoolChoice, Template } from "./resource.ts";
import {
  APPLIED_HASH,
  ARRIVING_TAINTS,
  AWAITS_TAINTS,
  appliedHashOf,
  LABELS,
  POD_HASH,
  RETAINS_UP_TO,
  TAINTS,
  type Workload,
  type WorkloadKind,
} from "./workload.ts";

/** What an owner asks for, whether it is a PoolSet or a YurtAppDaemon. */
export interface DesiredState extends WorkloadSource {
  kind: WorkloadKind;
  pools: PoolChoice;
  overrides: Override[];
  maxUpdating?: ((pools: number) => number) | undefined;
  revisionHistoryLimit: number;
  /** What the owner's ControllerRevisions record. */
  revision: unknown;
  /** The pool that a workload is for, if the workload is this owner's or looks like one of this owner's. */
  poolOf(workload: Workload): string | undefined;
  /** Changes what was rendered, for a workload that another controller made. */
  adapt?(rendered: Template, live: Workload, pool: Pool): Template;
  /** Whether an unknown field in the template is an error. */
  isStrict: boolean;
}

/** A merge patch of the count, and of what becomes of the claims of surplus pods. */
interface Scale {
  annotations: Record<string, string | null>;
  spec: object;
}

/** How a pool's workload differs from what is asked for. */
export interface Comparison {
  needsWrite: boolean;
  /** Whether that write would replace pods. */
  restarts?: boolean;
  /** The part of a write that replaces pods which need not wait for the pool's turn. */
  scale?: Scale | undefined;
  error?: unknown;
}

/** One pool's part of the plan. The reconcile updates it as the writes succeed or fail. */
export interface PoolPlan extends Variant, Comparison {
  live: Workload | undefined;
  /** Whether the reconcile had no time to write the workload. */
  isPutOff?: boolean;
}

export function compareWorkload(desired: DesiredState, variant: Variant, live: Workload | undefined): Comparison {
  if (!live) return { needsWrite: true };
  try {
    const wanted = wantedFor(desired, variant, live);
    const has = live.metadata.annotations ?? {};
    if (controllerOf(live) && has[APPLIED_HASH] === appliedHashOf(wanted, live)) return { needsWrite: false };
    const restarts = !!has[POD_HASH] && has[POD_HASH] !== wanted.metadata?.annotations?.[POD_HASH];
    return { needsWrite: true, restarts, scale: restarts ? scaleOf(wanted, live) : undefined };
  } catch (error) {
    if (!(error instanceof InvalidSpecError)) throw error;
    return { needsWrite: false, error };
  }
}

function scaleOf({ metadata, spec }: Template, live: Workload): Scale | undefined {
  const { replicas = live.spec.replicas, persistentVolumeClaimRetentionPolicy: policy } = spec as Workload["spec"];
  if (replicas === live.spec.replicas) return undefined;
  const retention = { persistentVolumeClaimRetentionPolicy: { whenScaled: policy?.whenScaled ?? "Retain" } };
  const { [RETAINS_UP_TO]: retained = null, [LABELS]: labels = null } = metadata?.annotations ?? {};
  return {
    // The labels are stored with the count that they led to, or the next change of labels would be taken for an edit.
    annotations: { [RETAINS_UP_TO]: retained, [LABELS]: labels },
    spec: { replicas, ...(live.kind === "StatefulSet" && retention) },
  };
}

/** The pool's workload, with the annotations that later reconciles go by. Throws an InvalidSpecError. */
export function wantedFor(desired: DesiredState, variant: Variant, live: Workload | undefined): Template {
  const { taints, arrivingTaints, labels, awaitsTaints } = variant.definition;
  const usual = render(desired, variant);
  const { metadata, spec } = (live && desired.adapt?.(usual, live, variant.pool)) ?? usual;
  const selected = String(new URLSearchParams(Object.entries(labels).sort()));
  const retained = live && retainsUpTo(spec, live, selected);
  const notes = {
    [POD_HASH]: hashOf(spec.template),
    [TAINTS]: String(taints.toSorted()),
    [ARRIVING_TAINTS]: String(new URLSearchParams(Object.entries(arrivingTaints).sort())),
    [AWAITS_TAINTS]: awaitsTaints ? "true" : "",
    [LABELS]: selected,
    [RETAINS_UP_TO]: String(retained ?? ""),
  };
  const own = Object.entries(notes).filter(([key, note]) => note || live?.metadata.annotations?.[key] !== undefined);
  return {
    metadata: { ...metadata, annotations: { ...metadata?.annotations, ...Object.fromEntries(own) } },
    spec: retained ? withClaimsRetained(spec) : spec,
  };
}
