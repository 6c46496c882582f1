import { ApiError, TrimtabError } from "../api/errors.ts";
import type { KubeObject } from "../api/objects.ts";
import type { View } from "../api/view.ts";
import { Backoff } from "../client/backoff.ts";
import type { Client } from "../client/client.ts";
import { EmptyWatchError, endsInitialEvents, type FeedEvent, isPassing, isVersionUnavailable } from "../client/feed.ts";
import { Scope, type Signal } from "../time/scope.ts";

/** A server that ignores the request for initial events never marks their end. */
const INITIAL_EVENTS_STALL = 20_000;

export interface Mirror {
  /** What to read. Asked before each list. */
  view(): View;
  /** Takes each object of a list as it arrives, and gives what to hold until the list ends. */
  compact(object: KubeObject): KubeObject;
  /** A whole list arrived. `relists` counts the calls to `relist` that it answers. */
  listed(view: View, items: KubeObject[], resourceVersion: string, relists: number): void;
  heard(events: FeedEvent[]): void;
  /** The watch is open, and has caught up. */
  current(): void;
  failed(error: unknown): void;
}

/** Lists and watches, for ever, and tells a mirror what it sees. */
export class Reflector {
  readonly #client: Client;
  readonly #mirror: Mirror;
  readonly #backoff: Backoff;
  #round: Scope | undefined;
  #isListing = true;
  #canStream = true;
  /** The next list must be no older than this. */
  #seen: string | undefined;
  #relistsAsked = 0;
  #relistsDone = 0;

  constructor(client: Client, mirror: Mirror) {
    this.#client = client;
    this.#mirror = mirror;
    this.#backoff = new Backoff(client.connection.clock, client.connection.random);
  }

  /** Asks for a list of the newest state, begun after this call. Gives the count that will answer it. */
  relist(): number {
    // A list under way is left to finish, or a run of requests would keep any from finishing.
    if (!this.#isListing) this.#round?.abort();
    return ++this.#relistsAsked;
  }

  /** Never rejects. */
  async run(signal: Signal): Promise<void> {
    while (!signal.aborted) {
      const round = new Scope(signal);
      this.#round = round;
      try {
        await this.#listAndWatch(round);
      } catch (error) {
        if (round.aborted) continue;
        this.#isListing = true;
        this.#mirror.failed(error);
        await this.#backoff.wait(signal).catch(() => {});
      } finally {
        round.dispose();
      }
    }
  }

  async #listAndWatch(signal: Signal): Promise<void> {
    const view = this.#mirror.view();
    const relists = this.#relistsAsked;
    const mustBeNewest = relists > this.#relistsDone;
    const listed = (items: KubeObject[], resourceVersion: string): void => {
      this.#seen = resourceVersion;
      this.#relistsDone = relists;
      this.#isListing = false;
      this.#mirror.listed(view, items, resourceVersion, relists);
      if (this.#relistsAsked > relists) this.#round?.abort();
    };
    this.#isListing = true;
    if (this.#canStream) await this.#stream(view, mustBeNewest ? undefined : this.#seen, listed, signal);

    const feed = this.#client.with({ signal }).feed(view);
    const from = mustBeNewest ? undefined : (this.#seen ?? "0");
    await feed.list(from, this.#mirror.compact).then((it) => listed(it.items, it.resourceVersion));
    for await (const events of feed.follow({ resourceVersion: this.#seen, ...this.#listeners })) {
      this.#heard(events);
    }
  }

  /** Takes the list from the watch itself, which costs the server least. Returns if that cannot be done. */
  async #stream(
    view: View,
    resourceVersion: string | undefined,
    listed: (items: KubeObject[], resourceVersion: string) => void,
    signal: Signal,
  ): Promise<void> {
    const [stream, stall] = [new Scope(signal), new Scope()];
    stall.addEventListener("abort", () => stream.abort(stall.reason));
    const stalled = (): Error => new TrimtabError("the initial events did not end");
    const feed = this.#client.with({ signal: stream }).feed(view);
    let initial: Map<string, KubeObject> | undefined = new Map();
    try {
      for await (const events of feed.follow({
        resourceVersion,
        withInitialEvents: true,
        ...this.#listeners,
      })) {
        const end = initial ? events.findIndex(endsInitialEvents) : -1;
        for (const event of initial ? events.slice(0, end === -1 ? undefined : end) : []) {
          if (event.type === "DELETED") initial?.delete(event.object.metadata.uid);
          else if (event.type !== "BOOKMARK")
            initial?.set(event.object.metadata.uid, this.#mirror.compact(event.object));
        }
        if (initial && end !== -1) {
          stall.dispose();
          listed([...initial.values()], (events[end] as FeedEvent).object.metadata.resourceVersion);
          initial = undefined;
        }
        if (initial) stall.expireAfter(this.#client.connection.clock, INITIAL_EVENTS_STALL, stalled);
        else this.#heard(events.slice(end + 1));
      }
    } catch (error) {
      if (!initial || signal.aborted || isPassing(error)) throw error;
      const isAboutUs = error instanceof ApiError && [401, 403, 404].includes(error.code);
      if (!isAboutUs && !isVersionUnavailable(error)) this.#canStream = false;
    } finally {
      stall.dispose();
      stream.dispose();
    }
  }

  #heard(events: FeedEvent[]): void {
    this.#seen = events.at(-1)?.object.metadata.resourceVersion ?? this.#seen;
    this.#mirror.heard(events);
  }

  readonly #listeners = {
    onInterrupted: (error: unknown): void => {
      // The server may dislike the version that we resume from, so start afresh.
      if (error instanceof EmptyWatchError) throw error;
      this.#mirror.failed(error);
    },
    onCurrent: (): void => {
      if (this.#relistsAsked === this.#relistsDone) this.#mirror.current();
    },
  };
}
