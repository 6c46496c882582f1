import type { Clock } from "../time/clock.ts";

/** These limits are for one instant of virtual time. No controller that converges comes near them. */
const MOST_WRITES_TO_ONE_OBJECT = 10_000;
const MOST_WRITES_IN_BULK = 200_000;

/** Records the requests of a test's controllers, so that an error can name a controller that never settles. */
export class Traffic {
  /** Requests and events that a fault is holding back, or that the server has yet to answer. */
  inFlight = 0;
  /** When anything but a heartbeat last happened. */
  activeAt = 0;
  /** Set once a controller is caught in a loop that takes no time. Its writes are then left unanswered. */
  isRunaway = false;
  readonly #clock: Clock;
  readonly #writes = new Map<string, { total: number; at: number; atOnce: number; body: string | undefined }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  noteActivity(plural: string): void {
    if (plural !== "leases") this.activeAt = this.#clock.elapsed();
  }

  /**
   * `what` names the controller and the object. `isBulk` raises the limit for creates, and for stand-ins, which write
   * once for each pod of a rollout. Returns false for the write that passes the limit, and for its repeats.
   */
  noteWrite(what: string, isBulk: boolean, body: string | undefined): boolean {
    const now = this.#clock.elapsed();
    const record = this.#writes.get(what) ?? { total: 0, at: now, atOnce: 0, body };
    this.#writes.set(what, record);
    record.atOnce = record.at === now ? record.atOnce + 1 : 1;
    record.at = now;
    record.total++;
    record.body = record.total > 2 ? body : undefined;
    const isLooping = record.atOnce > (isBulk ? MOST_WRITES_IN_BULK : MOST_WRITES_TO_ONE_OBJECT);
    this.isRunaway ||= isLooping;
    return !isLooping;
  }

  /** The most repeated writes since the last `forget`. */
  repeatedWrites(): string[] {
    return [...this.#writes]
      .filter(([what, { total }]) => total > 5 && !what.includes(" leases"))
      .sort(([, a], [, b]) => b.total - a.total)
      .slice(0, 5)
      .map(
        ([what, { total, body }]) =>
          `${what} ${total} times${body && !what.includes(" secrets") ? `, last with ${body.slice(0, 300)}` : ""}`,
      );
  }

  forget(): void {
    if (!this.isRunaway) this.#writes.clear();
  }
}
