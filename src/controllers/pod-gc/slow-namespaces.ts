import { type Clock, keyOf } from "../../index.ts";
import type { GCPod } from "./pods.ts";

/** A healthy API server answers a write within this long. */
const SLOW_AFTER = 1000;
/** After this many prompt answers in a row, a namespace is like any other again. */
const RECOVERED_AFTER = 16;

interface Deletes {
  underWay: number;
  /** How many may be under way. It is 1 after a slow answer, and grows with each prompt one. */
  limit: number;
  /** The keys of the pods that wait for room. */
  waiting: Set<string>;
}

/** One pod's place among the deletes of its namespace. */
export interface Attempt {
  /** Call it as each request leaves. It gives false if there is no room. */
  send(): boolean;
  end(): void;
}

/**
 * Sends a namespace one delete at a time while its answers are slow, as when an admission webhook hangs.
 * Otherwise its pods would hold every worker and every request in flight, and other namespaces would wait behind them.
 */
export class SlowNamespaces {
  readonly #clock: Clock;
  readonly #enqueue: (key: string) => boolean;
  readonly #byNamespace = new Map<string, Deletes>();

  /** `enqueue` gives false for a pod that is gone, which will have no reconcile to pass its turn on. */
  constructor(clock: Clock, enqueue: (key: string) => boolean) {
    this.#clock = clock;
    this.#enqueue = enqueue;
  }

  /** Gives undefined if there is no room. The pod is then enqueued when there is. */
  begin(pod: GCPod): Attempt | undefined {
    const { namespace = "" } = pod.metadata;
    const known = this.#byNamespace.get(namespace);
    if (known && known.underWay >= known.limit) return void known.waiting.add(keyOf(pod));
    let sent: { at: number; among: Deletes } | undefined;
    return {
      send: () => {
        const among = this.#byNamespace.get(namespace) ?? { underWay: 0, limit: Infinity, waiting: new Set() };
        if (!sent && among.underWay >= among.limit) return false;
        if (!sent) among.underWay++;
        this.#byNamespace.set(namespace, among);
        sent = { at: this.#clock.elapsed(), among };
        return true;
      },
      end: () => {
        if (!sent) return;
        const { at, among } = sent;
        among.underWay--;
        among.limit = this.#clock.elapsed() - at > SLOW_AFTER ? 1 : among.limit + 1;
      },
    };
  }

  /** Enqueues as many waiting pods of this pod's namespace as there is room for. Call it after each reconcile, and when a pod is gone. */
  admitNext({ metadata: { namespace = "" } }: GCPod): void {
    const deletes = this.#byNamespace.get(namespace);
    if (!deletes) return;
    let room = deletes.limit - deletes.underWay;
    for (const key of deletes.waiting) {
      if (room <= 0) return;
      deletes.waiting.delete(key);
      if (this.#enqueue(key)) room--;
    }
    // A namespace that was slow is remembered, since the pods that were just enqueued have yet to begin.
    if (deletes.underWay === 0 && deletes.limit > RECOVERED_AFTER) this.#byNamespace.delete(namespace);
  }
}
