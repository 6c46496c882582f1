import type { Fields } from "../../api/fields.ts";
import type { WireEvent } from "../../client/wire/format.ts";
import { formatJson } from "../../documents/json.ts";
import type { Timer } from "../../time/clock.ts";
import { type ApiObject, copyOf } from "../json.ts";
import { Refusal } from "../refusal.ts";
import { badOptions } from "./list.ts";
import { asServed, type Presenter } from "./present.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";
import { selectionOf } from "./selection.ts";
import { type Revision, type TableWatcher, withVersion } from "./table.ts";

const BOOKMARK_PERIOD = 60_000;
const BOOKMARK_BEFORE_END = 2000;
const USUAL_TIMEOUT_SECONDS = 1800;
const EVENTS_PER_CHUNK = 200;
/** A reader this far behind is cut off, as on the real server. */
const MOST_UNREAD = 200_000;

/** An object is turned into JSON only as it is read. */
type Line = { type: string; object: ApiObject } | string;

/** One open watch. */
export class Watch implements TableWatcher {
  readonly #call: Call;
  readonly #registry: Registry;
  readonly #presenter: Presenter;
  readonly #matches: (object: ApiObject) => boolean;
  readonly #timers = new Set<Timer>();
  readonly #onAbort = (): void => this.end();
  #from = 0;
  #unread: Line[] = [];
  #hasEnded = false;
  #cutBy: Error | undefined;
  #wake = (): void => {};

  constructor(call: Call, registry: Registry, presenter: Presenter) {
    this.#call = call;
    this.#registry = registry;
    this.#presenter = presenter;
    this.#matches = selectionOf(call);
    const wantsInitial = call.query.has("sendInitialEvents");
    if (call.query.get("resourceVersionMatch") !== (wantsInitial ? "NotOlderThan" : null)) {
      throw badOptions(
        "resourceVersionMatch",
        "a watch has it exactly when it has sendInitialEvents, and then as NotOlderThan",
      );
    }
    const version = call.count("resourceVersion");
    const timeout = (call.count("timeoutSeconds") || USUAL_TIMEOUT_SECONDS) * 1000;
    const table = registry.table(call.kind.resource);
    try {
      if (wantsInitial ? call.flag("sendInitialEvents") : !version) {
        for (const object of table.scan(call.namespace)) {
          if (this.#matches(object)) this.#unread.push({ type: "ADDED", object });
        }
        if (wantsInitial) this.#bookmark({ "k8s.io/initial-events-end": "true" });
      } else if (version) {
        this.#from = version;
        for (const revision of table.since(version)) this.changed(revision);
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#unread.push(JSON.stringify({ type: "ERROR", object: error }));
      this.#hasEnded = true;
      return;
    }
    table.watchers.add(this);
    call.request.signal.addEventListener("abort", this.#onAbort);
    this.#after(timeout, () => this.end());
    this.#after(timeout - BOOKMARK_BEFORE_END, () => this.#bookmark());
    this.#bookmarkEveryMinute();
  }

  changed({ version, object, previous }: Revision): void {
    if (version <= this.#from) return;
    const wasIn = previous && this.#matches(previous);
    if (object && this.#matches(object)) this.#send({ type: wasIn ? "MODIFIED" : "ADDED", object });
    // An object that stops matching the selectors is reported as deleted.
    else if (wasIn) this.#send({ type: "DELETED", object: withVersion(previous, version) });
  }

  end(error?: Error): void {
    this.#cutBy ??= error;
    this.#hasEnded = true;
    this.#registry.table(this.#call.kind.resource).watchers.delete(this);
    this.#call.request.signal.removeEventListener("abort", this.#onAbort);
    for (const timer of this.#timers) timer.cancel();
    this.#wake();
  }

  async *chunks(): AsyncGenerator<Buffer> {
    for await (const lines of this.#batches())
      yield Buffer.from(`${lines.map((line) => this.#encode(line)).join("\n")}\n`);
  }

  /**
   * The watch's events as objects, for a reader in this process. Each is a copy, because a cache freezes what it holds.
   */
  async *events(keeps: Fields): AsyncGenerator<WireEvent[]> {
    const copy = (line: Line): WireEvent =>
      typeof line === "string"
        ? JSON.parse(line)
        : ({ type: line.type, object: copyOf(asServed(this.#call.kind, line.object), keeps) } as WireEvent);
    for await (const lines of this.#batches()) yield lines.map(copy);
  }

  async *#batches(): AsyncGenerator<Line[]> {
    const { signal } = this.#call.request;
    try {
      while (this.#unread.length > 0 || !this.#hasEnded) {
        if (this.#unread.length === 0) {
          await new Promise<void>((resolve) => {
            this.#wake = resolve;
          });
        }
        const lines = this.#unread;
        this.#unread = [];
        for (let at = 0; at < lines.length; at += EVENTS_PER_CHUNK) {
          signal.throwIfAborted();
          if (this.#cutBy) throw this.#cutBy;
          yield lines.slice(at, at + EVENTS_PER_CHUNK);
        }
      }
      signal.throwIfAborted();
      if (this.#cutBy) throw this.#cutBy;
    } finally {
      this.end();
    }
  }

  #encode(line: Line): string {
    return typeof line === "string"
      ? line
      : formatJson({ type: line.type, object: this.#presenter.object(line.object) });
  }

  #send(line: Line): void {
    if (this.#unread.push(line) > MOST_UNREAD) this.end();
    this.#wake();
  }

  #after(delay: number, action: () => void): void {
    const timer = this.#registry.clock.after(delay, () => {
      this.#timers.delete(timer);
      action();
    });
    this.#timers.add(timer);
  }

  #bookmarkEveryMinute(): void {
    this.#after(BOOKMARK_PERIOD, () => {
      this.#bookmark();
      this.#bookmarkEveryMinute();
    });
  }

  #bookmark(annotations?: Record<string, string>): void {
    if (!this.#call.flag("allowWatchBookmarks") || this.#presenter.form === "table") return;
    const { apiVersion, kind } = this.#call.kind.resource;
    const metadata = { resourceVersion: String(Math.max(this.#from, this.#registry.versions.latest)), annotations };
    this.#send(JSON.stringify({ type: "BOOKMARK", object: { kind, apiVersion, metadata } }));
  }
}
