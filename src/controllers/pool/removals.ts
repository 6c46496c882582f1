import type { Clock } from "../../index.ts";
import type { Batch } from "./batch.ts";
import { hasClaims, wasDroppedByEdit } from "./claims.ts";
import type { DesiredState } from "./comparison.ts";
import type { Pool } from "./pools.ts";
import type { Workload } from "./workload.ts";
import type { Writer } from "./writer.ts";

/** A workload that is to be deleted, and how far that has got. */
export interface Removal {
  pool: string;
  workload: Workload;
  /** When to try the deletion, in epoch milliseconds. This is set only while the workload waits. */
  due?: number | undefined;
  /** Whether the reconcile had no time for this workload. */
  isPutOff?: boolean;
  error?: unknown;
}

interface RemovalOptions {
  desired: DesiredState;
  writer: Writer;
  batch: Batch;
  clock: Clock;
  chosen: Pool[];
  /** The chosen pools, as the server has them now. */
  confirm(): Promise<Pool[]>;
}

const namesOf = (pools: Pool[]): Set<string> => new Set(pools.map(({ name }) => name));

/** Deletes each workload whose delay has run out, once the server agrees that its pool no longer needs the workload. */
export async function removeWorkloads(leaving: Workload[], options: RemovalOptions): Promise<Removal[]> {
  const { desired, writer, batch, clock, chosen, confirm } = options;
  const served = namesOf(chosen);
  let confirmed: Promise<Set<string>> | undefined;
  /** Gives when to look again, or undefined if the workload is deleted or its next change will cause a reconcile. */
  const remove = async ({ pool, workload }: Removal): Promise<number | undefined> => {
    if (workload.metadata.deletionTimestamp) return undefined;
    const due = (await writer.markLeaving(workload)) + desired.pools.removalDelay;
    if (due > clock.now()) return due;
    confirmed ??= confirm().then(namesOf);
    if ((await confirmed).has(pool) && !served.has(pool)) return due;
    const keepsClaims = hasClaims(workload) && !wasDroppedByEdit(pool, desired.pools);
    if (keepsClaims && !(await writer.releaseClaims(workload))) return undefined;
    await writer.delete(workload, `pool ${pool} ${served.has(pool) ? "has another" : "is gone, or no longer chosen"}`);
    return undefined;
  };
  const removals = leaving.map((workload): Removal => ({ pool: desired.poolOf(workload) ?? "", workload }));
  const putOff = await batch.run(removals, async (removal) => {
    try {
      removal.due = await remove(removal);
    } catch (error) {
      removal.error = error;
    }
  });
  for (const removal of putOff) removal.isPutOff = true;
  return removals;
}
