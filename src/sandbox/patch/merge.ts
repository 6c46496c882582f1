import { isRecord, setField } from "../../api/objects.ts";
import { type JsonObject, own } from "../json.ts";

/** RFC 7386. The target is not changed. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const merged: JsonObject = isRecord(target) ? { ...target } : {};
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete merged[name];
    else setField(merged, name, mergePatch(own(merged, name), value));
  }
  return merged;
}

/**
 * The order of a merged list. The patch's items keep the patch's order and the others keep theirs.
 * Between the two, an item that the patch left alone goes first only if it was first before.
 */
export function interleave<Id>(before: readonly Id[], patched: readonly Id[]): Id[] {
  const positions = new Map(before.map((id, at) => [id, at]));
  const named = new Set(patched);
  const untouched = before.filter((id) => !named.has(id));
  const order: Id[] = [];
  let next = 0;
  for (const id of patched) {
    const position = positions.get(id) ?? -1;
    while (next < untouched.length && (positions.get(untouched[next] as Id) as number) < position) {
      order.push(untouched[next++] as Id);
    }
    order.push(id);
  }
  return [...order, ...untouched.slice(next)];
}
