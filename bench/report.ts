export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}

/** By nearest rank. */
export function percentile(values: readonly number[], rank: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * rank) / 100) - 1] as number;
}

/** The median, and the range if there is more than one value. */
export function spread(values: readonly number[], digits = 2): string {
  const [middle, low, high] = [median(values), Math.min(...values), Math.max(...values)].map((it) =>
    it.toFixed(digits),
  );
  return values.length > 1 ? `${middle} (${low} to ${high})` : `${middle}`;
}

export function printTable(title: string, header: string[], rows: string[][]): void {
  const lines = [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n\n${lines.join("\n")}\n`);
}

export function printGoal(what: string, ratio: number, goal: number): void {
  console.log(`${ratio >= goal ? "met   " : "MISSED"} ${what}: ${ratio.toFixed(2)}x (goal ${goal}x)`);
}
