/** The order in which a pass writes the workloads of its pools. */
import { ApiError, ConflictError } from "../../index.ts";
import type { Batch } from "./batch.ts";
import { nextToRestart } from "./plan.ts";
import type { Slot } from "./comparison.ts";
import { needsTending, type Writer } from "./writer.ts";

interface Pass {
  writer: Writer;
  startBatch(): Batch;
  /** How many pools may be disrupted at once. */
  limit: number;
  /** Each pool's last error, oldest first. The pass brings them up to date. */
  failures: Map<string, unknown>;
}

const isRefusal = (error: unknown): boolean =>
  error instanceof ApiError && error.code < 500 && !(error instanceof ConflictError);

/** Gives whether any write succeeded. */
export async function updateWorkloads(all: Slot[], { writer, startBatch, limit, failures }: Pass): Promise<boolean> {
  const slots = failedLast(all, failures);
  const tried = new Set<Slot>();
  /** Gives whether there was time for all. */
  const run = async (batch: Batch, some: Slot[], step: "tend" | "write"): Promise<boolean> => {
    const left = await batch.run(some, (slot) => {
      tried.add(slot);
      return writer[step](slot);
    });
    for (const slot of left) slot.isPutOff = true;
    return left.length === 0;
  };

  await run(startBatch(), slots.filter(needsTending), "tend");
  const harmless = slots.filter(({ needsWrite, restarts, error }) => needsWrite && !restarts && !error);
  await run(startBatch(), harmless, "write");
  const batch = startBatch();
  for (let next = nextToRestart(slots, limit); next.length > 0; next = nextToRestart(slots, limit)) {
    if (!(await run(batch, next, "write"))) break;
    // A write that got no answer may have landed, and then counts against the limit.
    if (next.some(({ error }) => error && !isRefusal(error))) break;
  }

  for (const slot of slots) if (slot.isPutOff && slot.needsWrite) slot.error ??= failures.get(slot.pool.name);
  failures.clear();
  for (const { pool, error } of [...slots.filter((it) => !tried.has(it)), ...tried]) {
    if (error) failures.set(pool.name, error);
  }
  return [...tried].some(({ error }) => !error);
}

/** Pools that keep failing must not use up every batch. A restart that may have landed keeps its place. */
function failedLast(slots: Slot[], failures: Map<string, unknown>): Slot[] {
  const places = new Map(Array.from(failures.keys(), (name, at) => [name, at]));
  const placeOf = ({ pool, restarts }: Slot): number =>
    restarts && !isRefusal(failures.get(pool.name)) ? -1 : (places.get(pool.name) ?? -1);
  return slots.toSorted((a, b) => placeOf(a) - placeOf(b));
}
