import { ApiError, type Client, ConnectionError, NotFoundError } from "../../index.ts";
import type { Scope } from "../../time/scope.ts";
import { sleep } from "../../time/wait.ts";
import type { WatchedPod, Workloads } from "../workloads.ts";

const POLL_PERIOD = 100;
/** `kubectl drain` waits this long after a refused eviction. */
const RETRY_PERIOD = 5000;
const AT_ONCE = 16;

/**
 * Makes the requests that a cluster's administrator would make. Every request and wait is cancelled when the run ends.
 */
export class Administrator {
  readonly client: Client;
  readonly #signal: Scope;
  readonly #workloads: Workloads;

  constructor(client: Client, signal: Scope, workloads: Workloads) {
    this.client = client.with({ flow: "scenario", signal, urgent: true });
    this.#signal = signal;
    this.#workloads = workloads;
  }

  sleep(delay: number): Promise<void> {
    return sleep(this.client.clock, delay, this.#signal);
  }

  /** Retries the write until the server accepts it. An object that an earlier event has deleted is skipped. */
  async retry(write: () => Promise<unknown>): Promise<void> {
    for (;;) {
      try {
        return void (await write());
      } catch (error) {
        if (error instanceof NotFoundError) return;
        const mayPass =
          error instanceof ApiError
            ? [409, 429].includes(error.code) || error.code >= 500
            : error instanceof ConnectionError;
        if (!mayPass) throw error;
      }
      await this.sleep(RETRY_PERIOD);
    }
  }

  /** Works through the items in order, `atOnce` of them at a time. */
  async inParallel<T>(items: readonly T[], work: (item: T) => Promise<unknown>, atOnce = AT_ONCE): Promise<void> {
    const queue = items.values();
    const worker = async (): Promise<void> => {
      for (const item of queue) await work(item);
    };
    await Promise.all(Array.from({ length: Math.min(atOnce, items.length) }, worker));
  }

  async until(isSo: () => boolean): Promise<void> {
    while (!isSo()) await this.sleep(POLL_PERIOD);
  }

  async untilGone(pods: readonly WatchedPod[]): Promise<void> {
    for (const pod of pods) await this.until(() => this.#workloads.pods.get(pod)?.metadata.uid !== pod.metadata.uid);
  }
}
