import { covers, type Fields } from "../api/fields.ts";
import { errorFields, type Logger } from "../api/log.ts";
import { keyOf } from "../api/objects.ts";
import type { CacheChange, Store } from "./store.ts";

export interface Subscriber {
  /** The subscriber is not called until the store has these fields. */
  fields: true | Fields;
  /** Indexes are called first, so that handlers find them up to date. */
  isIndex: boolean;
  handle(change: CacheChange): void;
}

/** The handlers and indexes of one store. Each is called for every object already there, and then for each change. */
export class Subscribers {
  readonly #store: Store;
  readonly #log: Logger;
  /** Each subscriber, with whether it has had its replay. */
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
    // The list is copied, because a subscriber that is added meanwhile gets these changes in its replay.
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
        subscriber.handle(change);
      } catch (error) {
        this.#log.error(
          { object: keyOf(change.object), ...errorFields(error) },
          `a change handler or index threw an error for ${keyOf(change.object)}`,
        );
      }
    }
  }
}
