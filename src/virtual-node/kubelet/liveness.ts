import type { Clock, Timer } from "../../index.ts";

const PING_PERIOD = 10_000;
const MOST_MISSED = 3;

export interface Peer {
  ping(): void;
  /** Whether either side is waiting for the other to read. No answer can be expected then. */
  isBackedUp(): boolean;
  drop(): void;
}

/** Drops a peer that has sent nothing, not even an answer to a ping, for 30 s. */
export class Liveness {
  #missed = 0;
  #timer: Timer;

  constructor(clock: Clock, peer: Peer) {
    const check = (): void => {
      this.#missed = peer.isBackedUp() ? 0 : this.#missed + 1;
      this.#timer = clock.after(PING_PERIOD, check);
      if (this.#missed < MOST_MISSED) peer.ping();
      else peer.drop();
    };
    this.#timer = clock.after(PING_PERIOD, check);
  }

  heard(): void {
    this.#missed = 0;
  }

  stop(): void {
    this.#timer.cancel();
  }
}
