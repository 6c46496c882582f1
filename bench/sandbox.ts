import { measure } from "./measure.ts";
import { median, printGoal, printTable, spread } from "./report.ts";

export async function oneTest(): Promise<void> {
  const rows: string[][] = [];
  const goals: (() => void)[] = [];
  for (const [standIns, title] of [
    ["none", "API server alone"],
    ["all", "With the cluster's controllers and 3 nodes"],
  ] as const) {
    const real = await measure<number[]>("one-test.js", "real", standIns, 5);
    const processes: number[][] = [];
    for (let run = 0; run < 5; run++) processes.push(await measure("one-test.js", "sandbox", standIns, 20));
    const [firsts, all] = [
      processes.map(([first]) => first as number),
      processes.map((times) => times.reduce((a, b) => a + b) / times.length),
    ];
    rows.push([title, spread(real, 0), spread(firsts, 1), spread(all, 1)]);
    goals.push(() => {
      printGoal(`${title}, mean of 20 tests in a process`, median(real) / median(all), 100);
      printGoal(`${title}, first test in a process`, median(real) / median(firsts), 100);
    });
  }
  printTable(
    "One create, reconcile and assert test, start-up included, in ms",
    ["", "Real", "Sandbox, first in its process", "Sandbox, mean of 20"],
    rows,
  );
  for (const print of goals) print();
}

export async function largeCluster(): Promise<void> {
  const rows: string[][] = [];
  for (const nodes of [500, 5000]) {
    const pods = nodes * 30;
    const { seconds, peakMiB, idleMiB } = await measure<{ seconds: number; peakMiB: number; idleMiB: number }>(
      "large-cluster.js",
      nodes,
      pods,
    );
    const perPod = [((seconds * 1000) / pods).toFixed(2), (((peakMiB - idleMiB) * 1024) / pods).toFixed(1)];
    rows.push([`${nodes} nodes, ${pods} pods`, seconds.toFixed(1), peakMiB.toFixed(0), ...perPod]);
  }
  printTable(
    "Load Deployments into the sandbox, and settle",
    ["", "Time, s", "Peak memory, MiB", "ms for each pod", "KiB for each pod"],
    rows,
  );
}
