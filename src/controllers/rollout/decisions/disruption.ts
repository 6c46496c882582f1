import type { Observation } from "./state.ts";

/** A tally of the pods that are down, or about to be, which says whether the rollout's spec allows one more. */
export class Disruption {
  readonly #observation: Observation;
  readonly #maxUnavailable: number;
  readonly #names = new Set<string>();
  /** Undefined stands for a pod with no node, which could turn out to be in any zone. */
  readonly #zones = new Set<string | undefined>();

  constructor(observation: Observation, names: Iterable<string>) {
    const { spec, members } = observation;
    this.#observation = observation;
    this.#maxUnavailable = spec.maxUnavailable(spec.replicas ?? members.replicas);
    for (const name of names) this.add(name);
  }

  add(name: string): void {
    this.#names.add(name);
    if (this.#observation.spec.oneZoneAtATime) this.#zones.add(this.#zoneOf(name));
  }

  /** Whether this pod may be down too, beside a number of missing pods that were not added. */
  allows(name: string, missing = 0): boolean {
    const count = this.#names.size + Number(!this.#names.has(name)) + missing;
    if (count > this.#maxUnavailable) return false;
    if (!this.#observation.spec.oneZoneAtATime || count === 1) return true;
    const zone = this.#zoneOf(name);
    return missing === 0 && zone !== undefined && this.#zones.size === 1 && this.#zones.has(zone);
  }

  #zoneOf(name: string): string | undefined {
    const { nodes, members } = this.#observation;
    return nodes.named(members.named(name)?.spec?.nodeName)?.zone;
  }
}
