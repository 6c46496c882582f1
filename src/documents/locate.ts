import { isMap, isNode, isScalar, isSeq, type Pair, type YAMLMap } from "yaml";
import type { Path } from "./source.ts";

interface Keys {
  exact: Map<string, Pair>;
  anyCase: Map<string, Pair>;
}

/** A map can have a fault at every key, and searching it for each would take quadratic time. */
const indexes = new WeakMap<YAMLMap, Keys>();

/** The offset of the key at that path, or of the nearest one above it. A key in another letter case will do. */
export function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (step === undefined) return undefined;
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
  }
  const name = String(step);
  const keys = isMap(node) ? keysOf(node) : undefined;
  const pair = keys?.exact.get(name) ?? keys?.anyCase.get(name.toLowerCase());
  return isNode(pair?.key) ? (offsetOf(pair.value, rest) ?? pair.key.range?.[0]) : undefined;
}

/** Of keys with one spelling the last counts, and of those in different letter case the first. */
function keysOf(map: YAMLMap): Keys {
  const known = indexes.get(map);
  if (known) return known;
  const named = map.items.flatMap((pair) => (isScalar(pair.key) ? { name: pair.key.source ?? "", pair } : []));
  const keys = {
    exact: new Map(named.map(({ name, pair }) => [name, pair])),
    anyCase: new Map(named.toReversed().map(({ name, pair }) => [name.toLowerCase(), pair])),
  };
  indexes.set(map, keys);
  return keys;
}
