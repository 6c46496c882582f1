import {
  ApiError,
  apiError,
  ConnectionError,
  GoneError,
  TimeoutError,
  TooManyRequestsError,
  TrimtabError,
} from "../api/errors.ts";
import { hasReached, type KubeObject } from "../api/objects.ts";
import { onlyNameIn } from "../api/selectors.ts";
import type { View } from "../api/view.ts";
import type { Clock, Random } from "../time/clock.ts";
import { Scope } from "../time/scope.ts";
import { Backoff } from "./backoff.ts";
import { attemptOnAll, collectionPath } from "./paths.ts";
import type { Call, Caller, Requester } from "./requester.ts";
import { Decoder } from "./wire/decode.ts";
import type { BookmarkEvent, Change, Keep, Page } from "./wire/format.ts";

const PAGE_SIZE = 500;
const WATCH_GRACE = 5000;

export type FeedEvent = Change | BookmarkEvent;

export interface FollowOptions {
  /** Where to start. With `withInitialEvents`, the oldest state that will do, or undefined for the newest. */
  resourceVersion: string | undefined;
  /** Begins with an ADDED for each object, and then a bookmark for which `endsInitialEvents` is true. */
  withInitialEvents?: boolean;
  /** Told of each break that will be resumed. It may throw to end the watch instead. */
  onInterrupted?: ((error: unknown) => void) | undefined;
  /** Called after each batch that leaves the reader up to date. */
  onCurrent?: (() => void) | undefined;
}

/** The server ended a watch at once, with nothing said. */
export class EmptyWatchError extends ConnectionError {}

export function endsInitialEvents(event: FeedEvent): boolean {
  return event.type === "BOOKMARK" && event.object.metadata.annotations?.["k8s.io/initial-events-end"] === "true";
}

/** The server no longer has, or does not yet have, the resource version asked for. */
export function isVersionUnavailable(error: unknown): boolean {
  if (error instanceof GoneError) return true;
  return (
    error instanceof ApiError && !!error.status.details?.causes?.some((it) => it.reason === "ResourceVersionTooLarge")
  );
}

/** The server is away or busy, and the same request may work later. */
export function isPassing(error: unknown): boolean {
  return error instanceof ConnectionError || error instanceof TooManyRequestsError;
}

/** The two reads of one view's objects: all of them now, and their changes from then on. */
export class Feed {
  readonly #backoff: Backoff;
  readonly #view: View;
  readonly #decoder: Decoder;
  readonly #requester: Requester;
  readonly #caller: Caller;
  readonly #clock: Clock;
  readonly #random: Random;

  constructor(view: View, requester: Requester, caller: Caller, clock: Clock, random: Random) {
    this.#view = view;
    this.#decoder = Decoder.for(view);
    this.#requester = requester;
    this.#caller = caller;
    this.#clock = clock;
    this.#random = random;
    this.#backoff = new Backoff(clock, random);
  }

  /** Gives a state no older than `resourceVersion`: `"0"` for any, undefined for the newest. */
  async list(resourceVersion?: string, keep?: Keep): Promise<Page> {
    // A limit would turn "no older than" into "exactly".
    const limit = resourceVersion === undefined || resourceVersion === "0" ? PAGE_SIZE : undefined;
    try {
      const items: KubeObject[] = [];
      let page = await this.#page({ resourceVersion, limit }, keep);
      for (;;) {
        for (const item of page.items) items.push(item);
        if (!page.continue) return { items, resourceVersion: page.resourceVersion };
        page = await this.#page({ continue: page.continue, limit: PAGE_SIZE }, keep);
      }
    } catch (error) {
      if (!isVersionUnavailable(error)) throw error;
      // In one piece, which cannot expire half way.
      return this.#page({}, keep);
    }
  }

