import { ApiError, apiError, ConnectionError, GoneError, TimeoutError, TooManyRequestsError } from "../api/errors.ts";
import { hasReached, type KubeObject } from "../api/objects.ts";
import { onlyNameIn } from "../api/selectors.ts";
import type { View } from "../api/view.ts";
import type { Clock, Random } from "../time/clock.ts";
import { Scope } from "../time/scope.ts";
import { attemptOnAll, collectionPath } from "./paths.ts";
import type { Call, Caller, Requester } from "./requester.ts";
import { Decoder } from "./wire/decode.ts";
import type { BookmarkEvent, Change, Keep, Page } from "./wire/format.ts";

const PAGE_SIZE = 500;
const WATCH_GRACE = 5000;
/** A watch that ends sooner than this has not run for even the shortest timeout. */
export const ALMOST_A_SECOND = 900;

export type WatchEvent = Change | BookmarkEvent;

export interface WatchRequest {
  /** Where to start. With `withInitialEvents`, the oldest state that will do, or undefined for the newest. */
  resourceVersion: string | undefined;
  /** Begins with an ADDED for each object, and then a bookmark that says so. */
  withInitialEvents?: boolean;
  /** When the server is to end the watch. Default: in 5 to 10 minutes, so that clients do not return together. */
  seconds?: number;
}

/** The server ended a watch at once, with no event. */
export class EmptyWatchError extends ConnectionError {}

/** The server's history has gone back to before our position. */
export class RolledBackError extends GoneError {}

/** The server no longer has, or does not yet have, the resource version asked for. */
export function isVersionUnavailable(error: unknown): boolean {
  if (error instanceof GoneError) return true;
  return (
    error instanceof ApiError && !!error.status.details?.causes?.some((it) => it.reason === "ResourceVersionTooLarge")
  );
}

/** The server is away or busy, and the same request may work later. */
export function isRetryable(error: unknown): boolean {
  return error instanceof ConnectionError || error instanceof TooManyRequestsError;
}

/** The list and watch requests for one view's objects. It remembers nothing: the caller keeps the position. */
export class Reads {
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
      // The list is read again in one piece, so that no page token can expire half way.
      return this.#page({}, keep);
    }
  }

  /**
   * Gives the server's newest version, and throws if `position` is ahead of it, as after a restore of etcd.
   * The server would accept a watch from there, and say nothing until it had caught up.
   */
  async checkPosition(position: string): Promise<string> {
    // Selectors are dropped so that the server reads just one object. A name stays, since RBAC may allow only that name.
    const name = onlyNameIn(this.#view.query.fieldSelector);
    const fieldSelector = name && `metadata.name=${name}`;
    const { resourceVersion: newest } = await this.#page({ limit: 1, labelSelector: undefined, fieldSelector });
    if (position === newest || !hasReached(position, newest)) return newest;
    const message = `the server has gone back from resource version ${position} to ${newest}, as after a restore`;
    throw new RolledBackError(this.#attempt("watch"), { code: 410, message });
  }

  /** One watch request. It gives an empty batch when it opens, and then events in batches until the server ends it. */
  async *watch({ resourceVersion, withInitialEvents, seconds }: WatchRequest): AsyncGenerator<WatchEvent[]> {
    const timeoutSeconds = seconds ?? 300 + Math.floor(this.#random() * 300);
    const call = this.#call("watch", {
      watch: true,
      resourceVersion,
      allowWatchBookmarks: true,
      timeoutSeconds,
      ...(withInitialEvents && { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" }),
    });
    const silent = (): Error => new TimeoutError(`cannot ${call.attempt}: the server fell silent`);
    const scope = new Scope(this.#caller.signal).expireAfter(this.#clock, 65_000, silent);
    const sentAt = this.#clock.elapsed();
    let hasHeard = false;
    try {
      const response = await this.#requester.open(call, this.#caller.flow, scope);
      // The server should end the watch at its timeout. If it does not, the connection is dead.
      scope.expireAfter(this.#clock, timeoutSeconds * 1000 + WATCH_GRACE, silent);
      yield [];
      for await (const events of this.#decoder.watch(response)) {
        hasHeard = true;
        const failure = events.find((event) => event.type === "ERROR");
        const good = failure ? events.slice(0, events.indexOf(failure)) : events;
        if (good.length > 0) yield good as WatchEvent[];
        if (failure) throw apiError(call.attempt, failure.object);
      }
    } finally {
      scope.abort();
    }
    if (!hasHeard && this.#clock.elapsed() - sentAt < ALMOST_A_SECOND) {
      throw new EmptyWatchError(`cannot ${call.attempt}: the server ended the watch at once`);
    }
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
}
