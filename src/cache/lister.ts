import { ApiError, ConnectionError, TrimtabError } from "../api/errors.ts";
import type { KubeObject } from "../api/objects.ts";
import type { View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import { isRetryable, isVersionUnavailable, type WatchEvent } from "../client/reads.ts";
import type { Keep } from "../client/wire/format.ts";
import { Scope, type Signal } from "../time/scope.ts";

/** A server that ignores the request for initial events never marks their end. */
const INITIAL_EVENTS_STALL = 20_000;
/** After this many streams in a row were cut short, a plain list is tried, in case a proxy cuts them all. */
const MOST_CUTS = 2;

/** How new a list must be. `"any"` lets the server answer from its cache, however far that lags. */
export type Freshness = "any" | "newest" | { noOlderThan: string };

export interface List {
  items: KubeObject[];
  resourceVersion: string;
  /** The watch that brought the list, if one did. It goes on with the changes. */
  stream?: AsyncIterable<WatchEvent[]>;
}

/** Gets whole lists: from a watch where the server can stream one, which costs it least, and otherwise in pages. */
export class Lister {
  readonly #client: Client;
  readonly #keep: Keep;
  #canStream = true;
  #cutsInARow = 0;

  /** `keep` takes each object as it arrives, and gives what to hold until the list ends. */
  constructor(client: Client, keep: Keep) {
    this.#client = client;
    this.#keep = keep;
  }

  /** Nothing of a list that fails is kept, so the next call starts over. */
  async list(view: View, freshness: Freshness, signal: Signal): Promise<List> {
    const oldest = typeof freshness === "object" ? freshness.noOlderThan : undefined;
    const mayStream = this.#canStream && this.#cutsInARow < MOST_CUTS;
    const streamed = mayStream ? await this.#stream(view, oldest, signal) : undefined;
    this.#cutsInARow = 0;
    const reads = this.#client.with({ signal }).reads(view);
    return streamed ?? reads.list(freshness === "any" ? "0" : oldest, this.#keep);
  }

  /** Gives undefined if the server will not stream this list. */
  async #stream(view: View, resourceVersion: string | undefined, signal: Signal): Promise<List | undefined> {
    const [request, stall] = [new Scope(signal), new Scope()];
    stall.addEventListener("abort", () => request.abort(stall.reason));
    const stalled = (): Error => new TrimtabError("the initial events did not end");
    const batches = this.#client
      .with({ signal: request })
      .reads(view)
      .watch({ resourceVersion, withInitialEvents: true });
    const byUid = new Map<string, KubeObject>();
    let hasOpened = false;
    try {
      // A `for await` loop would close the watch on its way out.
      for (let next = await batches.next(); !next.done; next = await batches.next()) {
        hasOpened = true;
        stall.expireAfter(this.#client.clock, INITIAL_EVENTS_STALL, stalled);
        for (const [at, { type, object }] of next.value.entries()) {
          if (type === "DELETED") byUid.delete(object.metadata.uid);
          else if (type !== "BOOKMARK") byUid.set(object.metadata.uid, this.#keep(object));
          else if (object.metadata.annotations?.["k8s.io/initial-events-end"] === "true") {
            const stream = prepended(next.value.slice(at + 1), batches);
            return { items: [...byUid.values()], resourceVersion: object.metadata.resourceVersion, stream };
          }
        }
      }
      throw new ConnectionError("the streaming list was cut short");
    } catch (error) {
      request.abort();
      signal.throwIfAborted();
      if (isRetryable(error)) {
        if (hasOpened) this.#cutsInARow++;
        throw error;
      }
      const hasStreamed = byUid.size > 0 && !stall.aborted;
      // Any request would get these refusals. A server that only cannot stream answers with another code.
      const isAboutAnyRequest = error instanceof ApiError && [401, 403, 404, 502, 503, 504].includes(error.code);
      this.#canStream = hasStreamed || isAboutAnyRequest || isVersionUnavailable(error);
      return undefined;
    } finally {
      stall.dispose();
    }
  }
}

async function* prepended<T>(first: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield first;
  yield* rest;
}
