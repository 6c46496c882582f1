import { keyOf } from "../../index.ts";
import { dueAt, type Verdict } from "./finished.ts";
import type { GCPod } from "./pods.ts";
import { largestOf } from "./tally.ts";

/** This is longer than a change waits, so that the pods which fall due during the wait are named too. */
const SOON = 60_000;
const MOST_NAMED = 20;

/** Sums up the pods that new limits would delete sooner than those in force. */
export class Preview {
  readonly #now: number;
  readonly #byNamespace = new Map<string, number>();
  readonly #examples: string[] = [];
  #soon = 0;
  #later = 0;

  constructor(now: number) {
    this.#now = now;
  }

  add(pod: GCPod, inForce: Verdict[], proposed: Verdict[]): void {
    const at = Math.max(dueAt(proposed), this.#now);
    if (at >= dueAt(inForce)) return;
    if (at > this.#now + SOON) {
      this.#later++;
      return;
    }
    const { namespace = "" } = pod.metadata;
    this.#soon++;
    this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? 0) + 1);
    if (this.#examples.length < MOST_NAMED) {
      const first = proposed.find(({ notBefore = 0 }) => notBefore <= at);
      this.#examples.push(`${keyOf(pod)}: ${first?.message}`);
    }
  }

  message(): string {
    return `the waiting change would delete ${this.#soon} more pods within a minute, and ${this.#later} more later`;
  }

  fields(): { byNamespace: Record<string, number>; examples: string[] } {
    return { byNamespace: Object.fromEntries(largestOf(this.#byNamespace, MOST_NAMED)), examples: this.#examples };
  }
}
