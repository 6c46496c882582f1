import { seededRandom } from "../../src/time/random.ts";

/**
 * The soak's randomness is separate from the cluster's, so that a seed's script stays the same when a controller
 * changes.
 */
export class SeededRandom {
  readonly #random: () => number;

  constructor(seed: number) {
    this.#random = seededRandom(seed + 0.5);
  }

  below(limit: number): number {
    return Math.floor(this.#random() * limit);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}
