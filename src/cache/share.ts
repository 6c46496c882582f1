type Tree = Record<string, unknown>;

/** Parts that lie deeper are left unshared. The server stores 10,000 levels, which would overflow the stack. */
const DEEPEST = 64;

/**
 * Gives `like` if it equals `value`. Otherwise gives `value`, with each part that equals the same part of `like`
 * swapped for that one, so that the two are kept in memory once. Both are JSON, and neither may change afterwards.
 */
export function share<T>(value: T, like: unknown, depth = 0): T {
  if (value === like) return like as T;
  if (depth > DEEPEST) return value;
  if (typeof value !== "object" || typeof like !== "object" || !value || !like || Object.isFrozen(value)) return value;
  if (Array.isArray(value) !== Array.isArray(like)) return value;
  const areEqual = Array.isArray(value)
    ? shareItems(value, like as unknown[], depth + 1)
    : shareFields(value as Tree, like as Tree, depth + 1);
  return areEqual ? (like as T) : value;
}

function shareItems(items: unknown[], like: unknown[], depth: number): boolean {
  let areEqual = items.length === like.length;
  for (let at = 0; at < items.length && at < like.length; at++) {
    items[at] = share(items[at], like[at], depth);
    areEqual &&= items[at] === like[at];
  }
  return areEqual;
}

function shareFields(fields: Tree, like: Tree, depth: number): boolean {
  let areEqual = true;
  let count = 0;
  for (const name in fields) {
    count++;
    if (!Object.hasOwn(like, name)) {
      areEqual = false;
      continue;
    }
    const other = like[name];
    const part = share(fields[name], other, depth);
    fields[name] = part;
    areEqual &&= part === other;
  }
  return areEqual && count === Object.keys(like).length;
}