  /**
   * Gives changes in batches, and an empty batch each time a watch opens. It resumes by itself after a
   * break that loses nothing, and throws after any other.
   */
  async *follow(options: FollowOptions): AsyncGenerator<FeedEvent[]> {
    const { resourceVersion, withInitialEvents = false, onInterrupted, onCurrent } = options;
    let from = resourceVersion;
    // Initial events come in no order of version, so none of them is a place to resume from.
    let isInitial = withInitialEvents;
    /*
     * After a break, an open watch proves nothing: what was missed, or a 410, is still to come. We have caught up on
     * reaching the server's newest version. Other kinds' writes raise that too, so a brief watch with no change also counts.
     */
    let isBehind = false;
    let goal: string | undefined;
    for (;;) {
      try {
        if (isBehind) goal ??= await this.#newestVersion();
        const seconds: number = isBehind ? 1 : 300 + Math.floor(this.#random() * 300);
        const openedAt = this.#clock.elapsed();
        let [hasHeard, hasChanged] = [false, false];
        for await (const events of this.#watch(from, isInitial, seconds)) {
          isInitial &&= !events.some(endsInitialEvents);
          hasHeard ||= events.length > 0;
          hasChanged ||= events.some(({ type }) => type !== "BOOKMARK");
          if (!isInitial) from = events.at(-1)?.object.metadata.resourceVersion ?? from;
          yield events;
          isBehind &&= !hasReached(from ?? "", goal as string);
          if (!isInitial && !isBehind) onCurrent?.();
        }
        if (isInitial) throw new TrimtabError(`cannot ${this.#attempt("watch")}: the initial events were cut short`);
        const wasBrief = this.#clock.elapsed() - openedAt < Math.min(1000, seconds * 900);
        if (wasBrief && !hasHeard) {
          throw new EmptyWatchError(`cannot ${this.#attempt("watch")}: the server ended the watch at once`);
        }
        isBehind &&= wasBrief || hasChanged;
      } catch (error) {
        this.#caller.signal?.throwIfAborted();
        if (isInitial || !isPassing(error)) throw error;
        onInterrupted?.(error);
        [isBehind, goal] = [onCurrent !== undefined, undefined];
        await this.#backoff.wait(this.#caller.signal);
      }
    }
  }

  /** So that the server reads just one object, it has no selector but of a name, to which our rights may be bound. */
  async #newestVersion(): Promise<string> {
    const name = onlyNameIn(this.#view.query.fieldSelector);
    const fieldSelector = name && `metadata.name=${name}`;
    return (await this.#page({ limit: 1, labelSelector: undefined, fieldSelector })).resourceVersion;
  }

  #attempt(verb: string): string {
    return attemptOnAll(verb, this.#view.resource, this.#view.query.namespace);
  }

  #call(verb: "list" | "watch", query: Call["query"]): Call {
    const { namespace, ...selectors } = this.#view.query;
    return {
      method: "GET",
      path: collectionPath(this.#view.resource, namespace),
      query: { ...selectors, ...query },
      headers: { accept: this.#decoder.accept(verb === "list" ? "list" : "object") },
      keeps: this.#view.fields,
      attempt: this.#attempt(verb),
    };
  }

  #page(query: Call["query"], keep: Keep = (item) => item): Promise<Page> {
    return this.#requester.send(this.#call("list", query), this.#caller, (response) =>
      this.#decoder.list(response, keep),
    );
  }

  async *#watch(
    resourceVersion: string | undefined,
    isInitial: boolean,
    timeoutSeconds: number,
  ): AsyncGenerator<FeedEvent[]> {
    const initial = isInitial && { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" };
    const call = this.#call("watch", {
      watch: true,
      resourceVersion,
      allowWatchBookmarks: true,
      timeoutSeconds,
      ...initial,
    });
    const silent = (): Error => new TimeoutError(`cannot ${call.attempt}: the server fell silent`);
    const scope = new Scope(this.#caller.signal).expireAfter(this.#clock, 65_000, silent);
    try {
      const response = await this.#requester.open(call, this.#caller.flow, scope);
      // The server should end the watch at its timeout. If it does not, the connection is dead.
      scope.expireAfter(this.#clock, timeoutSeconds * 1000 + WATCH_GRACE, silent);
      yield [];
      for await (const events of this.#decoder.watch(response)) {
        const failure = events.find((event) => event.type === "ERROR");
        const good = failure ? events.slice(0, events.indexOf(failure)) : events;
        if (good.length > 0) yield good as FeedEvent[];
        if (failure) throw apiError(call.attempt, failure.object);
      }
    } finally {
      scope.abort();
    }
  }
}
