import type { Clock } from "../../index.ts";
import type { Wish } from "./plan.ts";
import type { Pool } from "./pools.ts";
import type { Workload } from "./workload.ts";
import type { Writer } from "./writer.ts";

export interface Leaver {
  pool: string;
  workload: Workload;
  /** Epoch milliseconds. Set while it waits. */
  due?: number;
  error?: unknown;
}

interface Pass {
  wish: Wish;
  writer: Writer;
  clock: Clock;
  chosen: Pool[];
  /** The chosen pools, as the server has them now. */
  confirm(): Promise<Pool[]>;
}

const namesOf = (pools: Pool[]): Set<string> => new Set(pools.map(({ name }) => name));

/** Deletes each workload whose delay has run out, once the server agrees that its pool does not need it. */
export function removeLeavers(leaving: Workload[], { wish, writer, clock, chosen, confirm }: Pass): Promise<Leaver[]> {
  const served = namesOf(chosen);
  let confirmed: Promise<Set<string>> | undefined;
  const remove = async (workload: Workload): Promise<Leaver> => {
    const pool = wish.poolOf(workload) ?? "";
    try {
      if (workload.metadata.deletionTimestamp) return { pool, workload };
      const due = (await writer.markLeaving(workload)) + wish.pools.removalDelay;
      if (due > clock.now()) return { pool, workload, due };
      confirmed ??= confirm().then(namesOf);
      if ((await confirmed).has(pool) && !served.has(pool)) return { pool, workload, due };
      await writer.delete(
        workload,
        `pool ${pool} ${served.has(pool) ? "has another" : "is gone, or no longer chosen"}`,
      );
      return { pool, workload };
    } catch (error) {
      return { pool, workload, error };
    }
  };
  return Promise.all(leaving.map(remove));
}
