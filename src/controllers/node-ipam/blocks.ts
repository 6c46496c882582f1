import { type Cidr, contains, formatCidr, lastAddress } from "./cidr.ts";

/** The equal blocks of one range. Only what is taken is stored, so the range can be of any size. */
export class Blocks {
  readonly range: Cidr;
  readonly mask: number;
  readonly capacity: bigint;
  readonly #hostBits: bigint;
  /** How many holders each block has. A block is free again only when all its holders have gone. */
  readonly #holders = new Map<bigint, number>();
  /** Holdings of more than one block, such as a service range. */
  readonly #spans = new Set<{ first: bigint; last: bigint }>();
  #cursor = 0n;

  constructor(range: Cidr, mask: number) {
    this.range = range;
    this.mask = mask;
    this.capacity = 1n << BigInt(mask - range.prefix);
    this.#hostBits = BigInt(range.bits - mask);
  }

  /** Holds every block that the CIDR overlaps, even partly. Gives a function that releases them. */
  hold(cidr: Cidr): () => void {
    const overlap = contains(this.range, cidr) ? cidr : contains(cidr, this.range) ? this.range : undefined;
    if (!overlap) return () => {};
    const span = { first: this.#indexOf(overlap.base), last: this.#indexOf(lastAddress(overlap)) };
    if (span.first < span.last) {
      this.#spans.add(span);
      return () => void this.#spans.delete(span);
    }
    const count = (change: number): void => {
      const holders = (this.#holders.get(span.first) ?? 0) + change;
      if (holders > 0) this.#holders.set(span.first, holders);
      else this.#holders.delete(span.first);
    };
    count(1);
    return () => count(-1);
  }

  /** The first free block at or after the cursor, wrapping round. This does not hold the block. */
  nextFree(): Cidr | undefined {
    for (let passed = 0n; passed < this.capacity; passed++) {
      const index = (this.#cursor + passed) % this.capacity;
      const span = this.#spanAt(index);
      if (span) passed += span.last - index;
      else if (!this.#holders.has(index)) {
        return { bits: this.range.bits, prefix: this.mask, base: this.range.base + (index << this.#hostBits) };
      }
    }
    return undefined;
  }

  /** Whether the block has more than one holder. */
  isShared(block: Cidr): boolean {
    const index = this.#indexOf(block.base);
    return (this.#holders.get(index) ?? 0) > 1 || this.#spanAt(index) !== undefined;
  }

  /**
   * The cursor only moves on, so a block that was just freed is the last to be used again, and stale routes to it have
   * time to go.
   */
  moveCursorPast(block: Cidr): void {
    this.#cursor = (this.#indexOf(block.base) + 1n) % this.capacity;
  }

  toString(): string {
    return `${formatCidr(this.range)}, which has ${this.capacity} blocks of /${this.mask}`;
  }

  #indexOf(address: bigint): bigint {
    return (address - this.range.base) >> this.#hostBits;
  }

  #spanAt(index: bigint): { last: bigint } | undefined {
    for (const span of this.#spans) if (span.first <= index && index <= span.last) return span;
    return undefined;
  }
}
