/** Which pools' workloads to write, and which to remove. */
import { InvalidSpecError } from "../../index.ts";
import { type Comparison, compareWorkload, type DesiredState, type PoolPlan } from "./comparison.ts";
import { definitionOf } from "./definition.ts";
import { checkPoolCount, checkPoolSize, LARGEST_TOTAL, MOST_POOLS, sizeOf } from "./limits.ts";
import { describeUnmatched, type IndexedOverride, indexOverrides, overridesFor, sizeAddedBy } from "./overrides.ts";
import type { Pool } from "./pools.ts";
import { isComplete, POD_HASH, type Workload } from "./workload.ts";

export interface Plan {
  poolPlans: PoolPlan[];
  /** The workloads whose pool is not chosen, and all but the best workload of a pool that has several. */
  leaving: Workload[];
  /** What is wrong with each override that misses its pools. */
  unmatched: string[];
  /** The size of the largest workload. */
  largest: number;
}

/** What the last plan found for a pool, kept so that the pool need not be rendered again. */
export interface CachedComparison {
  /** All that the comparison was worked out from. */
  inputs: string;
  comparison: Comparison;
  /** The workload's annotations as last seen, so that a workload that is deleted by hand is made again for the same taints. */
  annotations: Record<string, string> | undefined;
}

interface PlanInputs {
  pools: Pool[];
  workloads: Workload[];
  generation: number | undefined;
  now: number;
  /** By pool. The plan brings these entries up to date, so that only a pool which has changed is rendered again. */
  comparisons: Map<string, CachedComparison>;
  yieldIfBusy(): Promise<void>;
}

/** Throws an InvalidSpecError if the owner's spec is past a limit. */
export async function plan(desired: DesiredState, given: PlanInputs): Promise<Plan> {
  const { pools, workloads, generation, now, comparisons, yieldIfBusy } = given;
  checkPoolCount(pools.length);
  const chosen = new Set(pools.map(({ name }) => name));
  for (const name of comparisons.keys()) if (!chosen.has(name)) comparisons.delete(name);
  const byPool = new Map<string, Workload>();
  // A workload whose pool cannot be told is left out of this list, and so is never deleted.
  const known: Workload[] = [];
  for (const workload of workloads.toSorted(keptLast)) {
    await yieldIfBusy();
    const pool = desired.poolOf(workload);
    if (pool === undefined) continue;
    byPool.set(pool, workload);
    known.push(workload);
  }
  const all = indexOverrides(desired.overrides);
  const selectedBy = new Set(all.flatMap(({ selector = [] }) => selector.map(({ key }) => key)));
  const templateSize = sizeOf(desired.template);
  const used = new Set<IndexedOverride>();
  const poolPlans: PoolPlan[] = [];
  let [total, largest] = [0, 0];
  for (const pool of pools) {
    await yieldIfBusy();
    const [live, cached] = [byPool.get(pool.name), comparisons.get(pool.name)];
    const annotations = live ? live.metadata.annotations : cached?.annotations;
    const definition = definitionOf(pool, {
      tolerateTaints: desired.pools.tolerateTaints,
      selectedBy,
      annotations,
      now,
    });
    const overrides = overridesFor(all, pool.name, definition.labels);
    const size = templateSize + sizeAddedBy(overrides, pool.name);
    [total, largest] = [total + size, Math.max(largest, size)];
    checkPoolSize(pool.name, size, total);
    for (const override of overrides) used.add(override);
    const inputs = JSON.stringify([generation, definition, live?.metadata.uid, live?.metadata.resourceVersion]);
    const variant = { pool, definition, overrides };
    const comparison = cached?.inputs === inputs ? cached.comparison : compareWorkload(desired, variant, live);
    comparisons.set(pool.name, { inputs, comparison, annotations });
    poolPlans.push({ ...variant, ...comparison, live });
  }
  const staying = new Set(poolPlans.map(({ live }) => live));
  const leaving = known.filter((it) => !staying.has(it));
  const missing = poolPlans.filter(({ live }) => !live);
  if (missing.length > 0 && (await areTooMany(leaving, yieldIfBusy))) {
    const error = new InvalidSpecError(`no workload is made until fewer are leaving: ${leaving.length} are now`);
    for (const poolPlan of missing) poolPlan.error = error;
  }
  return { poolPlans, leaving, unmatched: describeUnmatched(all, used, chosen), largest };
}

/** Each edit can swap all the pools for others, and the workloads that are leaving must not pile up without end. */
async function areTooMany(leaving: Workload[], yieldIfBusy: PlanInputs["yieldIfBusy"]): Promise<boolean> {
  if (leaving.length > MOST_POOLS) return true;
  let total = 0;
  for (const workload of leaving) {
    await yieldIfBusy();
    total += sizeOf(workload);
  }
  return total > LARGEST_TOTAL;
}

/** Sorts last the workload that a pool keeps: a workload that we have written, or else the one with more ready pods. */
function keptLast(a: Workload, b: Workload): number {
  const isOurs = ({ metadata }: Workload): number => Number(!!metadata.annotations?.[POD_HASH]);
  const ready = ({ status }: Workload): number => status?.readyReplicas ?? 0;
  return isOurs(a) - isOurs(b) || ready(a) - ready(b) || (a.metadata.name < b.metadata.name ? 1 : -1);
}

/** A pool with no ready node can never finish, and must not keep the other pools waiting. */
export const isDisrupted = ({ pool, live }: PoolPlan): boolean => !!live && pool.hasReadyNode && !isComplete(live);

/**
 * The next pools whose pods may be replaced, so that at most `limit` are disrupted. Pools that are already disrupted go first,
 * so that a corrected template reaches the pool that a bad template broke.
 */
export function nextToRestart(poolPlans: PoolPlan[], limit: number): PoolPlan[] {
  const isWaiting = ({ needsWrite, restarts, error }: PoolPlan): boolean => needsWrite && !!restarts && !error;
  const taken = poolPlans.filter((it) => !isWaiting(it) && isDisrupted(it)).length;
  const waiting = poolPlans.filter(isWaiting).sort((a, b) => Number(isDisrupted(b)) - Number(isDisrupted(a)));
  return waiting.slice(0, Math.max(0, limit - taken));
}
