import { ApiError, type Client, ConnectionError, NotFoundError } from "../../index.ts";
import type { Scope } from "../../time/scope.ts";
import { sleep } from "../../time/wait.ts";
import type { WatchedPod, Workloads } from "../workloads.ts";

const LOOK_PERIOD = 100;
/** As `kubectl drain` waits after a refused eviction. */
const RETRY_PERIOD = 5000;
const AT_ONCE = 16;

/** The person at the keyboard. All that they do ends with the run. */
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

  /** Tries until the server takes it. What an earlier event has deleted is passed over. */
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

  /** In order, a few at a time. */
  async each<T>(items: readonly T[], work: (item: T) => Promise<unknown>, atOnce = AT_ONCE): Promise<void> {
    const line = items.values();
    const worker = async (): Promise<void> => {
      for (const item of line) await work(item);
    };
    await Promise.all(Array.from({ length: Math.min(atOnce, items.length) }, worker));
  }

  async until(isSo: () => boolean): Promise<void> {
    while (!isSo()) await this.sleep(LOOK_PERIOD);
  }

  async untilGone(pods: readonly WatchedPod[]): Promise<void> {
    for (const pod of pods) await this.until(() => this.#workloads.pods.get(pod)?.metadata.uid !== pod.metadata.uid);
  }
}
