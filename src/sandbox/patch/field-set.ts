import { isRecord } from "../../api/objects.ts";
import { formatJson, parseJson } from "../../documents/json.ts";
import { same } from "../json.ts";
import { fieldSchema, type Schema } from "../schema/schema.ts";

/**
 * A set of paths into an object, in the form that managedFields has. A step is `f:name`, `k:{"key":...}` or `v:value`.
 * An empty node is a member. A node with children is one only if it has a child ".". No paths at all is undefined.
 */
export interface FieldSet {
  [step: string]: FieldSet;
}

export const MEMBER: FieldSet = Object.freeze({});

export function isMember(set: FieldSet | undefined): boolean {
  if (!set || set["."]) return set !== undefined;
  for (const _ in set) return false;
  return true;
}

function node(includesItself: boolean, children: FieldSet | undefined): FieldSet | undefined {
  return children ? (includesItself ? { ".": MEMBER, ...children } : children) : includesItself ? MEMBER : undefined;
}

function combine(
  a: FieldSet | undefined,
  b: FieldSet | undefined,
  keeps: (inA: boolean, inB: boolean) => boolean,
): FieldSet | undefined {
  if (!a || !b) return keeps(!!a, !!b) ? (a ?? b) : undefined;
  let children: FieldSet | undefined;
  for (const step in { ...a, ...b }) {
    const child = step === "." ? undefined : combine(a[step], b[step], keeps);
    if (!child) continue;
    children ??= {};
    children[step] = child;
  }
  return node(keeps(isMember(a), isMember(b)), children);
}

type Operation = (a: FieldSet | undefined, b: FieldSet | undefined) => FieldSet | undefined;
export const union: Operation = (a, b) => combine(a, b, (inA, inB) => inA || inB);
export const without: Operation = (a, b) => combine(a, b, (inA, inB) => inA && !inB);
export const intersection: Operation = (a, b) => combine(a, b, (inA, inB) => inA && inB);

/** Each member as text, such as `.spec.containers[name="web"].image`. */
export function pathsOf(set: FieldSet | undefined, prefix = ""): string[] {
  const children = Object.entries(set ?? {}).flatMap(([step, child]) => {
    const text = step.slice(2);
    if (step === ".") return [];
    if (step.startsWith("f:")) return pathsOf(child, `${prefix}.${text}`);
    if (step.startsWith("v:")) return pathsOf(child, `${prefix}[=${text}]`);
    const keys = Object.entries(parseJson(text) as object).map(([key, value]) => `${key}=${formatJson(value)}`);
    return pathsOf(child, `${prefix}[${keys}]`);
  });
  return isMember(set) ? [prefix, ...children] : children;
}

/** A value's parts that can be owned separately, by step. Undefined if it is owned as a whole. */
export function partsOf(value: unknown, schema: Schema | undefined): Map<string, unknown> | undefined {
  if (isRecord(value)) {
    if (schema?.["x-kubernetes-map-type"] === "atomic") return undefined;
    const parts = new Map<string, unknown>();
    for (const name in value) if (value[name] !== undefined) parts.set(`f:${name}`, value[name]);
    return parts;
  }
  const { "x-kubernetes-list-type": listType, "x-kubernetes-list-map-keys": keys = [], items } = schema ?? {};
  if (!Array.isArray(value) || (listType !== "set" && listType !== "map")) return undefined;
  const stepOf = (item: unknown): string => {
    if (listType === "set" || !isRecord(item)) return `v:${formatJson(item)}`;
    const id = keys.toSorted().map((key) => [key, item[key] ?? fieldSchema(items, key)?.default]);
    return `k:${formatJson(Object.fromEntries(id))}`;
  };
  return new Map(value.map((item) => [stepOf(item), item]));
}

export function schemaOfPart(schema: Schema | undefined, step: string): Schema | undefined {
  return step.startsWith("f:") ? fieldSchema(schema, step.slice(2)) : schema?.items;
}

/** Whether the step names a field of a struct, as opposed to a map's key or a list's item. */
export function isDeclared(schema: Schema | undefined, step: string): boolean {
  return step.startsWith("f:") && !!schema?.properties && Object.hasOwn(schema.properties, step.slice(2));
}

/** The fields that an applied configuration claims. A struct that has fields is not itself claimed. */
export function claimedBy(value: unknown, schema: Schema | undefined, includesItself = false): FieldSet | undefined {
  const parts = partsOf(value, schema);
  if (!parts || (parts.size === 0 && !Array.isArray(value))) return MEMBER;
  let children: FieldSet | undefined;
  for (const [step, part] of parts) {
    const child = claimedBy(part, schemaOfPart(schema, step), !isDeclared(schema, step));
    if (!child) continue;
    children ??= {};
    children[step] = child;
  }
  return node(includesItself, children);
}

/** The paths that `after` adds or changes, and those that it removes. */
export function differences(
  before: unknown,
  after: unknown,
  schema: Schema | undefined,
): { changed?: FieldSet | undefined; removed?: FieldSet | undefined } {
  if (before === after) return {};
  const [oldParts, newParts] = [partsOf(before, schema), partsOf(after, schema)];
  if (!oldParts && !newParts) {
    return after === undefined ? { removed: MEMBER } : same(before, after) ? {} : { changed: MEMBER };
  }
  let changed: FieldSet | undefined;
  let removed: FieldSet | undefined;
  for (const step of oldParts && newParts
    ? new Set([...newParts.keys(), ...oldParts.keys()])
    : (newParts ?? oldParts ?? new Map()).keys()) {
    const part = differences(oldParts?.get(step), newParts?.get(step), schemaOfPart(schema, step));
    if (part.changed) {
      changed ??= {};
      changed[step] = part.changed;
    }
    if (part.removed) {
      removed ??= {};
      removed[step] = part.removed;
    }
  }
  const isNew = after !== undefined && (before === undefined || (before !== null && !oldParts) || !newParts);
  return { changed: node(isNew, changed), removed: node(after === undefined, removed) };
}
