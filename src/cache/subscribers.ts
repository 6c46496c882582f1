import { covers, type Fields } from "../api/fields.ts";
import { errorFields, type Logger } from "../api/log.ts";
import { keyOf } from "../api/objects.ts";
import type { CacheChange, Store } from "./store.ts";

export interface Subscriber {
  /** It hears nothing until the store has these. */
  fields: true | Fields;
  /** Indexes hear first, so that handlers find them up to date. */
  isIndex: boolean;
  hear(change: CacheChange): void;
}

/** Those who follow one store. Each hears first of every object already there, and then of each change. */
export class Subscribers {
  readonly #store: Store;
  readonly #log: Logger;
  /** Each with whether it has had its replay. */
  readonly #all = new Map<Subscriber, boolean>();

  constructor(store: Store, log: Logger) {
    this.#store = store;
    this.#log = log;
  }

  /** Gives a function that ends the subscription. */
  add(subscriber: Subscriber): () => void {
    this.#all.set(subscriber, false);
    this.#tell(subscriber, []);
    return () => void this.#all.delete(subscriber);
  }

  publish(changes: CacheChange[]): void {
    // A copy: one who subscribes meanwhile has these changes in its replay.
    const subscribers = [...this.#all.keys()];
    for (const subscriber of subscribers) if (subscriber.isIndex) this.#tell(subscriber, changes);
    for (const subscriber of subscribers) if (!subscriber.isIndex) this.#tell(subscriber, changes);
  }

  #tell(subscriber: Subscriber, changes: CacheChange[]): void {
    const hasHadReplay = this.#all.get(subscriber);
    if (hasHadReplay === undefined || !(hasHadReplay || covers(this.#store.fields, subscriber.fields))) return;
    this.#all.set(subscriber, true);
    for (const change of hasHadReplay ? changes : this.#store.replay()) {
      try {
        subscriber.hear(change);
      } catch (error) {
        this.#log.error({ object: keyOf(change.object), ...errorFields(error) }, "a change handler or index threw");
      }
    }
  }
}
