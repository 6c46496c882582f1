import { TrimtabError } from "../api/errors.ts";
import { covers } from "../api/fields.ts";
import { type KubeObject, keyOf, type ObjectMeta, refOf, type Target } from "../api/objects.ts";
import { type LabelSelector, matchesSelector, parseSelector } from "../api/selectors.ts";
import type { View } from "../api/view.ts";
import type { Signal } from "../time/scope.ts";
import type { Informer } from "./informer.ts";
import type { CacheChange } from "./store.ts";

/** Narrows a read of the cache. It is applied in memory, and starts no watch. */
export interface ListOptions {
  namespace?: string | undefined;
  labels?: LabelSelector | undefined;
}

export interface Index<T> {
  get(key: string): T[];
  has(key: string): boolean;
  count(key: string): number;
}

/** The cached objects of one view. They are shared, and so frozen. Reading before the first list is in throws. */
export class Watched<T extends KubeObject = KubeObject> {
  readonly #informer: Informer;
  readonly #view: View<unknown, T>;
  #hasSynced = false;

  constructor(informer: Informer, view: View<unknown, T>) {
    this.#informer = informer;
    this.#view = view;
  }

  get size(): number {
    return this.#objects().size;
  }

  /** Whether the watch is open, so that the objects are current. */
  get isLive(): boolean {
    return this.#informer.isLive && this.#holdsFields();
  }

  /** When the last break of 10 s or more ended, on the clock's `elapsed`. Other clients may have been cut off too. */
  get outageEndedAt(): number {
    return this.#informer.outageEndedAt;
  }

  /** Waits until `isLive`. Rejects at once if the server refuses, as for missing rights or an unknown kind. */
  synced(signal?: Signal): Promise<void> {
    return this.#informer.synced(this.#view.fields, signal);
  }

  /** Takes a target, or a key as `keyOf` gives it. */
  get(target: Target | string): T | undefined {
    return deepFreeze(this.#objects().get(this.keyOf(target)));
  }

  has(target: Target | string): boolean {
    return this.#objects().has(this.keyOf(target));
  }

  list({ namespace, labels }: ListOptions = {}): T[] {
    if (labels !== undefined && !covers(this.#view.fields, { metadata: { labels: true } })) {
      throw new TypeError(`to list ${this.#informer.name} by label, select metadata.labels`);
    }
    const selector = parseSelector(labels ?? "");
    const found: T[] = [];
    for (const object of this.#objects().values()) {
      const metadata: ObjectMeta = object.metadata;
      if (namespace !== undefined && metadata.namespace !== namespace) continue;
      if (matchesSelector(selector, metadata.labels)) found.push(deepFreeze(object));
    }
    return found;
  }

  /** Files each object under the keys that `keysOf` gives, for look-ups that take constant time. */
  index(keysOf: (object: T) => string | readonly string[] | undefined): Index<T> {
    /** By key, and then by UID. */
    const filed = new Map<string, Map<string, T>>();
    const keysByUid = new Map<string, readonly string[]>();
    const hear = ({ type, object }: CacheChange<T>): void => {
      const { uid } = object.metadata;
      const old = keysByUid.get(uid);
      let keys: readonly string[] | undefined;
      try {
        const given = type === "deleted" ? undefined : keysOf(object);
        keys = typeof given === "string" ? [given] : given;
      } finally {
        // Even if that threw, so that no stale object is left.
        const hasMoved = old?.length !== keys?.length || old?.some((key, at) => key !== keys?.[at]);
        if (hasMoved) refile(uid, old, keys);
      }
      for (const key of keys ?? []) filed.get(key)?.set(uid, object);
    };
    const refile = (uid: string, old: readonly string[] | undefined, keys: readonly string[] | undefined): void => {
      for (const key of old ?? []) {
        const objects = filed.get(key);
        if (objects?.delete(uid) && objects.size === 0) filed.delete(key);
      }
      for (const key of keys ?? []) if (!filed.has(key)) filed.set(key, new Map());
      if (keys) keysByUid.set(uid, keys);
      else keysByUid.delete(uid);
    };
    this.#subscribe(hear, true);
    return {
      get: (key) => this.#objects() && [...(filed.get(key)?.values() ?? [])].map(deepFreeze),
      has: (key) => this.#objects() && filed.has(key),
      count: (key) => this.#objects() && (filed.get(key)?.size ?? 0),
    };
  }

  /** Calls the handler for each object already there, then for each change. Gives a function that stops it. */
  onChange(handler: (change: CacheChange<T>) => void): () => void {
    return this.#subscribe(handler, false);
  }

  /** Calls back whenever `isLive` may have changed. */
  observe(observer: () => void): () => void {
    return this.#informer.observe(observer);
  }

  #subscribe(hear: (change: CacheChange<T>) => void, isIndex: boolean): () => void {
    return this.#informer.subscribe({
      fields: this.#view.fields,
      isIndex,
      hear: hear as (change: CacheChange) => void,
    });
  }

  /** @internal */
  keyOf(target: Target | string): string {
    if (typeof target === "string") return target;
    const { resource, query } = this.#view;
    const { name, namespace = query.namespace } = refOf(target);
    if (resource.namespaced && !namespace) throw new TypeError(`give the namespace of ${resource.kind} ${name}`);
    return resource.namespaced ? keyOf({ namespace, name }) : name;
  }

  #holdsFields(): boolean {
    this.#hasSynced ||= this.#informer.holds(this.#view.fields);
    return this.#hasSynced;
  }

  #objects(): ReadonlyMap<string, T> {
    // An empty answer would look like "there are none".
    if (!this.#holdsFields()) throw new TrimtabError(`the cache of ${this.#informer.name} has not synced yet`);
    return this.#informer.store.objects as ReadonlyMap<string, T>;
  }
}

/** Done on the way out, since most objects of a large cache are never read. */
function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    for (const inner of Object.values(Object.freeze(value))) deepFreeze(inner);
  }
  return value;
}
