/** The largest counts, and the sum of the rest under `(others)`, so that a log line or a metric has a bounded size. */
export function largestOf(counts: ReadonlyMap<string, number>, most: number): [name: string, count: number][] {
  const sorted = [...counts].sort(([, a], [, b]) => b - a);
  const rest = sorted.splice(most).reduce((sum, [, count]) => sum + count, 0);
  return rest > 0 ? [...sorted, ["(others)", rest]] : sorted;
}
