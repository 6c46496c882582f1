/** What draining a backlog costs the cluster's other clients. */
import { setTimeout as sleep } from "node:timers/promises";
import { startChild } from "./child.ts";
import { type Contender, cli, kcm, library, repeat } from "./contenders.ts";
import { createNamespaces, createNodes, createPods } from "./fixtures.ts";
import { withPlane } from "./plane.ts";
import { POD_GC, timeCollection } from "./pod-gc.ts";
import { median, percentile, printGoal, printTable, spread } from "./report.ts";

const BACKLOG = 2000;
const NODES = 100;
/** KCM's defaults keep one pace throughout, so a part of their long drain will do. */
const DELETES_AT_DEFAULTS = 300;
const IDLE = "Idle";

interface Run {
  name: string;
  latencies: number[];
  /** Only for a whole drain. */
  seconds?: number | undefined;
}

export async function bystander(): Promise<void> {
  const tuned = [300, 450, 700, 1500].map(kcm);
  const runs = await measureTurns(repeat(3, [cli, library, ...tuned]));
  const of = (name: string): Run[] => runs.filter((run) => run.name === name);
  const pooled = (name: string): number[] => of(name).flatMap((run) => run.latencies);
  const p99s = (name: string): number[] => of(name).map((run) => percentile(run.latencies, 99));
  const drains = (name: string): number[] => of(name).flatMap((run) => run.seconds ?? []);
  printTable(
    "Another client's latency while 2,000 finished pods are collected",
    ["", "Drain, s", "Requests", "p50, ms", "p99, ms", "p99 of each run, ms"],
    [...new Set(runs.map((run) => run.name))].map((name) => [
      name,
      drains(name).length > 0 ? spread(drains(name)) : "",
      String(pooled(name).length),
      ...[50, 99].map((rank) => percentile(pooled(name), rank).toFixed(1)),
      spread(p99s(name), 1),
    ]),
  );
  const best = tuned.reduce((a, b) => (median(drains(a.name)) <= median(drains(b.name)) ? a : b));
  for (const { name } of [cli, library]) {
    const ratio = percentile(pooled(best.name), 99) / percentile(pooled(name), 99);
    printGoal(`p99 under ${name} against the fastest tuning (${best.name})`, ratio, 1);
  }
}

function measureTurns(turns: Contender[]): Promise<Run[]> {
  return withPlane(async (plane) => {
    const addFinished = (count: number, prefix: string): Promise<void> =>
      createPods(plane.client, { count, nodes: NODES, phase: "Succeeded", prefix });
    await createNamespaces(plane.client);
    await createNodes(plane.client, NODES);
    await addFinished(1, "first");
    const other = startChild(process.execPath, "steady-client.js", plane.kubeconfig);
    try {
      await other.ready;
      const from = Date.now();
      await sleep(10_000);
      const runs: Run[] = [{ name: IDLE, latencies: await other.ask({ from, to: Date.now() }) }];
      for (const [turn, contender] of [...turns, kcm()].entries()) {
        await addFinished(BACKLOG, `done${turn}`);
        const isWhole = turn < turns.length;
        const { seconds, draining } = await timeCollection(
          plane,
          contender,
          POD_GC,
          isWhole ? BACKLOG : DELETES_AT_DEFAULTS,
        );
        const latencies = await other.ask<number[]>(draining);
        runs.push({ name: contender.name, latencies, seconds: isWhole ? seconds : undefined });
        console.error(`  ${contender.name}: ${seconds.toFixed(2)} s, p99 ${percentile(latencies, 99).toFixed(0)} ms`);
      }
      return runs;
    } finally {
      await other.stop();
    }
  });
}
