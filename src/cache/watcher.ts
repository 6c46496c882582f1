import { ApiError, ConnectionError, GoneError, TimeoutError, TooManyRequestsError } from "../api/errors.ts";
import { covers, type Fields, unionOf } from "../api/fields.ts";
import { errorFields, type Logger } from "../api/log.ts";
import { hasReached, type KubeObject } from "../api/objects.ts";
import { resourceName, View } from "../api/view.ts";
import { Backoff } from "../client/backoff.ts";
import type { Client } from "../client/client.ts";
import {
  ALMOST_A_SECOND,
  EmptyWatchError,
  isRetryable,
  type Reads,
  RolledBackError,
  type WatchEvent,
} from "../client/reads.ts";
import { DeadConnectionError } from "../client/transport.ts";
import type { Clock } from "../time/clock.ts";
import { Scope, type Signal } from "../time/scope.ts";
import { abortable } from "../time/wait.ts";
import { type Freshness, Lister } from "./lister.ts";
import { type CacheChange, Store } from "./store.ts";
import { Subscribers } from "./subscribers.ts";

/** A break this long is an outage, and not a reconnect. */
const OUTAGE = 10_000;

type State =
  /** Getting a whole list, which then replaces the store's objects. */
  | { name: "listing"; freshness: Freshness }
  /** The list is in, and the watch has yet to open. */
  | { name: "opening" }
  /** The watch is open, and the store is current. */
  | { name: "live" }
  /** The watch broke briefly, and what it missed is still to come. */
  | { name: "catching-up" }
  /** Backing off after a failure. */
  | { name: "waiting"; next: State }
  | { name: "stopped" };

interface WatcherOptions {
  /** If set, objects of other namespaces are dropped as they arrive. No selector can ask the server for that. */
  namespaces: readonly string[] | undefined;
  /** Another watch has the same objects, so this one needs another name. */
  isSecond: boolean;
}

/**
 * Keeps one store current, until it is stopped. The store has the union of the fields that its views select.
 *
 * ```text
 * listing ─▶ opening ─▶ live ◀─ catching-up
 * ```
 *
 * A failure in any state leads to waiting. Waiting leads to catching up after a transient error, and otherwise to listing.
 * An outage, or a call to `relist`, leads straight to listing.
 */
export class Watcher {
  readonly name: string;
  readonly store = new Store();
  readonly subscribers: Subscribers;
  /** Aborts when the watcher stops. */
  readonly life = new Scope();
  /** The resource version that the store has reached, and from which a watch resumes. */
  position = "";
  /** Why the store may be out of date. */
  error: unknown;
  failures = 0;
  /** When the server last sent anything, on the clock's `elapsed`. */
  heardAt: number;
  outageEndedAt = -Infinity;
  readonly #client: Client;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #lister: Lister;
  readonly #backoff: Backoff;
  readonly #keeps: (object: KubeObject) => boolean;
  readonly #observers = new Set<() => void>();
  #view: View;
  #state: State = { name: "listing", freshness: "any" };
  /** Aborts to end the present state's requests. */
  #step: Scope | undefined;
  #running: Promise<void> | undefined;
  #brokenAt: number | undefined;
  /** Calls to `relist`, and how many of them a list has answered. */
  readonly #relists = { asked: 0, done: 0 };

