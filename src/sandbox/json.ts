import type { Fields } from "../api/fields.ts";
import { type Identity, isRecord, type ObjectMeta, setField, valueAt } from "../api/objects.ts";

export type JsonObject = Record<string, unknown>;

/** An object inside the server. Once stored it never changes, so versions share their unchanged parts. */
export interface ApiObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & Identity;
  spec?: unknown;
  status?: unknown;
}

/** Equality as JSON: an undefined field is absent. Shared parts are not walked. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => same(item, b[at]));
  if (!isRecord(a) || !isRecord(b)) return false;
  for (const name in a) if (!same(a[name], own(b, name))) return false;
  for (const name in b) if (own(a, name) === undefined && b[name] !== undefined) return false;
  return true;
}

/** A field of the object itself. Keys such as `constructor` are ordinary in a map of users' data. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}

/** The value at a path such as `.spec.replicas`. */
export const fieldAt = (value: unknown, path: string): unknown => valueAt(value, path.split(".").filter(Boolean));

/** A deep copy of the selected fields, as they would be after a trip through JSON and a client's own selection. */
export function copyOf(value: unknown, fields: true | Fields): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => copyOf(item, fields));
  const copy: JsonObject = {};
  for (const name in fields === true ? value : fields) {
    const inner = (value as JsonObject)[name];
    if (inner === undefined || (inner === null && fields !== true)) continue;
    setField(
      copy,
      name,
      typeof inner === "object" ? copyOf(inner, fields === true || (fields[name] as true | Fields)) : inner,
    );
  }
  return copy;
}
