import { Event } from "../api/kinds.ts";
import type { Logger } from "../api/log.ts";
import type { KubeObject } from "../api/objects.ts";
import { isSameResource, type View } from "../api/view.ts";
import { Cache } from "../cache/cache.ts";
import type { Watched } from "../cache/watched.ts";
import type { Client } from "../client/client.ts";
import type { Signal } from "../time/scope.ts";
import { EventRecorder } from "./events/recorder.ts";
import type { Shard } from "./leadership/shard.ts";
import { measureCache, measureClient } from "./observe/client-metrics.ts";
import type { Metrics } from "./observe/metrics.ts";
import { type Access, checkRights, type Right, rightsFor } from "./rights/rights.ts";

export interface ClusterOptions {
  client: Client;
  /** Events are written with this client, so that its guards and its signal apply to them. */
  eventClient: Client;
  /** Aborts when the Events that are still waiting must be dropped. */
  signal: Signal;
  log: Logger;
  metrics: Metrics;
  shard: Shard;
  /** The one namespace to watch. Default: those of the shard. */
  namespace?: string | undefined;
}

/**
 * A process's access to one cluster: the client, the shared cache, the Event recorder, and the rights that they need.
 * It knows nothing of controllers or of leadership, so it works the same on a leader and on a standby.
 */
export class Cluster {
  readonly client: Client;
  readonly cache: Cache;
  readonly events: EventRecorder;
  readonly shard: Shard;
  /** The objects that this process looks at: those of the shard, or of the one namespace that it was given. */
  readonly coverage: Shard;
  readonly #log: Logger;
  readonly #rights: Right[] = [];
  #hasStarted = false;

  constructor({ client, eventClient, signal, log, metrics, shard, namespace }: ClusterOptions) {
    this.client = client;
    this.shard = shard;
    this.coverage = namespace === undefined ? shard : { ...shard, namespaces: [namespace] };
    this.cache = new Cache(client, log, this.coverage);
    this.events = new EventRecorder(eventClient, signal, log, metrics);
    this.#log = log;
    measureClient(metrics, client);
    measureCache(metrics, this.cache, client);
  }

  /** Every right that was declared before the start. */
  get rights(): readonly Right[] {
    return this.#rights;
  }

  /** Declares a right, for `generate rbac` and the check at start-up. A later declaration would be of use to neither. */
  require(view: View, access: Access): void {
    if (!this.#hasStarted) this.#rights.push(...rightsFor(view, access, this.coverage.namespaces));
  }

  /** Declares the rights to record Events about a view's objects or, with no view, about any object. */
  requireEvents(subject: View | undefined): void {
    // The Events of an object that has no namespace go in the default namespace.
    const usesDefault = this.coverage.namespaces && subject && !subject.resource.namespaced;
    const events = Event.where({ namespace: usesDefault ? "default" : subject?.query.namespace });
    for (const verb of ["create", "patch"] as const) this.require(events, { verb, isOptional: true });
  }

  watch<Seen extends KubeObject>(view: View<unknown, Seen>): Watched<Seen> {
    for (const verb of ["list", "watch"] as const) this.require(view, { verb });
    return this.cache.watch(view);
  }

  /** Whether a kind is already watched with no filter, so that another view of it would need no request or right. */
  watchesAll({ resource }: View): boolean {
    return this.cache.watchers.some(
      ({ view }) => isSameResource(view.resource, resource) && !Object.values(view.query).some(Boolean),
    );
  }

  inShard<V extends View>(view: V): V {
    return this.shard.selector ? (view.where({ labels: this.shard.selector }) as V) : view;
  }

  /** Resolves when the server has confirmed the declared rights and the caches have synced. */
  async start(signal: Signal, options: { checkRights: boolean }): Promise<void> {
    this.#hasStarted = true;
    // Both run at once, to start sooner. The check is awaited first, because its error is the clearer of the two.
    const rights = options.checkRights ? this.#rights : [];
    const checking = checkRights(rights, this.client.with({ signal, urgent: true }), this.#log);
    const syncing = this.cache.start(signal);
    syncing.catch(() => {});
    await checking;
    await syncing;
  }

  stop(): Promise<void> {
    return this.cache.stop();
  }
}
