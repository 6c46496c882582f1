/** A place in line. Links make leaving the middle of a level take constant time. */
export interface Place<T> {
  readonly item: T;
  readonly priority: number;
  readonly ticket: number;
  ahead: Place<T> | undefined;
  behind: Place<T> | undefined;
}

interface Level<T> {
  front: Place<T>;
  back: Place<T>;
  size: number;
}

/** One turn in this many goes to whoever has waited longest, so no priority can starve. */
export const FAIR_TURN = 10;

/** Highest priority first, then first come. Meant for a handful of distinct priorities. */
export class ReadyLine<T> {
  readonly #levels = new Map<number, Level<T>>();
  #tickets = 0;
  #passedOver = 0;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  sizeByPriority(): Map<number, number> {
    return new Map([...this.#levels].map(([priority, { size }]) => [priority, size]));
  }

  join(item: T, priority: number): Place<T> {
    const level = this.#levels.get(priority);
    const place = { item, priority, ticket: this.#tickets++, ahead: level?.back, behind: undefined };
    if (level) {
      level.back.behind = place;
      level.back = place;
      level.size++;
    } else {
      this.#levels.set(priority, { front: place, back: place, size: 1 });
    }
    this.#size++;
    return place;
  }

  leave({ priority, ahead, behind }: Place<T>): void {
    const level = this.#levels.get(priority) as Level<T>;
    this.#size--;
    if (--level.size === 0) this.#levels.delete(priority);
    if (ahead) ahead.behind = behind;
    else if (behind) level.front = behind;
    if (behind) behind.ahead = ahead;
    else if (ahead) level.back = ahead;
  }

  take(): T | undefined {
    let highest: Place<T> | undefined;
    let oldest: Place<T> | undefined;
    for (const { front } of this.#levels.values()) {
      if (!highest || front.priority > highest.priority) highest = front;
      if (!oldest || front.ticket < oldest.ticket) oldest = front;
    }
    const chosen = this.#passedOver >= FAIR_TURN - 1 ? oldest : highest;
    this.#passedOver = chosen === oldest ? 0 : this.#passedOver + 1;
    if (chosen) this.leave(chosen);
    return chosen?.item;
  }
}
