import { type Duration, formatDuration, type Manager, parseDuration, TrimtabError } from "../index.ts";
import type { Call } from "./provider.ts";

interface CallOptions {
  /** The name of the provider's method. */
  method: string;
  /** The `sleep` of the reconcile that makes the call, which lets a test's virtual time move on. */
  sleep?: Call["sleep"];
  /** Milliseconds until the call is abandoned. Default: the `callTimeout` setting. */
  limit?: number;
}

/** Calls a provider, and stops waiting for one that hangs. */
export class Calls {
  readonly #manager: Pick<Manager, "clock" | "isLeading">;
  readonly #timeout: number;
  readonly #abandons = new Set<(reason: Error) => void>();

  constructor(manager: Pick<Manager, "clock" | "isLeading">, timeout: number) {
    this.#manager = manager;
    this.#timeout = timeout;
  }

  async make<T>(
    { method, sleep, limit = this.#timeout }: CallOptions,
    invoke: (call: Call) => T | Promise<T>,
  ): Promise<T> {
    // A process that wakes from a long pause may have lost its Lease, and must then start no pod.
    if (!this.#manager.isLeading)
      throw new TrimtabError(`refused to call ${method}: this process does not hold the Lease`);
    let aborter: AbortController | undefined;
    const answer = invoke({
      // The signal is made on demand, because few calls read it and it costs more than the rest of the call.
      get signal() {
        aborter ??= new AbortController();
        return aborter.signal;
      },
      sleep: sleep ?? ((duration) => this.#sleep(duration)),
    });
    if (typeof (answer as PromiseLike<T> | undefined)?.then !== "function") return answer;

    let abandon = (_reason: Error): void => {};
    const abandoned = new Promise<never>((_resolve, reject) => {
      abandon = (reason) => {
        reject(reason);
        aborter ??= new AbortController();
        aborter.abort(reason);
      };
    });
    const timer = this.#manager.clock.after(limit, () =>
      abandon(new TrimtabError(`the provider's ${method} did not answer in ${formatDuration(limit)}`)),
    );
    this.#abandons.add(abandon);
    try {
      return await Promise.race([answer, abandoned]);
    } finally {
      timer.cancel();
      this.#abandons.delete(abandon);
    }
  }

  abandonAll(): void {
    for (const abandon of this.#abandons) abandon(new TrimtabError("the manager is stopping"));
  }

  #sleep(duration: Duration): Promise<void> {
    const delay = typeof duration === "number" ? duration : (parseDuration(duration) ?? 0);
    return new Promise((resolve) => this.#manager.clock.after(delay, resolve));
  }
}
