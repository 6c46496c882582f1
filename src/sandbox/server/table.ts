import sortedBtree from "sorted-btree";
import { keyOf, type Ref } from "../../api/objects.ts";
import type { Clock } from "../../time/clock.ts";
import type { ApiObject } from "../json.ts";
import { Refusal } from "../refusal.ts";

/** As in etcd, history is kept for five minutes. The count bounds memory when virtual time stands still. */
const HISTORY_LIFETIME = 300_000;
const HISTORY_LENGTH = 20_000;

export interface Revision {
  version: number;
  at: number;
  key: string;
  /** Undefined for a deletion. */
  object: ApiObject | undefined;
  /** Undefined for a creation. */
  previous: ApiObject | undefined;
}

export interface TableWatcher {
  changed(revision: Revision): void;
  /** With an error, the connection is cut and unread events are lost. */
  end(error?: Error): void;
}

export type Objects = sortedBtree.default<string, ApiObject>;

const noObjects = (): Objects => new sortedBtree.default([], (a, b) => (a < b ? -1 : a > b ? 1 : 0));

/** One counter for all resources, as in etcd. */
export class Versions {
  latest = 1;
}

/** The objects of one resource, in key order, with their recent history. */
export class Table {
  readonly watchers = new Set<TableWatcher>();
  #objects = noObjects();
  readonly #versions: Versions;
  readonly #clock: Clock;
  #history: Revision[] = [];
  #forgotten = 0;
  /** The oldest version that can still be read, or watched from. */
  #oldest = 0;

  constructor(versions: Versions, clock: Clock) {
    this.#versions = versions;
    this.#clock = clock;
  }

  get size(): number {
    return this.#objects.size;
  }

  get(ref: Ref): ApiObject | undefined {
    return this.#objects.get(keyOf(ref));
  }

  /** Stores the object itself and sets its resource version, so the caller must not change it afterwards. */
  put(object: ApiObject): ApiObject {
    const key = keyOf(object);
    const previous = this.#objects.get(key);
    object.metadata.resourceVersion = String(++this.#versions.latest);
    this.#objects.set(key, object);
    this.#record(key, object, previous);
    return object;
  }

  remove(object: ApiObject): ApiObject {
    const key = keyOf(object);
    this.#versions.latest++;
    this.#objects.delete(key);
    this.#record(key, undefined, object);
    return withVersion(object, this.#versions.latest);
  }

  /** The objects as they were at a version, from just past a key. */
  *scan(
    namespace?: string,
    { version, after }: { version?: number | undefined; after?: string | undefined } = {},
  ): Generator<ApiObject> {
    const prefix = namespace ? `${namespace}/` : "";
    const undone = version === undefined ? [] : this.since(version).reverse();
    // Cloning the tree takes constant time, and lets the caller write to the table while it reads.
    const objects = this.#objects.clone();
    for (const { key, previous } of undone) {
      if (previous) objects.set(key, previous);
      else objects.delete(key);
    }
    for (const [key, object] of objects.entries(after !== undefined && after > prefix ? after : prefix)) {
      if (!key.startsWith(prefix)) return;
      if (key !== after) yield object;
    }
  }

  since(version: number): Revision[] {
    this.#forgetOld();
    if (version < this.#oldest) {
      throw new Refusal(410, "Expired", `too old resource version: ${version} (${this.#oldest})`);
    }
    return this.#history.slice(this.#history.findLastIndex((revision) => revision.version <= version) + 1);
  }

  /** Acts as a crash of the server does: watches are cut, and the history begins again at the newest version. */
  crash(error: Error): void {
    for (const watcher of this.watchers) watcher.end(error);
    this.#forgetAll();
  }

  /** Cloning the tree takes constant time. */
  backUp(): Objects {
    return this.#objects.clone();
  }

  /** Puts the objects back, with no history. No watch is told, so the server must be down. */
  restore(backup: Objects | undefined): void {
    this.#objects = backup?.clone() ?? noObjects();
    this.#forgetAll();
  }

  #forgetAll(): void {
    this.#history = [];
    this.#forgotten = 0;
    this.#oldest = this.#versions.latest;
  }

  #record(key: string, object: ApiObject | undefined, previous: ApiObject | undefined): void {
    const revision = { version: this.#versions.latest, at: this.#clock.elapsed(), key, object, previous };
    this.#history.push(revision);
    this.#forgetOld();
    for (const watcher of this.watchers) watcher.changed(revision);
  }

  #forgetOld(): void {
    const expiry = this.#clock.elapsed() - HISTORY_LIFETIME;
    for (let next = this.#history[this.#forgotten]; next; next = this.#history[++this.#forgotten]) {
      if (next.at >= expiry && this.#history.length - this.#forgotten <= HISTORY_LENGTH) break;
      this.#oldest = next.version;
    }
    if (this.#forgotten * 4 <= this.#history.length) return;
    this.#history = this.#history.slice(this.#forgotten);
    this.#forgotten = 0;
  }
}

export function withVersion(object: ApiObject, version: number): ApiObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(version) } };
}
