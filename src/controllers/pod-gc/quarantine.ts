import type { Client, Clock } from "../../index.ts";
import { GCNode } from "./pods.ts";

/** Time for a node that is registering, or a cache that lags, to show up. */
export const QUARANTINE = 40_000;

/** Decides when a node that is missing from the cache is really gone. */
export class Quarantine {
  readonly #clock: Clock;
  readonly #endsAt = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Milliseconds still to wait for this node. The first call starts the wait, and later calls do not extend it. */
  remaining(nodeName: string): number {
    const now = this.#clock.elapsed();
    if (!this.#endsAt.has(nodeName)) this.#endsAt.set(nodeName, now + QUARANTINE);
    return Math.max(0, (this.#endsAt.get(nodeName) as number) - now);
  }

  /** Asks the server, and starts the wait over if the node exists. No answer is kept: a node can come back. */
  async confirmGone(nodeName: string, client: Client): Promise<boolean> {
    const node = await client.find(GCNode, { name: nodeName });
    if (node) this.release(nodeName);
    return !node;
  }

  release(nodeName: string): void {
    this.#endsAt.delete(nodeName);
  }
}
