import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Measures } from "trimtab/rehearsal";
import { BUILT_IN_SCENARIOS } from "../src/rehearsal/scenario.ts";
import { measure } from "./measure.ts";
import { printGoal, printTable } from "./report.ts";

interface Result {
  seconds: number;
  peakMiB: number;
  measures: Measures;
}

/** Each from the start of the process to its end. */
export async function rehearsals(): Promise<void> {
  const builtIn: string[][] = [];
  for (const name of BUILT_IN_SCENARIOS) {
    const { seconds, peakMiB } = await measure<Result>("rehearsal.js", "cli", name);
    builtIn.push([`\`${name}\``, seconds.toFixed(1), peakMiB.toFixed(0)]);
  }
  printTable("The built-in scenarios", ["", "Time, s", "Peak memory, MiB"], builtIn);

  const folder = await mkdtemp(join(tmpdir(), "trimtab-"));
  const rows: string[][] = [];
  const times = new Map<string, number>();
  for (const [way, nodes] of [
    ["cli", 100],
    ["cli", 1000],
    ["library", 1000],
    ["cli", 5000],
  ] as const) {
    const file = join(folder, "outage.json");
    const cluster = { nodes, workloads: [{ name: "web", replicas: 30, copies: nodes }] };
    await writeFile(file, JSON.stringify({ duration: "1h", cluster, events: [{ fail: { zone: "b" } }] }));
    const { seconds, peakMiB, measures } = await measure<Result>("rehearsal.js", way, file);
    times.set(`${way} ${nodes}`, seconds);
    rows.push([
      `${way}, ${nodes} nodes`,
      seconds.toFixed(1),
      (3600 / seconds).toFixed(0),
      peakMiB.toFixed(0),
      `${measures.evictions}`,
    ]);
  }
  await rm(folder, { recursive: true });
  printTable(
    "An hour of a zone outage, with 30 pods a node",
    ["", "Time, s", "Times real time", "Peak memory, MiB", "Evictions"],
    rows,
  );
  const [usual = 0, large = 0] = [times.get("cli 1000"), times.get("cli 5000")];
  printGoal("1,000 nodes, against real time", 3600 / usual, 300);
  printGoal("5,000 nodes, against five times the cost of 1,000", (5 * usual) / large, 1);
}
