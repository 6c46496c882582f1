/** Which pools' workloads to write, and which to remove. */
import { controllerOf, hashOf, InvalidSpecError } from "../../index.ts";
import type { Pool } from "./pools.ts";
import { type Recipe, render } from "./render.ts";
import type { PoolChoice, Template } from "./resource.ts";
import type { PoolTaint } from "./taints.ts";
import {
  formatTaints,
  isComplete,
  LABELS,
  POD_HASH,
  rememberedLabels,
  rememberedTaints,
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

/** One pool, as a pass finds it and then leaves it. */
export interface Slot {
  pool: Pool;
  live: Workload | undefined;
  /** What is still to be written. */
  wanted?: Template | undefined;
  /** Whether writing that would replace pods. */
  restarts?: boolean;
  error?: unknown;
}

export interface Plan {
  slots: Slot[];
  /** Those of no chosen pool, and any but the best of one pool's. */
  leaving: Workload[];
}

export function plan(wish: Wish, pools: Pool[], workloads: Workload[]): Plan {
  const byPool = new Map<string | undefined, Workload>();
  for (const workload of workloads.toSorted(keptLast)) byPool.set(wish.poolOf(workload), workload);
  const slots = pools.map((pool) => slotFor(wish, pool, byPool.get(pool.name)));
  const staying = new Set(slots.map(({ live }) => live));
  return { slots, leaving: workloads.filter((it) => !staying.has(it)) };
}

/** Of two for one pool, the one that we have written stays, or else the one with more ready pods. */
function keptLast(a: Workload, b: Workload): number {
  const isOurs = ({ metadata }: Workload): number => Number(!!metadata.annotations?.[POD_HASH]);
  const ready = ({ status }: Workload): number => status?.readyReplicas ?? 0;
  return isOurs(a) - isOurs(b) || ready(a) - ready(b) || (a.metadata.name < b.metadata.name ? 1 : -1);
}

export function slotFor(wish: Wish, pool: Pool, live: Workload | undefined): Slot {
  try {
    const taints: PoolTaint[] = wish.pools.tolerateTaints ? (pool.taints ?? rememberedTaints(live)) : [];
    const labels = pool.taints ? pool.labels : { ...rememberedLabels(live), ...pool.labels };
    const usual = render(wish, { ...pool, labels }, taints);
    const { metadata, spec } = (live && wish.adapt?.(usual, live, pool)) ?? usual;
    const podHash = hashOf(spec.template);
    const selectedBy = new Set(wish.overrides.flatMap(({ selector = [] }) => selector.map(({ key }) => key)));
    const selected = new URLSearchParams(
      Object.entries(labels)
        .filter(([key]) => selectedBy.has(key))
        .sort(),
    );
    const notes = Object.entries({ [POD_HASH]: podHash, [TAINTS]: formatTaints(taints), [LABELS]: String(selected) });
    const own = Object.fromEntries(
      notes.filter(([key, note]) => note || live?.metadata.annotations?.[key] !== undefined),
    );
    const wanted = { metadata: { ...metadata, annotations: { ...metadata?.annotations, ...own } }, spec };
    const has = live?.metadata.annotations ?? {};
    const isAsWanted = live && controllerOf(live) && has[SEAL] === sealOf(wanted, live);
    return isAsWanted ? { pool, live } : { pool, live, wanted, restarts: !!has[POD_HASH] && has[POD_HASH] !== podHash };
  } catch (error) {
    if (!(error instanceof InvalidSpecError)) throw error;
    return { pool, live, error };
  }
}

/** A pool with no ready node can never finish, and must not keep the others waiting. */
export const isDisrupted = ({ pool, live }: Slot): boolean => !!live && pool.hasReadyNode && !isComplete(live);

/**
 * The next pools whose pods may be replaced, so that at most `limit` are disrupted. Those that already are go first,
 * so that a corrected template reaches the pool that a bad one broke.
 */
export function nextToRestart(slots: Slot[], limit: number): Slot[] {
  const isWaiting = ({ wanted, restarts, error }: Slot): boolean => !!wanted && !!restarts && !error;
  const taken = slots.filter((it) => !isWaiting(it) && isDisrupted(it)).length;
  const waiting = slots.filter(isWaiting).sort((a, b) => Number(isDisrupted(b)) - Number(isDisrupted(a)));
  return waiting.slice(0, Math.max(0, limit - taken));
}
