import { type Link, LinkedList } from "./linked-list.ts";

/** An item's place in line. */
export type Place<T> = Link<Waiting<T>>;

interface Waiting<T> {
  readonly item: T;
  readonly ticket: number;
  readonly lane: Lane<T>;
}

/** The items of one group at one priority, in the order that they came. */
interface Lane<T> {
  readonly group: string;
  readonly priority: number;
  readonly items: LinkedList<Waiting<T>>;
}

/** The lanes of one priority. The one that was served last is at the back of `turns`. */
interface Level<T> {
  readonly turns: LinkedList<Lane<T>>;
  readonly byGroup: Map<string, Link<Lane<T>>>;
  size: number;
}

/** One turn in this many goes to whoever has waited longest, so no priority can starve. */
export const FAIR_TURN = 10;

/**
 * The next item comes from the group with the fewest items running, so that slow work cannot keep every worker.
 * Among those the highest priority goes first, and then groups take turns.
 * It is meant for a handful of distinct priorities, and any number of groups.
 */
export class ReadyLine<T> {
  readonly #levels = new Map<number, Level<T>>();
  /** The items of each group that have been taken and have not finished. */
  readonly #running = new Map<string, number>();
  #tickets = 0;
  #passedOver = 0;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  sizeByPriority(): Map<number, number> {
    return new Map([...this.#levels].map(([priority, { size }]) => [priority, size]));
  }

  join(item: T, priority: number, group: string): Place<T> {
    const level: Level<T> = this.#levels.get(priority) ?? { turns: new LinkedList(), byGroup: new Map(), size: 0 };
    const turn = level.byGroup.get(group) ?? level.turns.push({ group, priority, items: new LinkedList() });
    this.#levels.set(priority, level);
    level.byGroup.set(group, turn);
    level.size++;
    this.#size++;
    return turn.value.items.push({ item, ticket: this.#tickets++, lane: turn.value });
  }

  leave(place: Place<T>): void {
    const { lane } = place.value;
    const level = this.#levels.get(lane.priority) as Level<T>;
    this.#size--;
    if (--level.size === 0) this.#levels.delete(lane.priority);
    lane.items.remove(place);
    if (lane.items.size > 0) return;
    level.turns.remove(level.byGroup.get(lane.group) as Link<Lane<T>>);
    level.byGroup.delete(lane.group);
  }

  /** The item counts as running until `finish` is called for its group. */
  take(): T | undefined {
    const place = this.#choose();
    if (!place) return undefined;
    const { item, lane } = place.value;
    const { turns, byGroup } = this.#levels.get(lane.priority) as Level<T>;
    turns.remove(byGroup.get(lane.group) as Link<Lane<T>>);
    byGroup.set(lane.group, turns.push(lane));
    this.leave(place);
    this.#running.set(lane.group, this.#runningIn(lane) + 1);
    return item;
  }

  finish(group: string): void {
    const left = (this.#running.get(group) ?? 0) - 1;
    if (left > 0) this.#running.set(group, left);
    else this.#running.delete(group);
  }

  #choose(): Place<T> | undefined {
    const lanes = Array.from(this.#levels.values(), (level) => this.#leastBusyOf(level));
    const fewest = Math.min(...lanes.map((lane) => this.#runningIn(lane)));
    let highest: Place<T> | undefined;
    let oldest: Place<T> | undefined;
    for (const lane of lanes) {
      if (this.#runningIn(lane) > fewest) continue;
      const front = lane.items.front as Place<T>;
      if (!oldest || front.value.ticket < oldest.value.ticket) oldest = front;
      if (!highest || lane.priority > highest.value.lane.priority) highest = front;
    }
    const chosen = this.#passedOver >= FAIR_TURN - 1 ? oldest : highest;
    this.#passedOver = chosen === oldest ? 0 : this.#passedOver + 1;
    return chosen;
  }

  /** The search ends at the first group with nothing running, so it passes no more groups than there are workers. */
  #leastBusyOf({ turns }: Level<T>): Lane<T> {
    let best = turns.front?.value as Lane<T>;
    for (let turn = turns.front?.behind; turn && this.#runningIn(best) > 0; turn = turn.behind) {
      if (this.#runningIn(turn.value) < this.#runningIn(best)) best = turn.value;
    }
    return best;
  }

  #runningIn({ group }: Lane<T>): number {
    return this.#running.get(group) ?? 0;
  }
}
