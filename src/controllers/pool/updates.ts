/** The order in which a reconcile writes the workloads of its pools. */
import { ApiError, ConflictError } from "../../index.ts";
import type { Batch } from "./batch.ts";
import type { PoolPlan } from "./comparison.ts";
import { nextToRestart } from "./plan.ts";
import { needsPatchAtOnce, type Writer } from "./writer.ts";

interface UpdateOptions {
  writer: Writer;
  startBatch(): Batch;
  /** How many pools may be disrupted at once. */
  limit: number;
  /** Each pool's last error, oldest first. `updateWorkloads` brings this map up to date. */
  failures: Map<string, unknown>;
}

const isRefusal = (error: unknown): boolean =>
  error instanceof ApiError && error.code < 500 && !(error instanceof ConflictError);

/** Gives whether any write succeeded. */
export async function updateWorkloads(
  all: PoolPlan[],
  { writer, startBatch, limit, failures }: UpdateOptions,
): Promise<boolean> {
  const poolPlans = failedLast(all, failures);
  const tried = new Set<PoolPlan>();
  /** Gives whether there was time for all the pools. */
  const run = async (batch: Batch, some: PoolPlan[], step: "patchAtOnce" | "write"): Promise<boolean> => {
    const left = await batch.run(some, (poolPlan) => {
      tried.add(poolPlan);
      return writer[step](poolPlan);
    });
    for (const poolPlan of left) poolPlan.isPutOff = true;
    return left.length === 0;
  };

  await run(startBatch(), poolPlans.filter(needsPatchAtOnce), "patchAtOnce");
  const withoutRestart = poolPlans.filter(({ needsWrite, restarts, error }) => needsWrite && !restarts && !error);
  await run(startBatch(), withoutRestart, "write");
  const batch = startBatch();
  for (let next = nextToRestart(poolPlans, limit); next.length > 0; next = nextToRestart(poolPlans, limit)) {
    if (!(await run(batch, next, "write"))) break;
    // A write that got no answer may have landed, and then counts against the limit.
    if (next.some(({ error }) => error && !isRefusal(error))) break;
  }

  for (const poolPlan of poolPlans)
    if (poolPlan.isPutOff && poolPlan.needsWrite) poolPlan.error ??= failures.get(poolPlan.pool.name);
  failures.clear();
  for (const { pool, error } of [...poolPlans.filter((it) => !tried.has(it)), ...tried]) {
    if (error) failures.set(pool.name, error);
  }
  return [...tried].some(({ error }) => !error);
}

/** Pools that keep failing must not use up every batch. A pool keeps its place if a write that replaces its pods may have landed. */
function failedLast(poolPlans: PoolPlan[], failures: Map<string, unknown>): PoolPlan[] {
  const places = new Map(Array.from(failures.keys(), (name, at) => [name, at]));
  const placeOf = ({ pool, restarts }: PoolPlan): number =>
    restarts && !isRefusal(failures.get(pool.name)) ? -1 : (places.get(pool.name) ?? -1);
  return poolPlans.toSorted((a, b) => placeOf(a) - placeOf(b));
}