  constructor(view: View, client: Client, log: Logger, { namespaces, isSecond }: WatcherOptions) {
    const kept = namespaces && new Set<string | undefined>(namespaces);
    this.name = nameOf(view, kept?.size, isSecond);
    this.#view = view;
    this.#keeps = ({ metadata }) => kept?.has(metadata.namespace) ?? true;
    this.#client = client;
    this.#clock = client.clock;
    this.#log = log.child({ watch: this.name });
    this.#lister = new Lister(client, (object) => this.store.compact(object));
    this.#backoff = new Backoff(this.#clock, client.connection.random);
    this.subscribers = new Subscribers(this.store, this.#log);
    this.heardAt = this.#clock.elapsed();
  }

  get view(): View {
    return this.#view;
  }

  get isLive(): boolean {
    return this.#state.name === "live";
  }

  /** The server has refused the watch in a way that waiting will not cure, as for missing rights or an unknown kind. */
  get isRefused(): boolean {
    const { error } = this;
    if (error === undefined || isRetryable(error) || error instanceof GoneError) return false;
    return !(error instanceof ApiError && error.code >= 500);
  }

  /** The kind is optional, and the server says that it has no such thing. */
  get awaitsDefinition(): boolean {
    return !!this.#view.resource.optional && this.error instanceof ApiError && this.error.code === 404;
  }

  /** Asks for more fields. Once the watch has started, that takes a new list. */
  widen(fields: true | Fields): void {
    const { resource, fields: wanted, query } = this.#view;
    if (wanted === true || covers(wanted, fields)) return;
    this.#view = new View(resource, fields === true || unionOf(wanted, fields), query);
    if (this.#running) this.#askForList();
  }

  /** A first list that must show writes already made needs to be the `"newest"`. */
  start(freshness: Freshness): void {
    if (this.#running) return;
    this.#state = { name: "listing", freshness };
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.life.abort();
    this.#enter({ name: "stopped" });
    await this.#running;
  }

  /** Calls back after every change to the store or to the state. */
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

  /** Waits for the fields to be there and current. A refusal is thrown at once. */
  async synced(fields: true | Fields, signal: Signal | undefined): Promise<void> {
    await this.until(() => this.isRefused || (this.isLive && covers(this.store.fields, fields)), signal);
    if (this.isRefused) throw this.error;
  }

  /** Resolves when the store holds a state at least as new as the server's was at this call. */
  relist(signal: Signal): Promise<void> {
    const asked = this.#askForList();
    return this.until(() => this.#relists.done >= asked, signal);
  }

  #askForList(): number {
    this.#relists.asked++;
    // A list under way is left to finish, or a run of requests would keep any from finishing. So is a backoff.
    if (["opening", "live", "catching-up"].includes(this.#state.name)) {
      this.#step?.abort();
      this.#enter({ name: "listing", freshness: "newest" });
    }
    return this.#relists.asked;
  }

  /** Never rejects. */
  async #run(): Promise<void> {
    while (!this.life.aborted) {
      const step = new Scope(this.life);
      this.#step = step;
      try {
        await this.#act(this.#state, step);
      } catch (error) {
        // Whoever aborted the step has already chosen the next state.
        if (!step.aborted) this.#fail(error);
      } finally {
        step.abort();
      }
    }
  }

  async #act(state: State, signal: Signal): Promise<void> {
    if (state.name === "listing") return this.#list(state.freshness, signal);
    if (state.name === "waiting") {
      await this.#backoff.wait(signal);
      const isListOwed = this.#relists.asked > this.#relists.done;
      return this.#advance(isListOwed ? { name: "listing", freshness: "newest" } : state.next, signal);
    }
    const reads = this.#client.with({ signal }).reads(this.#view);
    if (state.name === "catching-up") return this.#catchUp(reads, signal);
    if (state.name === "live") return this.#renew(reads, signal);
    return this.#follow(reads.watch({ resourceVersion: this.position }), signal);
  }

  async #list(freshness: Freshness, signal: Signal): Promise<void> {
    const view = this.#view;
    const { asked } = this.#relists;
    const { items, resourceVersion, stream } = await this.#lister.list(view, freshness, signal);
    const changes = this.store.replace(items.filter(this.#keeps), view.fields);
    this.position = resourceVersion;
    this.#relists.done = asked;
    this.#publish(changes);
    if (this.#relists.asked > asked) return this.#advance({ name: "listing", freshness: "newest" }, signal);
    this.#advance({ name: "opening" }, signal);
    if (stream) await this.#follow(stream, signal);
  }

  /** Reads one watch request to its end. The state is then still live, and the next step renews the watch. */
  async #follow(batches: AsyncIterable<WatchEvent[]>, signal: Signal): Promise<void> {
    for await (const events of batches) {
      this.#apply(events, signal);
      if (!this.isLive) this.#advance({ name: "live" }, signal);
    }
  }

  /** Behind a load balancer, the server can be away or be restored with no error: a watch just ends, and the next waits. */
  async #renew(reads: Reads, signal: Signal): Promise<void> {
    const endedAt = this.#clock.elapsed();
    const batches = reads.watch({ resourceVersion: this.position });
    await batches.next();
    if (this.#wasOutageSince(endedAt)) {
      this.#brokenAt = endedAt;
      return this.#advance({ name: "listing", freshness: "newest" }, signal);
    }
    const unpaced = this.#client.with({ signal, urgent: true }).reads(this.#view);
    await Promise.all([unpaced.checkPosition(this.position), this.#follow(batches, signal)]);
  }

  /**
   * After a break, an open watch proves nothing: what was missed, or a 410, is still to come. The store has caught up on
   * reaching the server's newest version. Other kinds' writes raise that too, so a brief watch with no change also counts.
   */
  async #catchUp(reads: Reads, signal: Signal): Promise<void> {
    const newest = await reads.checkPosition(this.position);
    if (this.#wasOutageSince(this.#brokenAt)) return this.#advance({ name: "listing", freshness: "newest" }, signal);
    for (let isBehind = true; isBehind; ) {
      const sentAt = this.#clock.elapsed();
      let hasChanged = false;
      for await (const events of reads.watch({ resourceVersion: this.position, seconds: 1 })) {
        hasChanged ||= events.some(({ type }) => type !== "BOOKMARK");
        this.#apply(events, signal);
        if (!this.isLive && hasReached(this.position, newest)) this.#advance({ name: "live" }, signal);
      }
      isBehind = !this.isLive && (hasChanged || this.#clock.elapsed() - sentAt < ALMOST_A_SECOND);
    }
    this.#advance({ name: "live" }, signal);
  }

  /**
   * etcd may have been restored during an outage, and have passed our position again by another history.
   * Nothing in a resumed watch would show that, so an outage ends with a list.
   */
  #wasOutageSince(time: number | undefined): boolean {
    return time !== undefined && this.#clock.elapsed() - time >= OUTAGE;
  }

  #apply(events: WatchEvent[], signal: Signal): void {
    signal.throwIfAborted();
    const changes: CacheChange[] = [];
    for (const event of events) {
      if (event.type !== "BOOKMARK" && this.#keeps(event.object)) this.store.apply(event, changes);
      this.position = event.object.metadata.resourceVersion;
    }
    this.#publish(changes);
  }

  #publish(changes: CacheChange[]): void {
    this.heardAt = this.#clock.elapsed();
    this.subscribers.publish(changes);
    for (const observer of this.#observers) observer();
  }

  /** Moves on from a step, unless a handler or a caller has ended that step meanwhile. */
  #advance(state: State, step: Signal): void {
    step.throwIfAborted();
    if (state.name === "live") {
      if (this.error !== undefined) this.#log.info({}, `the watch of ${this.name} is back`);
      if (this.#wasOutageSince(this.#brokenAt)) this.outageEndedAt = this.#clock.elapsed();
      this.error = undefined;
      this.#brokenAt = undefined;
    }
    this.#enter(state);
  }

  #enter(state: State): void {
    this.#state = state;
    for (const observer of this.#observers) observer();
  }

  #fail(error: unknown): void {
    const wasAwaiting = this.awaitsDefinition;
    this.error = error;
    this.failures++;
    this.#brokenAt ??= this.#clock.elapsed();
    if (!this.awaitsDefinition) {
      // A failure at the very first try is reported by whoever waits for the sync, or else at the second try.
      const isFirstTry = this.failures === 1 && !this.store.fields;
      const level = isFirstTry ? "debug" : isExpiry(error) ? "info" : "warn";
      this.#log[level](errorFields(error), `the watch of ${this.name} broke, and will be retried`);
    } else if (!wasAwaiting) {
      const { kind, optional } = this.#view.resource;
      this.#log.warn({}, `the cluster has no kind ${kind}, so its work waits. ${optional?.hint}`);
    }
    this.#enter({ name: "waiting", next: this.#stateAfter(error) });
  }

  #stateAfter(error: unknown): State {
    if (!this.store.fields) return this.#state;
    if (isExpiry(error)) return { name: "listing", freshness: { noOlderThan: this.position } };
    if (this.#state.name !== "listing" && isTransient(error)) return { name: "catching-up" };
    return { name: "listing", freshness: "newest" };
  }
}

/** The server has forgotten our position, and is past it. */
function isExpiry(error: unknown): boolean {
  return error instanceof GoneError && !(error instanceof RolledBackError);
}

/** The server was busy, or a connection was cut. Nothing says that the server has been away. */
function isTransient(error: unknown): boolean {
  if (!(error instanceof ConnectionError)) return error instanceof TooManyRequestsError;
  const fellSilent = error instanceof TimeoutError || error instanceof DeadConnectionError;
  return error.maybeSent && !fellSilent && !(error instanceof EmptyWatchError);
}

function nameOf({ resource, query }: View, namespaces: number | undefined, isSecond: boolean): string {
  const { namespace, labelSelector, fieldSelector } = query;
  const parts = [
    namespace && `namespace ${namespace}`,
    namespaces && `${namespaces} namespaces`,
    labelSelector,
    fieldSelector,
    isSecond && "second watch",
  ];
  const filter = parts.filter(Boolean).join(", ");
  return resourceName(resource) + (filter && ` (${filter})`);
}
