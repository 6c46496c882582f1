import { isRecord } from "../../api/objects.ts";
import { formatJson, parseJson } from "../../documents/json.ts";
import { type ApiObject, same } from "../json.ts";
import { Refusal } from "../refusal.ts";
import type { Schema } from "../schema/schema.ts";
import {
  claimedBy,
  differences,
  type FieldSet,
  intersection,
  isDeclared,
  isMember,
  partsOf,
  pathsOf,
  schemaOfPart,
  union,
  without,
} from "./field-set.ts";
import {
  afterUpdate,
  changesBetween,
  entriesOf,
  isEntryOf,
  type ManagedFields,
  ownable,
  reassign,
  type Writer,
} from "./ownership.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export interface Application {
  /** The stored object, or for a new one, an empty object of its kind. */
  live: ApiObject;
  empty: ApiObject;
  configuration: ApiObject;
  schema: Schema;
  writer: Writer;
  force: boolean;
}

/** Server-side apply: merges the configuration in, drops what the writer gave up, and refuses to overwrite others. */
export function apply({ live, empty, configuration, schema, writer, force }: Application): ApiObject {
  const untracked = { ...writer, manager: "before-first-apply", subresource: undefined };
  const entries = live.metadata.managedFields ? entriesOf(live) : (afterUpdate(empty, live, schema, untracked) ?? []);
  const mine = entries.find((entry) => isEntryOf(entry, writer, "Apply"));
  const others = entries.filter((entry) => entry !== mine);
  const claimed = claimedBy(configuration, schema);
  const stillOwned = others.reduce((set, { fieldsV1 }) => union(set, fieldsV1), claimed);
  const result = prune(merge(live, configuration, schema), schema, mine?.fieldsV1, stillOwned) as ApiObject;

  const [changed, removed] = changesBetween(live, result, schema, writer);
  const lastApplied = writer.manager === "kubectl" ? live.metadata.annotations?.[LAST_APPLIED] : undefined;
  if (!force) refuseConflicts(others, without(changed, stillAsApplied(lastApplied, live, schema)));
  const fieldsV1 = ownable(claimed, writer);
  const time = same(live, result) && same(fieldsV1, mine?.fieldsV1) ? mine?.time : writer.time;
  const managedFields = reassign(entries, { operation: "Apply", fieldsV1, time }, union(changed, removed), writer);
  const metadata = { ...result.metadata, managedFields };
  if (lastApplied) {
    metadata.annotations = { ...metadata.annotations, [LAST_APPLIED]: `${formatJson(configuration)}\n` };
  }
  return { ...result, metadata };
}

/** What `kubectl apply` set from the client's side, and no one has changed since, is still kubectl's to change. */
function stillAsApplied(lastApplied: string | undefined, live: ApiObject, schema: Schema): FieldSet | undefined {
  if (!lastApplied) return undefined;
  try {
    const applied = parseJson(lastApplied);
    return without(claimedBy(applied, schema), differences(applied, live, schema).changed);
  } catch {
    return undefined;
  }
}

function assemble(like: unknown, parts: Iterable<[string, unknown]>): unknown {
  const entries = [...parts];
  return Array.isArray(like)
    ? entries.map(([, item]) => item)
    : Object.fromEntries(entries.map(([step, it]) => [step.slice(2), it]));
}

function merge(live: unknown, applied: unknown, schema: Schema | undefined): unknown {
  const [old, wanted] = [partsOf(live, schema), partsOf(applied, schema)];
  if (Array.isArray(applied) && wanted && wanted.size < applied.length) {
    throw new Refusal(500, undefined, "cannot apply: a list has duplicate entries for one key");
  }
  if (applied === null && old && old.size > 0) return live;
  if (!wanted || (old && isRecord(live) !== isRecord(applied))) return applied;
  const steps = Array.isArray(applied)
    ? weave([...(old?.keys() ?? [])], [...wanted.keys()])
    : new Map([...(old ?? []), ...wanted]).keys();
  const mergedPart = (step: string): unknown =>
    wanted.has(step) ? merge(old?.get(step), wanted.get(step), schemaOfPart(schema, step)) : old?.get(step);
  return assemble(
    applied,
    Array.from(steps, (step) => [step, mergedPart(step)]),
  );
}

/** Applied items take the applied order. The others stay ahead of the next applied item that followed them. */
function weave(live: string[], applied: string[]): string[] {
  const isApplied = new Set(applied);
  const isLive = new Set(live);
  const shared = applied.filter((step) => isLive.has(step));
  const order: string[] = [];
  let [taken, sharedTaken] = [0, 0];
  for (const step of live) {
    if (!isApplied.has(step)) order.push(step);
    if (step !== shared[sharedTaken]) continue;
    sharedTaken++;
    while (order.at(-1) !== step) order.push(applied[taken++] as string);
  }
  return [...order, ...applied.slice(taken)];
}

/** Removes what was applied before and now has no owner. Owning a field inside a struct counts as owning the struct. */
function prune(
  value: unknown,
  schema: Schema | undefined,
  before: FieldSet | undefined,
  owned: FieldSet | undefined,
): unknown {
  const parts = before && partsOf(value, schema);
  if (!parts) return value;
  for (const step in before) {
    if (!parts.has(step)) continue;
    const holds = (set: FieldSet | undefined): boolean =>
      isDeclared(schema, step) ? !!set?.[step] : isMember(set?.[step]);
    if (holds(before) && !holds(owned)) parts.delete(step);
    else parts.set(step, prune(parts.get(step), schemaOfPart(schema, step), before[step], owned?.[step]));
  }
  return assemble(value, parts);
}

function refuseConflicts(others: ManagedFields[], changed: FieldSet | undefined): void {
  const causes = others.flatMap(({ manager, operation, apiVersion, subresource, fieldsV1 }) => {
    const how = `${subresource ? ` with subresource "${subresource}"` : ""}${operation === "Update" ? ` using ${apiVersion}` : ""}`;
    const message = `conflict with "${manager}"${how}`;
    return pathsOf(intersection(fieldsV1, changed)).map((field) => ({
      reason: "FieldManagerConflict",
      message,
      field,
    }));
  });
  if (causes.length === 0) return;
  const listed = causes.map(({ message, field }) => `${message}: ${field}`).join("\n");
  throw new Refusal(
    409,
    "Conflict",
    `Apply failed with ${causes.length} conflict${causes.length > 1 ? "s" : ""}: ${listed}`,
    { causes },
  );
}
