import type { Logger } from "../api/log.ts";
import type { KubeObject } from "../api/objects.ts";
import { onlyNameIn } from "../api/selectors.ts";
import type { View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { Write } from "../client/writes.ts";
import type { Signal } from "../time/scope.ts";
import { catchUp } from "./catch-up.ts";
import { Informer } from "./informer.ts";
import { Watched } from "./watched.ts";

/** Narrows every view that names no namespace of its own. */
export interface NamespaceFilter {
  namespaces?: readonly string[] | undefined;
  excludeNamespaces?: readonly string[] | undefined;
}

/** All the watches of a process. Views of one kind with one filter share a watch, whatever fields they select. */
export class Cache {
  readonly #client: Client;
  readonly #log: Logger;
  readonly #filter: NamespaceFilter;
  readonly #informers = new Map<string, Informer>();
  readonly #handles = new WeakMap<View, Watched>();
  readonly #catchingUp = new Map<string, Promise<unknown>>();
  #state: "new" | "running" | "stopped" = "new";

  constructor(client: Client, log: Logger, filter: NamespaceFilter = {}) {
    this.#client = client.with({ flow: "cache" });
    this.#log = log;
    this.#filter = filter;
  }

  get informers(): Informer[] {
    return [...this.#informers.values()];
  }

  watch<Seen extends KubeObject>(asked: View<unknown, Seen>): Watched<Seen> {
    const known = this.#handles.get(asked);
    if (known) return known as unknown as Watched<Seen>;
    const view = this.#scoped(asked);
    const key = sharingKey(view);
    const isClusterWide = view.resource.namespaced && !view.query.namespace;
    const informer =
      this.#informers.get(key) ??
      new Informer(view, this.#client, this.#log, isClusterWide ? this.#filter.namespaces : undefined);
    this.#informers.set(key, informer);
    informer.widen(view.fields);
    if (this.#state === "running") informer.start({ fromNewest: true });
    informer.users++;
    const watched = new Watched(informer, view);
    this.#handles.set(asked, watched as unknown as Watched);
    return watched;
  }

  /** Undoes `watch`. The watch ends when no other view shares it. */
  unwatch(view: View): void {
    const key = sharingKey(this.#scoped(view));
    const informer = this.#informers.get(key);
    if (!this.#handles.delete(view) || !informer || --informer.users > 0) return;
    this.#informers.delete(key);
    void informer.stop();
  }

  /** Resolves when every watch is live, or awaits its definition. */
  async start(signal?: Signal): Promise<void> {
    this.#state = "running";
    for (const informer of this.informers) informer.start();
    const syncing = this.informers.map((informer) =>
      informer.synced(informer.view.fields, signal).catch((error) => {
        if (!informer.awaitsDefinition) throw error;
      }),
    );
    await Promise.all(syncing);
  }

  async stop(): Promise<void> {
    this.#state = "stopped";
    await Promise.all(this.informers.map((informer) => informer.stop()));
  }

  /** Resolves once no watch can show the state from before the write, or the cache stops. Never rejects. */
  async catchUp(write: Write): Promise<void> {
    const affected = this.informers.filter(({ view }) => {
      const { resource, query } = view;
      const isSameResource = resource.group === write.resource.group && resource.plural === write.resource.plural;
      const onlyName = onlyNameIn(query.fieldSelector) ?? write.name;
      const mayBeNamed = (write.name ?? onlyName) === onlyName;
      return isSameResource && mayBeNamed && (query.namespace ?? write.namespace) === write.namespace;
    });
    // One object's writes are followed in turn: "it is absent" means nothing while its creation is still to arrive.
    const key = `${write.resource.plural} ${write.namespace} ${write.name}`;
    const earlier = write.resourceVersion === undefined ? this.#catchingUp.get(key) : undefined;
    const follow = (): Promise<unknown> =>
      Promise.allSettled(affected.map((informer) => catchUp(informer, write, this.#client, informer.life)));
    const catchingUp = earlier ? earlier.then(follow) : follow();
    this.#catchingUp.set(key, catchingUp);
    await catchingUp;
    if (this.#catchingUp.get(key) === catchingUp) this.#catchingUp.delete(key);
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

function sharingKey({ resource, query, fields }: View): string {
  // Whole objects come without managedFields, so they cannot serve a view that names them.
  const namesManagedFields =
    fields !== true && typeof fields.metadata === "object" && "managedFields" in fields.metadata;
  const { namespace, labelSelector, fieldSelector } = query;
  return JSON.stringify([
    resource.apiVersion,
    resource.plural,
    namespace,
    labelSelector,
    fieldSelector,
    namesManagedFields,
  ]);
}
