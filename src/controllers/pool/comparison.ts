/** How one pool's workload compares with what its owner asks for. */
import { controllerOf, hashOf, InvalidSpecError } from "../../index.ts";
import { retainsUpTo, withClaimsRetained } from "./claims.ts";
import type { Pool } from "./pools.ts";
import { type Recipe, render, type Variant } from "./render.ts";
import type { Override, PoolChoice, Template } from "./resource.ts";
import {
  ARRIVING_TAINTS,
  AWAITS_TAINTS,
  LABELS,
  POD_HASH,
  RETAINS_UP_TO,
  SEAL,
  sealOf,
  TAINTS,
  type Workload,
  type WorkloadKind,
} from "./workload.ts";

/** What an owner of either kind asks for. */
export interface Wish extends Recipe {
  kind: WorkloadKind;
  pools: PoolChoice;
  overrides: Override[];
  maxUpdating?: ((pools: number) => number) | undefined;
  revisionHistoryLimit: number;
  /** What its revisions record. */
  revision: unknown;
  /** The pool that a workload is for, if it is this owner's or looks like one of those. */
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
export interface Verdict {
  needsWrite: boolean;
  /** Whether that write would replace pods. */
  restarts?: boolean;
  /** If so, the part of it that need not wait for its turn. */
  scale?: Scale | undefined;
  error?: unknown;
}

/** One pool, as a pass finds it and then leaves it. */
export interface Slot extends Variant, Verdict {
  live: Workload | undefined;
  /** Whether the pass had no time to write it. */
  isPutOff?: boolean;
}

export function judge(wish: Wish, variant: Variant, live: Workload | undefined): Verdict {
  if (!live) return { needsWrite: true };
  try {
    const wanted = wantedFor(wish, variant, live);
    const has = live.metadata.annotations ?? {};
    if (controllerOf(live) && has[SEAL] === sealOf(wanted, live)) return { needsWrite: false };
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
    // The labels go with the count that they gave, or their next change would be taken for an edit.
    annotations: { [RETAINS_UP_TO]: retained, [LABELS]: labels },
    spec: { replicas, ...(live.kind === "StatefulSet" && retention) },
  };
}

/** The pool's workload, with the annotations that later passes go by. Throws an InvalidSpecError. */
export function wantedFor(wish: Wish, variant: Variant, live: Workload | undefined): Template {
  const { taints, arrivingTaints, labels, awaitsTaints } = variant.traits;
  const usual = render(wish, variant);
  const { metadata, spec } = (live && wish.adapt?.(usual, live, variant.pool)) ?? usual;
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
