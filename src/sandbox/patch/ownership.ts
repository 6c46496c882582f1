import { LRUCache } from "lru-cache";
import type { ObjectMeta } from "../../api/objects.ts";
import { type ApiObject, same } from "../json.ts";
import type { Schema } from "../schema/schema.ts";
import { differences, type FieldSet, MEMBER, union, without } from "./field-set.ts";

export type ManagedFields = Omit<NonNullable<ObjectMeta["managedFields"]>[number], "fieldsV1"> & {
  fieldsV1?: FieldSet;
};

/** Who is writing, and what part of the object the write can reach. */
export interface Writer {
  manager: string;
  apiVersion: string;
  subresource: string | undefined;
  time: string;
  /** Top-level fields that the server resets on this write, so that no one comes to own them by it. */
  unreachable: readonly string[];
}

const SYSTEM_METADATA = ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "selfLink"];
const NEVER_OWNED: FieldSet = {
  "f:apiVersion": MEMBER,
  "f:kind": MEMBER,
  "f:metadata": Object.fromEntries([".", ...SYSTEM_METADATA.map((name) => `f:${name}`)].map((step) => [step, MEMBER])),
};

/**
 * The pods of one workload have equal field sets, which are shared here. Otherwise those would be half of each pod's
 * size.
 */
const recent = new LRUCache<string, FieldSet>({ max: 1000 });

function shared(set: FieldSet): FieldSet {
  const parts = Object.entries(set).map(([step, part]) => {
    const text = JSON.stringify(part);
    if (!recent.has(text)) recent.set(text, part);
    return [step, recent.get(text)];
  });
  return Object.fromEntries(parts);
}

export function entriesOf(object: ApiObject | undefined): ManagedFields[] {
  return (object?.metadata.managedFields ?? []) as ManagedFields[];
}

export function isEntryOf(entry: ManagedFields, writer: Writer, operation: "Apply" | "Update"): boolean {
  const isSameVersion = operation === "Apply" || entry.apiVersion === writer.apiVersion;
  return (
    entry.manager === writer.manager &&
    entry.operation === operation &&
    entry.subresource === writer.subresource &&
    isSameVersion
  );
}

export function ownable(set: FieldSet | undefined, { unreachable }: Writer): FieldSet | undefined {
  const reachable = Object.entries(set ?? {}).filter(([step]) => step !== "." && !unreachable.includes(step.slice(2)));
  return reachable.length > 0 ? without(Object.fromEntries(reachable), NEVER_OWNED) : undefined;
}

export function changesBetween(
  before: ApiObject,
  after: ApiObject,
  schema: Schema,
  writer: Writer,
): [changed: FieldSet | undefined, removed: FieldSet | undefined] {
  const bare = (object: ApiObject): ApiObject => ({
    ...object,
    metadata: { ...object.metadata, managedFields: undefined },
  });
  const { changed, removed } = differences(bare(before), bare(after), schema);
  return [ownable(changed, writer), ownable(removed, writer)];
}

/** The `managedFields` after the writer has come to own `fieldsV1`, and every other manager has given up `lost`. */
export function reassign(
  entries: ManagedFields[],
  {
    operation,
    fieldsV1,
    time,
  }: { operation: "Apply" | "Update"; fieldsV1: FieldSet | undefined; time: string | undefined },
  lost: FieldSet | undefined,
  writer: Writer,
): ManagedFields[] | undefined {
  const { manager, apiVersion, subresource } = writer;
  const others = entries.filter((entry) => !isEntryOf(entry, writer, operation));
  const order = (entry: ManagedFields): string =>
    [entry.operation, entry.time, entry.manager, entry.apiVersion, entry.subresource].join("\0");
  const next = [
    ...others.map((entry) => ({ ...entry, fieldsV1: without(entry.fieldsV1, lost) })),
    {
      manager,
      operation,
      apiVersion,
      time,
      fieldsType: "FieldsV1",
      fieldsV1: fieldsV1 && shared(fieldsV1),
      subresource,
    },
  ]
    .filter((entry) => entry.fieldsV1)
    .sort((a, b) => (order(a) < order(b) ? -1 : 1));
  return next.length > 0 ? next : undefined;
}

/** Ownership after an ordinary write: the writer takes whatever it changed. */
export function afterUpdate(
  before: ApiObject,
  after: ApiObject,
  schema: Schema,
  writer: Writer,
): ManagedFields[] | undefined {
  const sent = writer.subresource ? [] : entriesOf(after);
  const isReset = same(sent, [{}]);
  const entries =
    sent.length > 0 && sent.every(({ operation, fieldsV1 }) => operation && fieldsV1) ? sent : entriesOf(before);
  // An object whose `managedFields` were cleared is not tracked again until the next apply.
  if (isReset || (entries.length === 0 && before.metadata.uid)) return undefined;
  const [changed, removed] = changesBetween(before, after, schema, writer);
  if (!changed && !removed) return entries.length > 0 ? entries : undefined;
  const mine = entries.find((entry) => isEntryOf(entry, writer, "Update"));
  const fieldsV1 = union(without(mine?.fieldsV1, removed), changed);
  return reassign(
    entries,
    { operation: "Update", fieldsV1, time: changed ? writer.time : mine?.time },
    union(changed, removed),
    writer,
  );
}
