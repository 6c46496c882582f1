import type { Blocks } from "./blocks.ts";
import { type Cidr, contains, formatCidr, parseStoredCidr } from "./cidr.ts";

/** Which node, by UID, holds which blocks. */
export class Allocator {
  readonly #ranges: readonly Blocks[];
  readonly #holdings = new Map<string, { cidrs: readonly string[]; blocks: Cidr[]; releases: (() => void)[] }>();

  constructor(ranges: readonly Blocks[], reserved: readonly Cidr[]) {
    this.#ranges = ranges;
    for (const range of ranges) for (const cidr of reserved) range.hold(cidr);
  }

  /**
   * Records the blocks that a node has, in place of any that were set aside for it. Gives whether that freed a block.
   */
  record(uid: string, cidrs: readonly string[], parsed?: Cidr[]): boolean {
    if (this.#holdings.get(uid)?.cidrs.join() === cidrs.join()) return false;
    const hadOthers = this.release(uid);
    const blocks = parsed ?? cidrs.flatMap((text) => parseStoredCidr(text) ?? []);
    const releases = blocks.flatMap((cidr) => this.#ranges.map((range) => range.hold(cidr)));
    this.#holdings.set(uid, { cidrs, blocks, releases });
    return hadOthers;
  }

  /** The node's blocks that lie in none of the ranges. */
  outOfRangeOf(uid: string): string[] {
    const outOfRange = this.#holdings
      .get(uid)
      ?.blocks.filter((block) => !this.#ranges.some(({ range }) => contains(range, block)));
    return outOfRange?.map(formatCidr) ?? [];
  }

  /** Whether another node has turned up with a block that was set aside for this node. */
  isContested(uid: string): boolean {
    const blocks = this.#holdings.get(uid)?.blocks ?? [];
    return blocks.some((block, at) => this.#ranges[at]?.isShared(block));
  }

  release(uid: string): boolean {
    for (const release of this.#holdings.get(uid)?.releases ?? []) release();
    return this.#holdings.delete(uid);
  }

  /**
   * Sets aside a block of every range. If a range is full, it sets aside nothing and gives that range.
   * A node gets the same blocks each time it asks, since a write that seemed to fail may have landed.
   */
  assign(uid: string): readonly string[] | Blocks {
    const held = this.#holdings.get(uid);
    if (held) return held.cidrs;
    const blocks: Cidr[] = [];
    for (const range of this.#ranges) {
      const block = range.nextFree();
      if (!block) return range;
      blocks.push(block);
    }
    for (const [at, block] of blocks.entries()) this.#ranges[at]?.moveCursorPast(block);
    const cidrs = blocks.map(formatCidr);
    this.record(uid, cidrs, blocks);
    return cidrs;
  }
}
