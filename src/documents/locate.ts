import { isMap, isNode, isScalar, isSeq } from "yaml";
import type { Path } from "./source.ts";

/** The offset of the key at that path, or of the nearest one above it. A key in another letter case will do. */
export function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (step === undefined) return undefined;
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
  }
  const name = String(step);
  const pairs = isMap(node) ? node.items : [];
  const pair =
    pairs.findLast(({ key }) => isScalar(key) && key.source === name) ??
    pairs.find(({ key }) => isScalar(key) && key.source?.toLowerCase() === name.toLowerCase());
  return isNode(pair?.key) ? (offsetOf(pair.value, rest) ?? pair.key.range?.[0]) : undefined;
}
