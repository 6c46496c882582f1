/** Pods that are down, or about to be, and whether the rollout's spec allows one more. */
export class Disruption {
  readonly #names = new Set<string>();
  /** Undefined stands for a pod with no node, which could turn out to be in any zone. */
  readonly #zones = new Set<string | undefined>();
  readonly #most: number;
  readonly #zoneOf: ((pod: string) => string | undefined) | undefined;

  /** `zoneOf` is given if all must be in one zone. */
  constructor(names: Iterable<string>, most: number, zoneOf: ((pod: string) => string | undefined) | undefined) {
    this.#most = most;
    this.#zoneOf = zoneOf;
    for (const name of names) this.add(name);
  }

  add(name: string): void {
    this.#names.add(name);
    this.#zones.add(this.#zoneOf?.(name));
  }

  /** Whether this pod may be down too, beside a number of missing pods that were not added. */
  allows(name: string, missing = 0): boolean {
    const count = this.#names.size + Number(!this.#names.has(name)) + missing;
    if (count > this.#most) return false;
    if (!this.#zoneOf || count === 1) return true;
    const zone = this.#zoneOf(name);
    return missing === 0 && zone !== undefined && this.#zones.size === 1 && this.#zones.has(zone);
  }
}
