import { getHeapCodeStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { FAULTS } from "../test/soak/fault-injector.ts";
import { RULES } from "../test/soak/rules.ts";
import { runSoak, type SoakOptions } from "../test/soak/soak.ts";
import { Tally } from "../test/soak/tally.ts";
import { median, printTable } from "./report.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const SEEDS = Number(process.env.SEEDS ?? 1000);
/** From the third quarter of a run to the last. The first half is left for the compiler and for bounded caches to fill. */
const MOST_GROWTH_MIB = 0.5;

/** One or more soaks, summed. */
export interface Run {
  title: string;
  struck: Tally;
  entitled: Tally;
  violations: string[];
  seconds: number;
  cpuSeconds: number;
  lasted: number;
  /** MiB after a collection, less compiled code: the median of each quarter of the rounds. */
  heap?: number[];
}

export async function soak(): Promise<void> {
  report([await manySeeds(), await longLived(false), await longLived(true), await realWithKills()]);
}

export async function manySeeds(): Promise<Run> {
  const seeds = Array.from({ length: SEEDS }, (_, at) => ({ seed: FIRST_SEED + at, rounds: 1 }));
  const run = await play(`${SEEDS} seeds, virtual`, seeds);
  run.violations.push(...run.entitled.lacks(RULES).map((rule) => `never exercised: ${rule}`));
  return run;
}

export function realWithKills(): Promise<Run> {
  return play("Two replicas, real", [{ seed: FIRST_SEED, rounds: 16, real: true, restartEvery: 8 }]);
}

export async function longLived(real: boolean): Promise<Run> {
  setFlagsFromString("--expose-gc");
  const collect: () => void = runInNewContext("gc");
  const samples: number[] = [];
  const afterRound = (): void => {
    collect();
    // V8 goes on compiling for hours, as rarer paths grow warm. That is bounded by the program's size.
    const { code_and_metadata_size: code, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
    samples.push((process.memoryUsage().heapUsed - code - bytecode) / 2 ** 20);
  };
  // Each manager remembers its last 4,096 kinds of Event, which takes hundreds of rounds to fill.
  const length = real ? { rounds: 40, restartEvery: 20 } : { rounds: 1000, restartEvery: 5 };
  const options = { seed: FIRST_SEED, real, isLongLived: true, afterRound, ...length };
  const run = await play(`One manager, ${real ? "real" : "virtual"}`, [options]);
  const quarter = samples.length / 4;
  run.heap = [0, 1, 2, 3].map((at) => median(samples.slice(at * quarter, (at + 1) * quarter)));
  const growth = (run.heap[3] as number) - (run.heap[2] as number);
  if (growth > MOST_GROWTH_MIB) run.violations.push(`the heap grew by ${growth.toFixed(2)} MiB in the last quarter`);
  return run;
}

async function play(title: string, soaks: SoakOptions[]): Promise<Run> {
  console.error(title);
  const [began, cpuBefore] = [performance.now(), process.cpuUsage()];
  const sum = { struck: new Tally(), entitled: new Tally(), violations: [] as string[], lasted: 0 };
  for (const options of soaks) {
    const { struck, entitled, violations, lasted } = await runSoak(options);
    sum.struck.addAll(struck);
    sum.entitled.addAll(entitled);
    sum.violations.push(...violations.map((it) => `seed ${options.seed}: ${it}`));
    sum.lasted += lasted;
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  return { ...sum, title, seconds: (performance.now() - began) / 1000, cpuSeconds: (user + system) / 1e6 };
}

export function report(runs: Run[]): void {
  const header = ["", ...runs.map(({ title }) => title)];
  const row = (name: string, cell: (run: Run) => number | string | undefined): string[] => [
    name,
    ...runs.map((run) => `${cell(run) ?? "-"}`),
  ];
  const checked = ({ entitled }: Run, action: string): number =>
    [...entitled].reduce((sum, [rule, count]) => sum + (rule.includes(action) ? count : 0), 0);
  printTable("All controllers under faults", header, [
    row("Time, s", ({ seconds }) => seconds.toFixed(0)),
    row("CPU of this process, s", ({ cpuSeconds }) => cpuSeconds.toFixed(0)),
    row("On the cluster's clock, min", ({ lasted }) => (lasted / 60_000).toFixed(0)),
    ...FAULTS.map((fault) => row(fault, ({ struck }) => struck.get(fault))),
    row("Deletes checked", (run) => checked(run, "DELETE")),
    row("Other writes checked", (run) => checked(run, "") - checked(run, "DELETE")),
    row("Violations", ({ violations }) => violations.length),
    row("Heap less code by quarter, MiB", ({ heap }) => heap?.map((it) => it.toFixed(1)).join(", ")),
  ]);
  const rules = [...new Set(runs.flatMap(({ entitled }) => [...entitled.keys()]))].sort();
  printTable(
    "Writes checked, by the rule that entitled them",
    header,
    rules.map((rule) => row(rule, ({ entitled }) => entitled.get(rule))),
  );
  for (const { title, violations } of runs) {
    for (const violation of violations) console.log(`VIOLATION ${title}, ${violation}`);
    if (violations.length > 0) process.exitCode = 1;
  }
}
