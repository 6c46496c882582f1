import { isDeepStrictEqual } from "node:util";
import { isRecord, valueAt } from "../../api/objects.ts";
import { formatJson, parseJson } from "../../documents/json.ts";

export type StatusFields = Record<string, unknown>;

/** A copy of the fields as the server would give them back, so that they compare with the status. Null removes a field. */
export function asSent(fields: object): StatusFields {
  const entries = Object.entries(fields).map(([name, value]) => [name, value ?? null]);
  return parseJson(formatJson(Object.fromEntries(entries))) as StatusFields;
}

/** The merge patch that makes each of these fields end as given, and leaves the others. Undefined if none differs. */
export function patchFor(current: unknown, wanted: StatusFields, names = Object.keys(wanted)): object | undefined {
  const changes = names.flatMap((name) => {
    const change = changeBetween(valueAt(current, [name]) ?? null, valueAt(wanted, [name]) ?? null);
    return change === undefined ? [] : [[name, change]];
  });
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** A merge patch merges maps, so each entry that is to go must be named. */
function changeBetween(current: unknown, wanted: unknown): unknown {
  if (!isRecord(current) || !isRecord(wanted)) return isDeepStrictEqual(current, wanted) ? undefined : wanted;
  return patchFor(current, wanted, Object.keys({ ...current, ...wanted }));
}
