import type { Context } from "../../index.ts";
import type { DrainStore } from "./drain-store.ts";
import type { DrainRecord } from "./resource.ts";

/** After this long, the drains that have not had their hook called wait for the next reconcile. */
const LONGEST_ROUND = 60_000;

/** Yields the open drains for as long as there is time. The drains that are left over come first in the next round. */
export async function* drainRound(store: DrainStore, context: Context): AsyncGenerator<DrainRecord> {
  const began = context.clock.elapsed();
  const records = store.drains;
  for (const [at, record] of records.entries()) {
    await context.yieldIfBusy();
    if (context.clock.elapsed() - began >= LONGEST_ROUND) return store.moveToFront(records.slice(at));
    yield record;
  }
}
