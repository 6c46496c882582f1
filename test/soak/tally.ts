/** Counts by name. */
export class Tally extends Map<string, number> {
  add(name: string, count = 1): void {
    if (count > 0) this.set(name, (this.get(name) ?? 0) + count);
  }

  addAll(other: Tally): void {
    for (const [name, count] of other) this.add(name, count);
  }

  lacks(names: readonly string[]): string[] {
    return names.filter((name) => !this.has(name));
  }
}
