/** The types of the objects that the cache gives. */

/** No list has this property, so the compiler shows its name to whoever calls a method that changes a frozen list. */
export type NotFrozen = { "this list is frozen: change a copy, such as [...list]": never };

/**
 * A list that cannot be changed. Unlike `readonly Item[]`, it is accepted where `Item[]` is expected,
 * so that a part of a cached object can go into a draft or a patch.
 */
export interface FrozenList<Item> extends Array<Item> {
  readonly [index: number]: Item;
  readonly length: number;
  copyWithin(this: NotFrozen, target: number, start: number, end?: number): this;
  fill(this: NotFrozen, value: Item, start?: number, end?: number): this;
  pop(this: NotFrozen): Item | undefined;
  push(this: NotFrozen, ...items: Item[]): number;
  reverse(this: NotFrozen): Item[];
  shift(this: NotFrozen): Item | undefined;
  sort(this: NotFrozen, compare?: (a: Item, b: Item) => number): this;
  splice(this: NotFrozen, start: number, deleteCount?: number, ...items: Item[]): Item[];
  unshift(this: NotFrozen, ...items: Item[]): number;
}

/** A tuple is left as it is, because a `FrozenList` could not stand in for it. */
type DeepReadonly<T> = T extends (infer Item)[]
  ? Item[] extends T
    ? FrozenList<DeepReadonly<Item>>
    : T
  : T extends object
    ? { readonly [Name in keyof T]: DeepReadonly<T[Name]> }
    : T;

/**
 * An object from the cache, which all its readers share. A change to it does not compile, and throws at run time.
 * It is accepted wherever a `T` is, even in generic code, so the compiler cannot stop a function that takes a `T`.
 *
 * @example
 * const cached = manager.watch(Pod).get({ namespace: "shop", name: "web" });
 * // Without the annotation, the copy would have the frozen type too.
 * const copy: Pod | undefined = structuredClone(cached);
 * if (copy) copy.metadata.labels = { tier: "web" };
 */
export type Frozen<T> = DeepReadonly<T> extends infer Result extends T ? Result : T;
