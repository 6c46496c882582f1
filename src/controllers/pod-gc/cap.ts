import sortedBtree from "sorted-btree";

/** Negative when `a` should be deleted before `b`. It must be 0 only for the same item. */
export type Order<T> = (a: T, b: T) => number;

type Sorted<T> = sortedBtree.default<T, true>;

/**
 * Knows which items of each group are over its limit, in O(log n) for each change.
 * Every item in `excess` goes before every item in `kept`, and `excess` is empty unless `kept` is full.
 */
export class Cap<T> {
  readonly limit: number;
  readonly #order: Order<T>;
  readonly #onMove: (item: T, isExcess: boolean) => void;
  readonly #groups = new Map<string, { kept: Sorted<T>; excess: Sorted<T> }>();

  /** `onMove` is called for each item that is added, and for each that moves between `kept` and `excess`. */
  constructor(limit: number, order: Order<T>, onMove: (item: T, isExcess: boolean) => void) {
    this.limit = limit;
    this.#order = order;
    this.#onMove = onMove;
  }

  size(group: string): number {
    const { kept, excess } = this.#groups.get(group) ?? {};
    return (kept?.size ?? 0) + (excess?.size ?? 0);
  }

  isExcess(group: string, item: T): boolean {
    return this.#groups.get(group)?.excess.get(item) ?? false;
  }

  add(group: string, item: T): void {
    const { kept, excess } = this.#groups.get(group) ?? this.#open(group);
    if (excess.get(item) || !kept.set(item, true, false)) return;
    const pushedOut = kept.size > this.limit ? kept.minKey() : undefined;
    if (pushedOut !== undefined) {
      kept.delete(pushedOut);
      excess.set(pushedOut, true);
      this.#onMove(pushedOut, true);
    }
    if (pushedOut !== item) this.#onMove(item, false);
  }

  remove(group: string, item: T): void {
    const sides = this.#groups.get(group);
    if (!sides) return;
    const { kept, excess } = sides;
    const nowKept = !excess.delete(item) && kept.delete(item) ? excess.maxKey() : undefined;
    if (nowKept !== undefined) {
      excess.delete(nowKept);
      kept.set(nowKept, true);
      this.#onMove(nowKept, false);
    }
    if (this.size(group) === 0) this.#groups.delete(group);
  }

  #open(group: string): { kept: Sorted<T>; excess: Sorted<T> } {
    const sorted = (): Sorted<T> => new sortedBtree.default<T, true>([], this.#order);
    const sides = { kept: sorted(), excess: sorted() };
    this.#groups.set(group, sides);
    return sides;
  }
}
