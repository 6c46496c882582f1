import type { Clock } from "../../index.ts";
import type { Batch } from "./batch.ts";
import { hasClaims, wasDroppedByEdit } from "./claims.ts";
import type { Pool } from "./pools.ts";
import type { Wish } from "./comparison.ts";
import type { Workload } from "./workload.ts";
import type { Writer } from "./writer.ts";

export interface Leaver {
  pool: string;
  workload: Workload;
  /** Epoch milliseconds. Set while it waits. */
  due?: number | undefined;
  /** Whether the pass had no time for it. */
  isPutOff?: boolean;
  error?: unknown;
}

interface Pass {
  wish: Wish;
  writer: Writer;
  batch: Batch;
  clock: Clock;
  chosen: Pool[];
  /** The chosen pools, as the server has them now. */
  confirm(): Promise<Pool[]>;
}

const namesOf = (pools: Pool[]): Set<string> => new Set(pools.map(({ name }) => name));

/** Deletes each workload whose delay has run out, once the server agrees that its pool does not need it. */
export async function removeLeavers(leaving: Workload[], pass: Pass): Promise<Leaver[]> {
  const { wish, writer, batch, clock, chosen, confirm } = pass;
  const served = namesOf(chosen);
  let confirmed: Promise<Set<string>> | undefined;
  /** Gives when to look again, unless a change to the workload will say. */
  const remove = async ({ pool, workload }: Leaver): Promise<number | undefined> => {
    if (workload.metadata.deletionTimestamp) return undefined;
    const due = (await writer.markLeaving(workload)) + wish.pools.removalDelay;
    if (due > clock.now()) return due;
    confirmed ??= confirm().then(namesOf);
    if ((await confirmed).has(pool) && !served.has(pool)) return due;
    const keepsClaims = hasClaims(workload) && !wasDroppedByEdit(pool, wish.pools);
    if (keepsClaims && !(await writer.releaseClaims(workload))) return undefined;
    await writer.delete(workload, `pool ${pool} ${served.has(pool) ? "has another" : "is gone, or no longer chosen"}`);
    return undefined;
  };
  const leavers = leaving.map((workload): Leaver => ({ pool: wish.poolOf(workload) ?? "", workload }));
  const putOff = await batch.run(leavers, async (leaver) => {
    try {
      leaver.due = await remove(leaver);
    } catch (error) {
      leaver.error = error;
    }
  });
  for (const leaver of putOff) leaver.isPutOff = true;
  return leavers;
}
