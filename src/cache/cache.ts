import { ApiError, messageOf } from "../api/errors.ts";
import { selectsManagedFields } from "../api/fields.ts";
import type { Logger } from "../api/log.ts";
import type { KubeObject, Ref } from "../api/objects.ts";
import { onlyNameIn } from "../api/selectors.ts";
import { isSameResource, type Resource, type View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { Write } from "../client/writes.ts";
import type { Timer } from "../time/clock.ts";
import type { Signal } from "../time/scope.ts";
import { catchUp } from "./catch-up.ts";
import { Watched } from "./watched.ts";
import { Watcher } from "./watcher.ts";

/** A watch that was opened only for reads ends this long after the last read. */
const IDLE_AFTER = 300_000;

/** Narrows every view that names no namespace of its own. */
export interface NamespaceFilter {
  namespaces?: readonly string[] | undefined;
  excludeNamespaces?: readonly string[] | undefined;
}

/** A watcher, and what keeps it open. */
interface Entry {
  key: string;
  watcher: Watcher;
  /** The views that were given to `watch`, and not yet to `unwatch`. */
  declared: number;
  readsUnderWay: number;
  /** Set from a read until the watch has been idle. */
  idleTimer: Timer | undefined;
  readAt: number;
}

/** All the watches of a process. Views of one kind with one filter share a watch, whatever fields they select. */
export class Cache {
  readonly #client: Client;
  readonly #log: Logger;
  readonly #filter: NamespaceFilter;
  readonly #entries = new Map<string, Entry>();
  readonly #declared = new WeakMap<View, { entry: Entry; watched: Watched }>();
  readonly #catchingUp = new Map<string, Promise<unknown>>();
  #state: "new" | "running" | "stopped" = "new";

  constructor(client: Client, log: Logger, filter: NamespaceFilter = {}) {
    this.#client = client.with({ flow: "cache" });
    this.#log = log;
    this.#filter = filter;
  }

  get watchers(): Watcher[] {
    return Array.from(this.#entries.values(), ({ watcher }) => watcher);
  }

  /** Watches a view until `unwatch`. */
  watch<Seen extends KubeObject>(view: View<unknown, Seen>): Watched<Seen> {
    let known = this.#declared.get(view);
    if (!known) {
      known = this.#open(view);
      known.entry.declared++;
      this.#declared.set(view, known);
    }
    return known.watched as unknown as Watched<Seen>;
  }

  /** Undoes `watch`. The watch ends when nothing else uses it. */
  unwatch(view: View): void {
    const { entry } = this.#declared.get(view) ?? {};
    if (!entry) return;
    this.#declared.delete(view);
    entry.declared--;
    this.#closeIfUnused(entry);
  }

  /** A view's objects, once they are current. If nothing watches the view, it is watched for as long as it is read. */
  async read<Seen extends KubeObject>(view: View<unknown, Seen>, signal: Signal): Promise<Watched<Seen>> {
    const known = this.#declared.get(view);
    const { entry, watched } = known ?? this.#open(view);
    entry.readsUnderWay++;
    try {
      const { watcher } = entry;
      const hasFailed = (): boolean => watcher.isRefused || isUnserved(entry);
      await watcher.until(() => watched.isLive || hasFailed(), signal);
      if (hasFailed()) throw watcher.error;
      return watched as unknown as Watched<Seen>;
    } finally {
      entry.readsUnderWay--;
      if (!known) this.#keepUntilIdle(entry);
      this.#closeIfUnused(entry);
    }
  }

  /** The watches that can show this object, if it passes their selectors. */
  watchersOf(resource: Resource, { namespace, name }: Partial<Ref>): Watcher[] {
    return this.watchers.filter(({ view: { resource: watched, query } }) => {
      if (!isSameResource(watched, resource) || (query.namespace ?? namespace) !== namespace) return false;
      return name === undefined || (onlyNameIn(query.fieldSelector) ?? name) === name;
    });
  }

  /** The watches that are down. A watch that a read has only just opened is left out, since that read reports it. */
  problems(): string[] {
    return [...this.#entries.values()]
      .filter(({ watcher }) => !watcher.isLive && !watcher.awaitsDefinition)
      .filter((entry) => entry.declared > 0 || (entry.watcher.error !== undefined && !isUnserved(entry)))
      .map(
        ({ watcher: { name, error } }) => `watch ${name}: ${error === undefined ? "not synced yet" : messageOf(error)}`,
      );
  }

  /** Resolves when every watch is live, or awaits its definition. */
  async start(signal?: Signal): Promise<void> {
    this.#state = "running";
    for (const watcher of this.watchers) watcher.start("any");
    const syncing = this.watchers.map((watcher) =>
      watcher.synced(watcher.view.fields, signal).catch((error) => {
        if (!watcher.awaitsDefinition) throw error;
      }),
    );
    await Promise.all(syncing);
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    for (const { idleTimer } of this.#entries.values()) idleTimer?.cancel();
    await Promise.all(this.watchers.map((watcher) => watcher.stop()));
  }

  /** Resolves once no watch can show the state from before the write, or the cache stops. Never rejects. */
  async catchUp(write: Write): Promise<void> {
    const affected = this.watchersOf(write.resource, write);
    // One object's writes are followed in turn: "it is absent" means nothing while its creation is still to arrive.
    const key = `${write.resource.plural} ${write.namespace} ${write.name}`;
    const earlier = write.resourceVersion === undefined ? this.#catchingUp.get(key) : undefined;
    const follow = (): Promise<unknown> =>
      Promise.allSettled(affected.map((watcher) => catchUp(watcher, write, this.#client, watcher.life)));
    const catchingUp = earlier ? earlier.then(follow) : follow();
    this.#catchingUp.set(key, catchingUp);
    await catchingUp;
    if (this.#catchingUp.get(key) === catchingUp) this.#catchingUp.delete(key);
  }

  #open(asked: View): { entry: Entry; watched: Watched } {
    const view = this.#scoped(asked);
    // A second watch of the same objects is opened only for a view that the first cannot serve.
    const [first, second] = [false, true].map((isSecond) => this.#entries.get(sharingKey(view, isSecond)));
    const shared = [first, second].find((it) => it && canShare(it.watcher.view, view));
    const entry = shared ?? this.#addEntry(view, first !== undefined);
    entry.watcher.widen(view.fields);
    if (this.#state === "running") entry.watcher.start("newest");
    return { entry, watched: new Watched(entry.watcher, view) };
  }

  #addEntry(view: View, isSecond: boolean): Entry {
    const key = sharingKey(view, isSecond);
    const isClusterWide = view.resource.namespaced && !view.query.namespace;
    const namespaces = isClusterWide ? this.#filter.namespaces : undefined;
    const watcher = new Watcher(view, this.#client, this.#log, { namespaces, isSecond });
    const entry = { key, watcher, declared: 0, readsUnderWay: 0, idleTimer: undefined, readAt: -Infinity };
    this.#entries.set(key, entry);
    watcher.observe(() => isUnserved(entry) && this.#closeIfUnused(entry));
    return entry;
  }

  #keepUntilIdle(entry: Entry): void {
    const { clock } = this.#client;
    const check = (): void => {
      const left = entry.readAt + IDLE_AFTER - clock.elapsed();
      entry.idleTimer = left > 0 ? clock.after(left, check) : undefined;
      this.#closeIfUnused(entry);
    };
    entry.readAt = clock.elapsed();
    if (!entry.idleTimer && this.#state === "running") check();
  }

  #closeIfUnused(entry: Entry): void {
    const { key, watcher, declared, readsUnderWay, idleTimer } = entry;
    if (declared > 0 || readsUnderWay > 0 || (idleTimer && !isUnserved(entry)) || watcher.life.aborted) return;
    idleTimer?.cancel();
    this.#entries.delete(key);
    void watcher.stop();
  }

  #scoped<Seen extends KubeObject>(view: View<unknown, Seen>): View<unknown, Seen> {
    const { namespaces, excludeNamespaces } = this.#filter;
    if (!view.resource.namespaced || view.query.namespace) return view;
    return view.where({
      namespace: namespaces?.length === 1 ? namespaces[0] : undefined,
      fields: excludeNamespaces?.map((name) => `metadata.namespace!=${name}`).join(),
    });
  }
}

/**
 * Only reads want this watch, and the server lacks its kind or cannot list it, as when an aggregated API is down.
 * Each read is then told so, and nothing is kept open or reported.
 */
function isUnserved({ declared, watcher: { error, store } }: Entry): boolean {
  return declared === 0 && error instanceof ApiError && (error.code === 404 || (error.code >= 500 && !store.fields));
}

function sharingKey({ resource, query }: View, isSecond: boolean): string {
  const { namespace, labelSelector, fieldSelector } = query;
  return JSON.stringify([resource.apiVersion, resource.plural, namespace, labelSelector, fieldSelector, isSecond]);
}

/** Whole objects come without managedFields, so they cannot share a watch with a view that selects them. */
function canShare(...views: View[]): boolean {
  return !views.some(({ fields }) => fields === true) || !views.some(({ fields }) => selectsManagedFields(fields));
}
