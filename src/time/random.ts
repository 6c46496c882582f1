import { createHash, randomBytes } from "node:crypto";
import type { Random } from "./clock.ts";

/** Numbers from an endless run of bytes, drawn a block at a time. */
function drawingFrom(nextBlock: () => Buffer): Random {
  let block: Buffer = Buffer.alloc(0);
  let at = 0;
  return () => {
    if (at === block.length) [block, at] = [nextBlock(), 0];
    at += 4;
    return block.readUInt32BE(at - 4) / 2 ** 32;
  };
}

const BLOCK = 4096;

export const systemRandom: Random = drawingFrom(() => randomBytes(BLOCK));

/** The same seed gives the same numbers, on any machine. */
export function seededRandom(seed: number): Random {
  let blocks = 0;
  return drawingFrom(() => createHash("shake256", { outputLength: BLOCK }).update(`${seed}:${blocks++}`).digest());
}

export function randomUuid(random: Random): string {
  const bytes = Buffer.allocUnsafe(16);
  for (let at = 0; at < 16; at += 4) bytes.writeUInt32BE(Math.floor(random() * 2 ** 32), at);
  return bytes.toString("hex").replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-");
}
