import { ConnectionError } from "../api/errors.ts";
import { keyOf } from "../api/objects.ts";
import { bodyOf, readBody, type Transport, type WireRequest, type WireResponse } from "../client/transport.ts";
import type { Right, Verb } from "../runtime/rights/rights.ts";
import { ACCESS_REVIEW, parseResourcePath } from "../sandbox/index.ts";
import type { Clock } from "../time/clock.ts";
import { type Duration, toMilliseconds } from "../time/duration.ts";
import type { Signal } from "../time/scope.ts";
import { abortable, sleep } from "../time/wait.ts";
import { denialOf } from "./declared-rights.ts";
import type { Faults, Observed } from "./faults.ts";
import type { Traffic } from "./traffic.ts";

const VERB_OF: Record<string, Verb> = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
const PAST: Record<string, string> = { create: "created", update: "updated", patch: "patched", delete: "deleted" };

interface Tap {
  inner: Transport;
  clock: Clock;
  traffic: Traffic;
  /** Left out for the stand-ins, which are part of the cluster and so get no faults. */
  faults?: Faults | undefined;
  /** If given, a request that these rights do not grant is refused. */
  rights?: (() => readonly Right[]) | undefined;
  onCrash?(restartAfter: Duration): void;
}

/** Sits between one manager and either kind of server. It records what passes, and makes the faults happen. */
export class TappedTransport implements Transport {
  readonly host: string;
  readonly #tap: Tap;
  /** The collections whose next resumed watch gets 410. */
  readonly #expired = new Set<string>();

  constructor(tap: Tap) {
    this.host = tap.inner.host;
    this.#tap = tap;
  }

  async send(request: WireRequest): Promise<WireResponse> {
    const { inner, traffic, faults, rights } = this.#tap;
    const [pathname = "", query = ""] = request.path.split("?");
    const target = parseResourcePath(pathname);
    if (!target || target.plural === ACCESS_REVIEW.plural) return inner.send(request);
    const verb = VERB_OF[request.method] ?? (target.name ? "get" : query.includes("watch=true") ? "watch" : "list");
    const observed = { ...target, verb };
    traffic.noteActivity(target.plural);
    const denial = rights && denialOf(rights(), observed, request);
    if (denial) return refusal(403, "Forbidden", {}, denial);
    if (PAST[verb]) {
      const { plural, namespace, name, subresource } = target;
      const where = name ? keyOf({ namespace, name }) : `in ${namespace ?? "the cluster"}`;
      const what = `controller ${request.flow} ${PAST[verb]} ${plural}${subresource ? `/${subresource}` : ""} ${where}`;
      if (!traffic.noteWrite(what, !name || !faults, request.body)) await abortable(request.signal, () => undefined);
    }

    traffic.inFlight++;
    try {
      const slowness = faults?.pick(["latency"], observed);
      if (slowness) await sleep(this.#tap.clock, toMilliseconds(slowness.delay), request.signal);
      if (verb === "watch" && !query.includes("sendInitialEvents") && this.#expired.delete(pathname)) {
        return refusal(410, "Expired");
      }
      const response = await this.#exchange(request, observed);
      return verb === "watch" && response.status === 200
        ? { ...response, body: this.#relay(response.body, observed, pathname, request.signal) }
        : response;
    } finally {
      traffic.inFlight--;
    }
  }

  close(): void {}

  async #exchange(request: WireRequest, observed: Observed): Promise<WireResponse> {
    const { inner, faults, onCrash } = this.#tap;
    const fault = faults?.pick(["429", "500", "conflict", "lost-reply", "crash"], observed);
    if (!fault) return inner.send(request);
    if (fault.name === "429") return refusal(429, "TooManyRequests", { "retry-after": "1" });
    if (fault.name === "500") return refusal(500, "InternalError");
    if (fault.name === "conflict") return refusal(409, "Conflict");
    if (fault.name === "lost-reply" || !fault.isEarly) await readBody(await inner.send(request));
    if (fault.name === "crash") onCrash?.(fault.delay);
    throw new ConnectionError(`injected fault: ${fault.name}`);
  }

  async *#relay(
    body: AsyncIterable<Buffer>,
    observed: Observed,
    collection: string,
    signal: Signal,
  ): AsyncGenerator<Buffer> {
    const { clock, traffic, faults } = this.#tap;
    for await (const chunk of body) {
      traffic.noteActivity(observed.plural);
      const fault = faults?.pick(["dropped-watch", "expired-watch", "stale-watch"], observed);
      if (fault?.name === "expired-watch") this.#expired.add(collection);
      if (fault && fault.name !== "stale-watch") throw new ConnectionError(`injected fault: ${fault.name}`);
      if (fault) {
        traffic.inFlight++;
        await sleep(clock, toMilliseconds(fault.delay), signal).finally(() => traffic.inFlight--);
      }
      yield chunk;
    }
  }
}

function refusal(
  code: number,
  reason: string,
  headers: WireResponse["headers"] = {},
  message = "injected fault",
): WireResponse {
  const status = JSON.stringify({
    kind: "Status",
    apiVersion: "v1",
    status: "Failure",
    code,
    reason,
    message,
  });
  return { status: code, headers: { "content-type": "application/json", ...headers }, body: bodyOf(status) };
}
