import { keyOf, type Outcome, type Watched } from "../../index.ts";
import type { Scaler } from "./resource.ts";
import { Shares, type Ticket } from "./shares.ts";

/**
 * A namespace's autoscalers that need no metrics adapter have a share of their own, and so carry on while an adapter is
 * silent.
 */
function shareOf({ metadata, spec }: Scaler): string {
  const needsAdapter = spec?.metrics?.some(({ type }) => type !== "Resource" && type !== "ContainerResource");
  return `${metadata.namespace}${needsAdapter ? "/adapter" : ""}`;
}

/**
 * Keeps each namespace to its share of one controller's workers. A sync holds its worker while it waits for metrics,
 * so one namespace's silent metrics would otherwise hold them all.
 */
export class Workers {
  readonly #shares: Shares;
  readonly #enqueue: (key: string) => void;
  /** The tickets of the autoscalers that wait for a worker, by key. */
  readonly #tickets = new Map<string, Ticket>();

  constructor(scalers: Watched<Scaler>, count: () => number, enqueue: (key: string) => void) {
    this.#shares = new Shares(count);
    this.#enqueue = enqueue;
    scalers.onDelete((scaler) => {
      this.#tickets.get(keyOf(scaler))?.release();
      this.#tickets.delete(keyOf(scaler));
    });
  }

  /**
   * If the namespace has its share already, the worker is freed at once, and the key is queued again when the share has
   * room.
   */
  run(scaler: Scaler, sync: () => Promise<Outcome>): Promise<Outcome> | undefined {
    const key = keyOf(scaler);
    const ticket = this.#tickets.get(key) ?? this.#shares.ask(shareOf(scaler), 1, () => this.#enqueue(key));
    if (!ticket.isGranted) {
      this.#tickets.set(key, ticket);
      return undefined;
    }
    this.#tickets.delete(key);
    return sync().finally(ticket.release);
  }
}
