import { bodyOf, type Transport, type WireRequest, type WireResponse } from "../../client/transport.ts";
import type { Clock } from "../../time/clock.ts";
import { sleep } from "../../time/wait.ts";

/** API Priority and Fairness refuses a request that has queued for a quarter of its 60 s. */
const LONGEST_QUEUE = 15_000;
const OVERLOADED = JSON.stringify({
  kind: "Status",
  status: "Failure",
  code: 429,
  reason: "TooManyRequests",
  message: "overloaded",
});

const EVENTS = /^\/api\/v1\/namespaces\/[^/]+\/events\b/;
const NO_EVENT = JSON.stringify({ metadata: { name: "", uid: "", resourceVersion: "1" } });

function reply(status: number, json: string, headers = {}): WireResponse {
  return { status, headers: { "content-type": "application/json", ...headers }, body: bodyOf(json) };
}

export interface Speed {
  latency: number;
  /** Requests a second. */
  capacity: number;
}

/** Gives the sandbox a real server's slowness: requests wait in one queue, which is served at a fixed rate. */
export class ApiModel implements Transport {
  readonly host = "sandbox";
  /** While unset, answers come at once. */
  speed: Speed | undefined;
  readonly #server: Transport;
  readonly #clock: Clock;
  #freeAt = 0;

  constructor(server: Transport, clock: Clock) {
    this.#server = server;
    this.#clock = clock;
  }

  async send(request: WireRequest): Promise<WireResponse> {
    const { speed } = this;
    const now = this.#clock.elapsed();
    if (!speed || request.path.includes("watch=true")) return this.#server.send(request);
    // Requests for Leases do not queue, because a real server gives them priority levels of their own.
    const queued = request.path.includes("/leases") ? undefined : Math.max(0, this.#freeAt - now);
    const isRefused = (queued ?? 0) > LONGEST_QUEUE;
    if (queued !== undefined && !isRefused) this.#freeAt = now + queued + 1000 / speed.capacity;
    await sleep(this.#clock, Math.min(queued ?? 0, LONGEST_QUEUE) + speed.latency, request.signal);
    if (isRefused) return reply(429, OVERLOADED, { "retry-after": "1" });
    // An Event waits in the queue like any write, but storing it is not worth the cost.
    return request.method !== "GET" && EVENTS.test(request.path) ? reply(200, NO_EVENT) : this.#server.send(request);
  }

  close(): void {}
}
