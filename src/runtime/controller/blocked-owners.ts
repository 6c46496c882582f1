import { LRUCache } from "lru-cache";
import type { KubeObject } from "../../api/objects.ts";

/** The most blocking objects to remember. An owner whose blocker is forgotten is still retried, after its backoff. */
const REMEMBERED = 4096;

/** The owners whose `apply` met someone else's object, so that they try again as soon as that changes or goes. */
export class BlockedOwners {
  /** The map is made at the first use, since it takes its full size at once and most controllers never need it. */
  #keysByUid: LRUCache<string, Set<string>> | undefined;

  add(key: string, { metadata: { uid } }: KubeObject): void {
    this.#keysByUid ??= new LRUCache({ max: REMEMBERED });
    this.#keysByUid.set(uid, (this.#keysByUid.get(uid) ?? new Set<string>()).add(key));
  }

  /** Gives the keys of the owners that this object blocks, and forgets them. */
  take({ metadata: { uid } }: KubeObject): string[] {
    const keys = [...(this.#keysByUid?.get(uid) ?? [])];
    this.#keysByUid?.delete(uid);
    return keys;
  }
}
