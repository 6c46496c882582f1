import { cli, kcm, library, type Usage } from "./contenders.ts";
import { median, printGoal, printTable, spread } from "./report.ts";

export type Sample = Usage & { seconds: number };

interface Named {
  name: string;
}

/** Each contender's runs of one job. */
export class Samples {
  readonly #runs = new Map<string, Sample[]>();

  add({ name }: Named, sample: Sample): void {
    this.#runs.set(name, [...(this.#runs.get(name) ?? []), sample]);
    console.error(`  ${name}: ${sample.seconds.toFixed(2)} s`);
  }

  print(title: string): void {
    const rows = [...this.#runs].map(([name, runs]) => {
      const column = (measure: keyof Sample, digits: number): string =>
        spread(
          runs.map((run) => run[measure]),
          digits,
        );
      // Bare requests are sent from the benchmark's own process.
      return [
        name,
        column("seconds", 2),
        ...(name.startsWith("Bare") ? ["", ""] : [column("cpuSeconds", 2), column("peakMiB", 0)]),
      ];
    });
    printTable(title, ["", "Time, s", "CPU, s", "Peak memory, MiB"], rows);
  }

  /** Compares the CLI and the library with the best of the rivals, by medians. */
  printGoal(
    what: string,
    rivals: Named[],
    goal: number,
    measure: keyof Sample = "seconds",
    own: readonly Named[] = [cli, library],
  ): void {
    const of = ({ name }: Named): number => median((this.#runs.get(name) ?? []).map((run) => run[measure]));
    for (const ours of own) {
      printGoal(`${ours.name} against ${what}`, Math.min(...rivals.map(of)) / of(ours), goal);
    }
  }

  printHalfOfKcm(): void {
    for (const measure of ["seconds", "cpuSeconds", "peakMiB"] as const) {
      this.printGoal(`KCM, ${measure}`, [kcm()], 2, measure);
    }
  }
}
