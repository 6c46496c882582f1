import type { Signal } from "../time/scope.ts";
import { abortable } from "../time/wait.ts";

const FEWEST = 4;
const AT_FIRST = 8;
const MOST = 256;
/** A reply is slow when it takes this much longer than twice the best seen for that sort of request. */
const SLACK = 20;
/** One very late reply must not outweigh a whole round. */
const MOST_SLOWNESS = 10;

/** What a finished request says about the server. `sort` groups requests that should cost about the same. */
export type Feedback = { sort: string; latency: number } | "refused" | undefined;

interface Flow {
  inFlight: number;
  waiting: Set<() => void>;
}

/**
 * Bounds the requests in flight. The bound grows while replies are prompt, and shrinks when they slow or are refused.
 * A free place goes to the flow that holds fewest, and a flow that holds none never waits.
 */
export class Pacer {
  readonly #flows = new Map<string, Flow>();
  readonly #bestLatency = new Map<string, number>();
  #limit = AT_FIRST;
  #inFlight = 0;
  /** Counts changes of the limit, so that refusals of requests sent together halve it only once. */
  #round = 0;
  #replies = 0;
  #slowness = 0;
  #wasFull = false;

  get limit(): number {
    return this.#limit;
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  /** Whether another request would have to wait. */
  get isFull(): boolean {
    return this.#inFlight >= this.#limit;
  }

  /** Waits for a place. Call the result once, when the request ends. */
  acquire(flowName: string, signal?: Signal): Promise<(feedback: Feedback) => void> {
    const flow = this.#flows.get(flowName) ?? { inFlight: 0, waiting: new Set() };
    this.#flows.set(flowName, flow);
    return abortable(signal, (resolve) => {
      const admit = (): void => {
        const round = this.#round;
        flow.inFlight++;
        this.#inFlight++;
        resolve((feedback) => {
          flow.inFlight--;
          this.#inFlight--;
          if (feedback !== "refused") this.#learn(feedback);
          else if (round === this.#round) this.#setLimit(this.#limit / 2);
          this.#admitWaiting();
        });
      };
      flow.waiting.add(admit);
      this.#admitWaiting();
      return () => void flow.waiting.delete(admit);
    });
  }

  #admitWaiting(): void {
    for (;;) {
      let next: Flow | undefined;
      for (const flow of this.#flows.values()) {
        if (flow.waiting.size > 0 && (!next || flow.inFlight < next.inFlight)) next = flow;
      }
      if (!next) return;
      if (this.#inFlight >= this.#limit && next.inFlight > 0) {
        this.#wasFull = true;
        return;
      }
      const [admit] = next.waiting;
      next.waiting.delete(admit as () => void);
      admit?.();
    }
  }

  /** Adjusts the limit by the mean slowness, since an overloaded server still answers most requests quickly, and some very late. */
  #learn(feedback: Exclude<Feedback, "refused">): void {
    if (feedback === undefined) return;
    const { sort, latency } = feedback;
    const best = Math.min(this.#bestLatency.get(sort) ?? latency, latency);
    this.#bestLatency.set(sort, best);
    this.#slowness += Math.min(latency / (2 * best + SLACK), MOST_SLOWNESS);
    if (++this.#replies < this.#limit) return;

    if (this.#slowness > this.#replies) {
      // If replies are slow even at the lowest limit, this client is not the cause, so the best latencies are forgotten.
      if (this.#limit === FEWEST) this.#bestLatency.clear();
      this.#setLimit(this.#limit * 0.8);
    } else {
      // The limit grows only if it was reached, since prompt replies to fewer requests say nothing about it.
      this.#setLimit(this.#wasFull ? this.#limit * 1.25 + 1 : this.#limit);
    }
  }

  #setLimit(limit: number): void {
    this.#limit = Math.max(FEWEST, Math.min(MOST, Math.floor(limit)));
    this.#round++;
    this.#replies = 0;
    this.#slowness = 0;
    this.#wasFull = false;
  }
}
