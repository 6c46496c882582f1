import { covers } from "../../api/fields.ts";
import type { Frozen } from "../../api/frozen.ts";
import type { Logger } from "../../api/log.ts";
import type { KubeObject, Target } from "../../api/objects.ts";
import { including, type View } from "../../api/view.ts";
import type { Cache } from "../../cache/cache.ts";
import type { ListOptions, Watched } from "../../cache/watched.ts";
import type { Client } from "../../client/client.ts";
import type { Clock } from "../../time/clock.ts";
import { type Duration, type DurationCheck, toMilliseconds } from "../../time/duration.ts";
import type { Scope } from "../../time/scope.ts";
import { sleep, unlessAborted } from "../../time/wait.ts";

const LABELS = { metadata: { labels: true } } as const;

/** What a reconcile works with. Every member can be destructured. */
export interface Context {
  /**
   * Talks to the API server. It stops working when `signal` aborts, and refuses to write unless the manager leads.
   * `get`, `list` and the key's next run wait until the cache has seen its writes.
   *
   * @example
   * await client.patch(Website, site, { merge: { metadata: { labels: { tier: "web" } } } });
   */
  readonly client: Client;
  /**
   * Aborts on a timeout, on loss of leadership, and when a shutdown runs out of time. Pass it to anything slow: the key
   * stays taken until the reconcile returns.
   *
   * @example
   * const reply = await fetch("https://example.com/healthz", { signal });
   */
  readonly signal: AbortSignal;
  /**
   * Adds the controller's name and the key to each line. The fields come first, as in pino.
   *
   * @example
   * log.info({ image: site.spec.image }, "published the site");
   */
  readonly log: Logger;
  /**
   * Take time from this and not from `Date`, so that tests can move it. `now()` is the API server's time.
   *
   * @example
   * const age = clock.now() - Date.parse(site.metadata.creationTimestamp ?? "");
   */
  readonly clock: Clock;
  /**
   * Waits on the clock, holding the worker, and throws if `signal` aborts. For more than a moment, return
   * `requeueAfter` instead.
   *
   * @example
   * await sleep("200ms");
   */
  sleep<Given extends Duration>(duration: Given & DurationCheck<Given>): Promise<void>;
  /**
   * Lets other work run if the event loop has been held for 10 ms, and throws if `signal` has aborted.
   * Call it in any loop whose length an object's author decides, so that the Lease is still renewed.
   *
   * @example
   * const hashes: string[] = [];
   * for (const container of pod.spec?.containers ?? []) {
   *   await yieldIfBusy();
   *   hashes.push(hashOf(container));
   * }
   */
  yieldIfBusy(): Promise<void>;
  /**
   * Waits for something outside the cluster, while the worker serves other keys. This key still runs once at a time.
   * The workers no longer limit how many such waits there are, so limit them yourself.
   *
   * @example
   * const reply = await withoutWorker(fetch("https://example.com/healthz", { signal }));
   */
  withoutWorker<T>(wait: Promise<T>): Promise<T>;
  /**
   * Reads one object from the cache, once the cache has seen this reconcile's writes. The object is frozen, and may lag
   * behind other clients' writes. The target needs a namespace, unless the view has one or the kind has none.
   *
   * A view that is not yet watched is watched until it goes unread for 5 min. Declare it with `reads`, so that
   * `generate rbac` grants the watch.
   *
   * @example
   * const secret = await get(Secret, { namespace: site.metadata.namespace, name: "tls" });
   */
  get<Seen extends KubeObject>(view: View<unknown, Seen>, target: Target): Promise<Frozen<Seen> | undefined>;
  /**
   * As `get`, for all the view's objects. The list itself is new, so it can be sorted. Narrow it with `options`,
   * because each distinct `where()` is another watch.
   *
   * @example
   * const pods = await list(Pod, { namespace: site.metadata.namespace, labels: { site: site.metadata.name } });
   */
  list<Seen extends KubeObject>(view: View<unknown, Seen>, options?: ListOptions): Promise<Frozen<Seen>[]>;
}

interface Run {
  client: Client;
  cache: Cache;
  signal: Scope;
  /** Called only if the reconcile logs. */
  createLog(): Logger;
  /** Given, for each write, a promise that the cache has seen it. */
  onWrite(seen: Promise<void>): void;
  withoutWorker: Context["withoutWorker"];
}

export function createContext({ client, cache, signal, createLog, onWrite, withoutWorker }: Run): Context {
  let log: Logger | undefined;
  const unseen = new Set<Promise<void>>();
  const read = async <Seen extends KubeObject>(view: View<unknown, Seen>): Promise<Watched<Seen>> => {
    await unlessAborted(Promise.all(unseen), signal);
    return cache.read(view, signal);
  };
  const list = async <Seen extends KubeObject>(
    view: View<unknown, Seen>,
    options?: ListOptions,
  ): Promise<Frozen<Seen>[]> => {
    if (options?.labels === undefined || covers(view.fields, LABELS)) return (await read(view)).list(options);
    // The labels are needed to choose the objects, and are no part of what the view gives.
    const [labelled, selected] = [await read(including(view, LABELS)), await read(view)];
    return labelled.list(options).map((object) => selected.get(object) as Frozen<Seen>);
  };
  return {
    client: client.with({
      signal,
      onWrite(writing) {
        const seen = writing.then((write) => write && cache.catchUp(write)).finally(() => unseen.delete(seen));
        unseen.add(seen);
        onWrite(seen);
      },
    }),
    get signal() {
      return signal.toAbortSignal();
    },
    get log() {
      log ??= createLog();
      return log;
    },
    clock: client.clock,
    sleep: (duration) => sleep(client.clock, toMilliseconds(duration), signal),
    async yieldIfBusy() {
      await client.clock.yieldIfBusy?.();
      signal.throwIfAborted();
    },
    withoutWorker,
    get: async (view, target) => (await read(view)).get(target),
    list,
  };
}
