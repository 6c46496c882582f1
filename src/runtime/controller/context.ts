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
  /** Talks to the server. It stops working when `signal` aborts, and refuses to write unless we lead. */
  readonly client: Client;
  /** Aborts on a timeout, on loss of leadership, and when a shutdown runs out of time. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  readonly clock: Clock;
  /** Waits on the clock, holding the worker. For more than a moment, return `requeueAfter` instead. */
  sleep<Given extends Duration>(duration: Given & DurationCheck<Given>): Promise<void>;
  /**
   * Lets other work run if the event loop has been held for 10 ms, and throws if `signal` has aborted.
   * Call it in any loop whose length an object's author decides, so that the Lease is still renewed.
   *
   * @example
   * for (const shard of app.spec.shards) {
   *   await yieldIfBusy();
   *   rendered.push(render(shard));
   * }
   */
  yieldIfBusy(): Promise<void>;
  /**
   * Waits for something outside the cluster, while the worker serves other keys. This key still runs once at a time.
   * The workers no longer limit how many such waits there are, so limit them yourself.
   *
   * @example
   * const reply = await withoutWorker(fetch(healthUrl, { signal }));
   */
  withoutWorker<T>(wait: Promise<T>): Promise<T>;
  /** Reads the cache, once it has seen this reconcile's writes. A view not yet watched is watched until it goes unread for 5 min. */
  get<Seen extends KubeObject>(view: View<unknown, Seen>, target: Target): Promise<Frozen<Seen> | undefined>;
  /** As `get`. Narrow it with `options`: each distinct `where()` is another watch. */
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
