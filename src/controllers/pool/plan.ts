/** Which pools' workloads to write, and which to remove. */
import { InvalidSpecError } from "../../index.ts";
import { checkPoolCount, checkPoolSize, LARGEST_TOTAL, MOST_POOLS, sizeOf } from "./limits.ts";
import { describeUnmatched, type IndexedOverride, indexOverrides, overridesFor, sizeAddedBy } from "./overrides.ts";
import type { Pool } from "./pools.ts";
import { judge, type Slot, type Verdict, type Wish } from "./comparison.ts";
import { traitsOf } from "./definition.ts";
import { isComplete, POD_HASH, type Workload } from "./workload.ts";

export interface Plan {
  slots: Slot[];
  /** Those of no chosen pool, and any but the best of one pool's. */
  leaving: Workload[];
  /** What is wrong with each override that misses its pools. */
  unmatched: string[];
  /** The size of the largest workload. */
  largest: number;
}

/** What the last plan found for a pool. */
export interface Memo {
  /** All that the verdict was worked out from. */
  inputs: string;
  verdict: Verdict;
  /** Its workload's, as last seen. One that is deleted by hand is made again for the same taints. */
  annotations: Record<string, string> | undefined;
}

interface Scene {
  pools: Pool[];
  workloads: Workload[];
  generation: number | undefined;
  now: number;
  /** By pool. The plan brings them up to date, so that only a pool which has changed is rendered again. */
  memos: Map<string, Memo>;
  yieldIfBusy(): Promise<void>;
}

/** Throws an InvalidSpecError if the wish is past a limit. */
export async function plan(wish: Wish, scene: Scene): Promise<Plan> {
  const { pools, workloads, generation, now, memos, yieldIfBusy } = scene;
  checkPoolCount(pools.length);
  const chosen = new Set(pools.map(({ name }) => name));
  for (const name of memos.keys()) if (!chosen.has(name)) memos.delete(name);
  const byPool = new Map<string, Workload>();
  // One whose pool cannot be told is never deleted.
  const known: Workload[] = [];
  for (const workload of workloads.toSorted(keptLast)) {
    await yieldIfBusy();
    const pool = wish.poolOf(workload);
    if (pool === undefined) continue;
    byPool.set(pool, workload);
    known.push(workload);
  }
  const all = indexOverrides(wish.overrides);
  const selectedBy = new Set(all.flatMap(({ selector = [] }) => selector.map(({ key }) => key)));
  const templateSize = sizeOf(wish.template);
  const used = new Set<IndexedOverride>();
  const slots: Slot[] = [];
  let [total, largest] = [0, 0];
  for (const pool of pools) {
    await yieldIfBusy();
    const [live, memo] = [byPool.get(pool.name), memos.get(pool.name)];
    const annotations = live ? live.metadata.annotations : memo?.annotations;
    const traits = traitsOf(pool, { tolerateTaints: wish.pools.tolerateTaints, selectedBy, annotations, now });
    const overrides = overridesFor(all, pool.name, traits.labels);
    const size = templateSize + sizeAddedBy(overrides, pool.name);
    [total, largest] = [total + size, Math.max(largest, size)];
    checkPoolSize(pool.name, size, total);
    for (const override of overrides) used.add(override);
    const inputs = JSON.stringify([generation, traits, live?.metadata.uid, live?.metadata.resourceVersion]);
    const variant = { pool, traits, overrides };
    const verdict = memo?.inputs === inputs ? memo.verdict : judge(wish, variant, live);
    memos.set(pool.name, { inputs, verdict, annotations });
    slots.push({ ...variant, ...verdict, live });
  }
  const staying = new Set(slots.map(({ live }) => live));
  const leaving = known.filter((it) => !staying.has(it));
  const missing = slots.filter(({ live }) => !live);
  if (missing.length > 0 && (await areTooMany(leaving, yieldIfBusy))) {
    const error = new InvalidSpecError(`no workload is made until fewer are leaving: ${leaving.length} are now`);
    for (const slot of missing) slot.error = error;
  }
  return { slots, leaving, unmatched: describeUnmatched(all, used, chosen), largest };
}

/** Each edit can swap all the pools for others, and those that are leaving must not pile up without end. */
async function areTooMany(leaving: Workload[], yieldIfBusy: Scene["yieldIfBusy"]): Promise<boolean> {
  if (leaving.length > MOST_POOLS) return true;
  let total = 0;
  for (const workload of leaving) {
    await yieldIfBusy();
    total += sizeOf(workload);
  }
  return total > LARGEST_TOTAL;
}

/** Of two for one pool, the one that we have written stays, or else the one with more ready pods. */
function keptLast(a: Workload, b: Workload): number {
  const isOurs = ({ metadata }: Workload): number => Number(!!metadata.annotations?.[POD_HASH]);
  const ready = ({ status }: Workload): number => status?.readyReplicas ?? 0;
  return isOurs(a) - isOurs(b) || ready(a) - ready(b) || (a.metadata.name < b.metadata.name ? 1 : -1);
}

/** A pool with no ready node can never finish, and must not keep the others waiting. */
export const isDisrupted = ({ pool, live }: Slot): boolean => !!live && pool.hasReadyNode && !isComplete(live);

/**
 * The next pools whose pods may be replaced, so that at most `limit` are disrupted. Those that already are go first,
 * so that a corrected template reaches the pool that a bad one broke.
 */
export function nextToRestart(slots: Slot[], limit: number): Slot[] {
  const isWaiting = ({ needsWrite, restarts, error }: Slot): boolean => needsWrite && !!restarts && !error;
  const taken = slots.filter((it) => !isWaiting(it) && isDisrupted(it)).length;
  const waiting = slots.filter(isWaiting).sort((a, b) => Number(isDisrupted(b)) - Number(isDisrupted(a)));
  return waiting.slice(0, Math.max(0, limit - taken));
}
