import { isRecord, setField } from "../../api/objects.ts";
import { type JsonObject, own } from "../json.ts";
import { badRequest, Refusal } from "../refusal.ts";
import { fieldSchema, type Schema } from "../schema/schema.ts";
import { interleave } from "./merge.ts";

const ORDER = "$setElementOrder/";
const DELETE_FROM = "$deleteFromPrimitiveList/";

/** A merge patch in which lists merge by their key, and directives can say otherwise. The target is not changed. */
export function strategicPatch(target: unknown, patch: JsonObject, schema: Schema | undefined): JsonObject {
  const { $patch: directive, $retainKeys: retained, ...changes } = patch;
  if (directive === "replace") return changes;
  if (directive === "delete") return {};
  if (directive !== undefined) throw broken(`$patch is ${JSON.stringify(directive)}, and must be replace or delete`);
  const merged: JsonObject = isRecord(target) ? { ...target } : {};
  if (retained !== undefined) {
    if (!Array.isArray(retained)) throw badRequest("$retainKeys must be a list");
    for (const name of Object.keys(merged)) if (!retained.includes(name)) delete merged[name];
  }
  const names = new Set(Object.keys(changes).map((key) => key.replace(ORDER, "").replace(DELETE_FROM, "")));
  for (const name of names) {
    const [value, old, field] = [own(changes, name), own(merged, name), fieldSchema(schema, name)];
    if (value === null) {
      delete merged[name];
    } else if (field?.["x-kubernetes-patch-strategy"]?.includes("merge") && Array.isArray(value ?? [])) {
      const [order, removals] = [ORDER, DELETE_FROM].map((prefix) => changes[prefix + name] as unknown[] | undefined);
      if (!Array.isArray(order ?? []) || !Array.isArray(removals ?? [])) {
        throw badRequest(`a directive for ${name} must be a list`);
      }
      setField(merged, name, mergeList((old ?? []) as unknown[], (value ?? []) as unknown[], field, order, removals));
    } else if (isRecord(value)) {
      setField(
        merged,
        name,
        strategicPatch(field?.["x-kubernetes-patch-strategy"] === "replace" ? {} : old, value, field),
      );
    } else if (value !== undefined) {
      setField(merged, name, value);
    }
  }
  return merged;
}

function mergeList(
  list: unknown[],
  patch: unknown[],
  schema: Schema,
  order?: unknown[],
  removals: unknown[] = [],
): unknown[] {
  const key = schema["x-kubernetes-patch-merge-key"];
  const directiveOf = (item: unknown): unknown => (isRecord(item) ? item.$patch : undefined);
  const idOf = (item: unknown): unknown => {
    const id = key ? isRecord(item) && item[key] : item;
    if (id === undefined || id === false) throw broken(`an item of a list lacks its merge key, ${key}`);
    return id;
  };
  const changes = patch.filter((item) => directiveOf(item) === undefined);
  if (patch.some((item) => directiveOf(item) === "replace")) return changes;

  const deleted = new Set([...removals, ...patch.filter((item) => directiveOf(item) === "delete").map(idOf)]);
  // Items can share a key, as ports do that differ in protocol. The first takes the patch.
  const groups = new Map<unknown, unknown[]>();
  for (const item of list) {
    if (!deleted.has(idOf(item))) groups.set(idOf(item), [...(groups.get(idOf(item)) ?? []), item]);
  }
  const before = [...groups.keys()];
  for (const item of changes) {
    const [old, ...twins] = groups.get(idOf(item)) ?? [];
    groups.set(idOf(item), [isRecord(item) ? strategicPatch(old, item, schema.items) : item, ...twins]);
  }
  const patched = new Set([...(order ?? []), ...changes].map(idOf).filter((id) => groups.has(id)));
  return interleave(before, [...patched]).flatMap((id) => groups.get(id));
}

function broken(why: string): Refusal {
  return new Refusal(500, undefined, `cannot apply the strategic merge patch: ${why}`);
}
