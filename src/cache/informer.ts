import { ApiError, GoneError } from "../api/errors.ts";
import { covers, type Fields, unionOf } from "../api/fields.ts";
import { errorFields, type Logger } from "../api/log.ts";
import { type KubeObject, keyOf } from "../api/objects.ts";
import { resourceName, View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import { type FeedEvent, isPassing } from "../client/feed.ts";
import { Scope, type Signal } from "../time/scope.ts";
import { abortable } from "../time/wait.ts";
import { Reflector } from "./reflector.ts";
import { type CacheChange, Store } from "./store.ts";

/** A break this long is an outage, and not a reconnect. */
const OUTAGE = 10_000;

export interface Subscriber {
  fields: true | Fields;
  /** Indexes hear first, so that handlers find them up to date. */
  isIndex: boolean;
  hear(change: CacheChange): void;
}

/** One shared watch. It keeps the union of the fields that its users asked for. */
export class Informer {
  readonly name: string;
  readonly store = new Store();
  /** How far the store has come. */
  resourceVersion = "";
  /** Why the store may be out of date. */
  error: unknown;
  failures = 0;
  /** The views that share it. */
  users = 0;
  /** Aborts when it stops. */
  readonly life = new Scope();
  /** When the server last sent anything, on the clock's `elapsed`. */
  heardAt: number;
  outageEndedAt = -Infinity;
  readonly #client: Client;
  readonly #log: Logger;
  readonly #reflector: Reflector;
  /** Each with whether it has had its replay. */
  readonly #subscribers = new Map<Subscriber, boolean>();
  readonly #observers = new Set<() => void>();
  readonly #keeps: (object: KubeObject) => boolean;
  #view: View;
  #held: true | Fields | undefined;
  #isLive = false;
  #brokenAt: number | undefined;
  #relistsDone = 0;
  #running: Promise<void> | undefined;

  /** With `namespaces`, it keeps nothing of the others. No selector can ask the server for that. */
  constructor(view: View, client: Client, log: Logger, namespaces?: readonly string[]) {
    const { namespace, labelSelector, fieldSelector } = view.query;
    const kept = namespaces && new Set<string | undefined>(namespaces);
    const filter = [
      namespace && `namespace ${namespace}`,
      kept && `${kept.size} namespaces`,
      labelSelector,
      fieldSelector,
    ]
      .filter(Boolean)
      .join(", ");
    this.name = resourceName(view.resource) + (filter && ` (${filter})`);
    this.heardAt = client.connection.clock.elapsed();
    this.#view = view;
    this.#keeps = ({ metadata }) => kept?.has(metadata.namespace) ?? true;
    this.#client = client;
    this.#log = log.child({ watch: this.name });
    this.#reflector = new Reflector(client, {
      view: () => this.#view,
      compact: (object) => this.store.compact(object),
      listed: (...list) => this.#listed(...list),
      heard: (events) => this.#heard(events),
      current: () => this.#current(),
      failed: (error) => this.#failed(error),
    });
  }

  get view(): View {
    return this.#view;
  }

  /** The list is in and the watch is open and has caught up. */
  get isLive(): boolean {
    return this.#isLive;
  }

  /** The kind is optional, and the server says that it has no such thing. */
  get awaitsDefinition(): boolean {
    return !!this.#view.resource.optional && this.error instanceof ApiError && this.error.code === 404;
  }

  holds(fields: true | Fields): boolean {
    return covers(this.#held, fields);
  }

  /** Asks for more fields. Once the watch has started, that takes a new list. */
  widen(fields: true | Fields): void {
    const { resource, fields: wanted, query } = this.#view;
    if (wanted === true || covers(wanted, fields)) return;
    this.#view = new View(resource, fields === true || unionOf(wanted, fields), query);
    if (this.#running) this.#askForRelist();
  }

  /** The first list may come from the server's cache, unless it must show writes already made. */
  start({ fromNewest = false } = {}): void {
    if (fromNewest && !this.#running) this.#reflector.relist();
    this.#running ??= this.#reflector.run(this.life);
  }

  async stop(): Promise<void> {
    this.life.abort();
    this.#setLive(false);
    await this.#running;
  }

  /** The subscriber first hears of every object already there. Gives a function that ends the subscription. */
  subscribe(subscriber: Subscriber): () => void {
    this.#subscribers.set(subscriber, false);
    this.#tell(subscriber, []);
    return () => void this.#subscribers.delete(subscriber);
  }

  /** Calls back after every change to the store or to the watch's state. */
  observe(observer: () => void): () => void {
    this.#observers.add(observer);
    return () => void this.#observers.delete(observer);
  }

  until(isMet: () => boolean, signal: Signal | undefined): Promise<void> {
    if (isMet()) return Promise.resolve();
    return abortable<void>(signal, (resolve) => {
      const stop = this.observe(() => {
        if (!isMet()) return;
        stop();
        resolve();
      });
      return stop;
    });
  }

  /** Waits for the fields to be there and current. A refusal that waiting will not cure is thrown at once. */
  async synced(fields: true | Fields, signal: Signal | undefined): Promise<void> {
    const isReady = (): boolean => this.isLive && this.holds(fields);
    await this.until(() => isReady() || needsAttention(this.error), signal);
    if (!isReady() && needsAttention(this.error)) throw this.error;
  }

  /** Resolves when the store holds a state at least as new as the server's was at this call. */
  relist(signal: Signal): Promise<void> {
    const asked = this.#askForRelist();
    return this.until(() => this.#relistsDone >= asked, signal);
  }

  #listed(view: View, items: KubeObject[], resourceVersion: string, relists: number): void {
    const differences = this.store.replace(items.filter(this.#keeps));
    const changes = this.#held ? differences() : [];
    this.#held = view.fields;
    this.#relistsDone = relists;
    this.resourceVersion = resourceVersion;
    this.#publish(changes);
  }

  #heard(events: FeedEvent[]): void {
    const changes: CacheChange[] = [];
    for (const event of events) {
      if (event.type !== "BOOKMARK" && this.#keeps(event.object)) this.store.apply(event, changes);
      this.resourceVersion = event.object.metadata.resourceVersion;
    }
    this.#publish(changes);
  }

  #current(): void {
    if (this.error !== undefined) this.#log.info({}, "the watch is back");
    this.error = undefined;
    const now = this.#client.connection.clock.elapsed();
    if (now - (this.#brokenAt ?? now) >= OUTAGE) this.outageEndedAt = now;
    this.#brokenAt = undefined;
    this.#setLive(true);
  }

  #setLive(isLive: boolean): void {
    if (isLive === this.#isLive) return;
    this.#isLive = isLive;
    for (const observer of this.#observers) observer();
  }

  #askForRelist(): number {
    this.#setLive(false);
    return this.#reflector.relist();
  }

  #failed(error: unknown): void {
    const wasAwaiting = this.awaitsDefinition;
    this.error = error;
    this.failures++;
    this.#brokenAt ??= this.#client.connection.clock.elapsed();
    this.#isLive = false;
    // A failure at the very first try is reported by whoever waits for the sync, or else by the second.
    const isFirstTry = this.failures === 1 && !this.#held;
    if (!this.awaitsDefinition) {
      const level = isFirstTry ? "debug" : error instanceof GoneError ? "info" : "warn";
      this.#log[level](errorFields(error), "the watch broke, and will be retried");
    } else if (!wasAwaiting) {
      const { kind, optional } = this.#view.resource;
      this.#log.warn({}, `the cluster has no kind ${kind}, so its work waits. ${optional?.hint}`);
    }
    for (const observer of this.#observers) observer();
  }

  #publish(changes: CacheChange[]): void {
    this.heardAt = this.#client.connection.clock.elapsed();
    // A copy: one who subscribes meanwhile has these changes in its replay.
    const subscribers = [...this.#subscribers.keys()];
    for (const subscriber of subscribers) if (subscriber.isIndex) this.#tell(subscriber, changes);
    for (const subscriber of subscribers) if (!subscriber.isIndex) this.#tell(subscriber, changes);
    for (const observer of this.#observers) observer();
  }

  #tell(subscriber: Subscriber, changes: CacheChange[]): void {
    const hasHadReplay = this.#subscribers.get(subscriber);
    if (hasHadReplay === undefined || !(hasHadReplay || this.holds(subscriber.fields))) return;
    this.#subscribers.set(subscriber, true);
    for (const change of hasHadReplay ? changes : this.store.replay()) {
      try {
        subscriber.hear(change);
      } catch (error) {
        this.#log.error({ object: keyOf(change.object), ...errorFields(error) }, "a change handler or index threw");
      }
    }
  }
}

function needsAttention(error: unknown): boolean {
  if (error === undefined || isPassing(error) || error instanceof GoneError) return false;
  return !(error instanceof ApiError && error.code >= 500);
}
