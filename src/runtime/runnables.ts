import type { Client } from "../client/client.ts";
import { Scope, type Signal } from "../time/scope.ts";

/** Something other than a controller that runs while the manager leads, such as a server. */
export interface Runnable {
  name: string;
  /** Called on taking the lead, before any controller starts. If it throws, the manager fails. */
  start(context: { client: Client }): Promise<void> | void;
  /** Called after the controllers have stopped, if `start` was called, even if that threw. */
  stop?(): Promise<void> | void;
  /** Why the manager is not ready. */
  problems?(): string[];
}

/** Starts a manager's runnables in turn, and stops them in reverse. */
export class Runnables {
  readonly #waiting: Runnable[] = [];
  readonly #begun: Runnable[] = [];
  #busy: { name: string; scope: Scope } | undefined;
  #starting: Promise<void> | undefined;
  #isStopping = false;

  add(runnable: Runnable): void {
    this.#waiting.push(runnable);
  }

  start(client: Client, signal: Signal): Promise<void> {
    this.#starting ??= this.#startInTurn(client, signal);
    return this.#starting;
  }

  /** Never rejects: one that fails to stop must not keep the others running. */
  async stop(onError: (name: string, error: unknown) => void): Promise<void> {
    this.#isStopping = true;
    await this.#starting?.catch(() => {});
    for (const runnable of this.#begun.splice(0).reverse()) {
      await this.#whileBusy(runnable, new Scope(), () => runnable.stop?.()).catch((it) => onError(runnable.name, it));
    }
  }

  problems(): string[] {
    const reported = this.#begun.flatMap((it) => it.problems?.().map((problem) => `${it.name}: ${problem}`) ?? []);
    return [...this.pending(), ...reported];
  }

  pending(): string[] {
    return this.#busy ? [`${this.#busy.name} is ${this.#isStopping ? "stopping" : "starting"}`] : [];
  }

  /** As for reconciles: work that is not waiting for the client is waiting for something outside. */
  awaitingOutside(): object[] {
    return this.#busy && !this.#busy.scope.hasListeners ? [this.#busy] : [];
  }

  async #startInTurn(client: Client, signal: Signal): Promise<void> {
    for (const runnable of this.#waiting) {
      if (this.#isStopping) return;
      const scope = new Scope(signal);
      this.#begun.push(runnable);
      await this.#whileBusy(runnable, scope, () => runnable.start({ client: client.with({ signal: scope }) }));
    }
  }

  async #whileBusy({ name }: Runnable, scope: Scope, work: () => Promise<void> | void): Promise<void> {
    this.#busy = { name, scope };
    try {
      await work();
    } finally {
      this.#busy = undefined;
    }
  }
}
