import { type Clock, keyOf } from "../../index.ts";
import type { GCPod } from "./pods.ts";

/** A healthy API server answers a write within this long. */
const SLOW_AFTER = 1000;
/** After this many prompt answers in a row, a namespace is like any other again. */
const RECOVERED_AFTER = 16;
/**
 * Slow namespaces are limited for this long after another namespace has had a pod to delete. A webhook can take half of
 * this time.
 */
const GIVES_WAY_FOR = 60_000;

interface Deletes {
  underWay: number;
  /**
   * How many deletes may be under way while the namespace is limited. It is 1 after a slow answer, and grows with each
   * prompt answer.
   */
  limit: number;
  /** The keys of the pods that wait for room. The urgent ones go first. */
  waiting: { urgent: Set<string>; others: Set<string> };
}

/** One pod's place among the deletes of its namespace. */
export interface Attempt {
  /** Call this as each request leaves. It gives false if the namespace has no room for the request. */
  send(): boolean;
  end(): void;
}

/**
 * Sends one delete at a time to a namespace whose answers are slow, as when an admission webhook hangs, while another
 * namespace has pods to delete. Otherwise the slow namespace would hold every worker and every request in flight.
 */
export class SlowNamespaces {
  readonly #clock: Clock;
  readonly #enqueue: (key: string, isUrgent: boolean) => boolean;
  readonly #byNamespace = new Map<string, Deletes>();
  /**
   * The last two namespaces that began a delete while not slow, and when. Two are enough to know of one besides any
   * given namespace.
   */
  #lastToBegin: { namespace: string; at: number }[] = [];

  /**
   * `enqueue` gives false for a pod that is gone. Such a pod gets no reconcile, and so would never call `admitNext`.
   */
  constructor(clock: Clock, enqueue: (key: string, isUrgent: boolean) => boolean) {
    this.#clock = clock;
    this.#enqueue = enqueue;
  }

  /** Gives undefined if the namespace has no room. The pod is then enqueued once there is room. */
  begin(pod: GCPod, isUrgent: boolean): Attempt | undefined {
    const { namespace = "" } = pod.metadata;
    const known = this.#byNamespace.get(namespace);
    if (known && this.#roomIn(namespace) <= 0)
      return void known.waiting[isUrgent ? "urgent" : "others"].add(keyOf(pod));
    if (!known || known.limit > RECOVERED_AFTER) {
      const other = this.#lastToBegin.find((it) => it.namespace !== namespace);
      this.#lastToBegin = [{ namespace, at: this.#clock.elapsed() }, ...(other ? [other] : [])];
    }
    let sent: { at: number; among: Deletes } | undefined;
    return {
      send: () => {
        if (!sent && this.#roomIn(namespace) <= 0) return false;
        const among = this.#deletesIn(namespace);
        if (!sent) among.underWay++;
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
    const { urgent, others } = deletes.waiting;
    let room = this.#roomIn(namespace);
    for (const queue of [urgent, others]) {
      for (const key of queue) {
        if (room <= 0) return;
        queue.delete(key);
        if (this.#enqueue(key, queue === urgent)) room--;
      }
    }
    // A namespace that was slow is remembered, since the pods that were just enqueued have yet to begin.
    if (deletes.underWay === 0 && deletes.limit > RECOVERED_AFTER) this.#byNamespace.delete(namespace);
  }

  #deletesIn(namespace: string): Deletes {
    const deletes = this.#byNamespace.get(namespace) ?? {
      underWay: 0,
      limit: Infinity,
      waiting: { urgent: new Set(), others: new Set() },
    };
    this.#byNamespace.set(namespace, deletes);
    return deletes;
  }

  /** How many more of the namespace's deletes may be sent now. */
  #roomIn(namespace: string): number {
    const deletes = this.#byNamespace.get(namespace);
    const other = this.#lastToBegin.find((it) => it.namespace !== namespace);
    const givesWay = other && this.#clock.elapsed() - other.at < GIVES_WAY_FOR;
    return deletes && givesWay ? deletes.limit - deletes.underWay : Infinity;
  }
}
