import type { Drain, DrainHook } from "trimtab/controllers";

/** The application that the rollout drains. What it knows outlasts every manager. */
export class Database implements DrainHook {
  /** By pod's UID: when its data will have left. */
  #emptyAt = new Map<string, number>();
  readonly #takes: number;

  constructor(takes: number) {
    this.#takes = takes;
  }

  get openDrains(): number {
    return this.#emptyAt.size;
  }

  /** Gives a function that puts it back as it is now. */
  backUp(): () => void {
    const saved = new Map(this.#emptyAt);
    return () => {
      this.#emptyAt = saved;
    };
  }

  isDrained(uid: string, now: number): boolean {
    return (this.#emptyAt.get(uid) ?? Infinity) <= now;
  }

  start({ uid, clock }: Drain): void {
    if (!this.#emptyAt.has(uid)) this.#emptyAt.set(uid, clock.now() + this.#takes);
  }

  check({ uid, clock }: Drain): boolean {
    return this.isDrained(uid, clock.now());
  }

  undo({ uid }: Drain): void {
    this.#emptyAt.delete(uid);
  }

  cleanUp({ uid }: Drain): void {
    this.#emptyAt.delete(uid);
  }
}
