import * as z from "zod";
import { isRecord } from "../api/objects.ts";
import { MOST_FAULTS } from "./most-faults.ts";
import { nearest } from "./suggest.ts";
import type { ValueType } from "./values.ts";

/** Which new values of a setting let more be deleted: the lower ones, the higher ones, or those that a function picks. */
export type DeletesMore<T> = "whenLower" | "whenHigher" | ((next: T, current: T) => boolean);

export interface SettingOptions<T = unknown> {
  help: string;
  /** Without the dashes. A setting with no flag can be set only in the file. Settings can share one flag. */
  flag?: string | undefined;
  /** Another name for the flag. Giving both, with different values, is a fault. */
  alias?: string;
  /** A one-letter flag. */
  short?: string;
  /** It can change while the program runs: see `followSettings`. */
  live?: boolean;
  /**
   * The live changes that let more be deleted or evicted. `followSettings` logs such a change, and applies it only
   * once the file has stayed the same for 30 s, since half of a YAML file is often valid.
   *
   * @example
   * setting(values.duration(), { default: "7d", live: true, deletesMore: "whenLower", help: "How long a backup is kept." })
   */
  deletesMore?: DeletesMore<T>;
  /** It needs a restart, and every other setting depends on it: while it differs, no change is taken live. */
  governsAll?: boolean;
}

export interface SettingInfo extends SettingOptions {
  path: string[];
  type: ValueType<unknown>;
  /** As a user would write it. */
  default: unknown;
}

type Shape = Record<string, ValueType<unknown>>;
type ValuesOf<S extends Shape> = { [Key in keyof S]: z.output<S[Key]> };

/** The type of a declaration's parsed values. */
export type SettingsOf<Declaration extends ValueType<unknown>> = z.output<Declaration>;

const declared = new WeakMap<object, SettingInfo[]>();
/** For each map of parsed values, the map that holds it and its key there. */
const parents = new WeakMap<object, { parent: object; key: string }>();

/** Declares a setting once: its key, flag, validation and help all come from this. */
export function setting<T>(type: ValueType<T>, options: SettingOptions<T> & { default: unknown }): ValueType<T>;
export function setting<T>(type: ValueType<T>, options: SettingOptions<T | undefined>): ValueType<T | undefined>;
export function setting(type: ValueType<unknown>, options: SettingOptions & { default?: unknown }): ValueType<unknown> {
  const schema = options.default === undefined ? type.optional() : type.prefault(options.default);
  declared.set(schema, [{ default: undefined, ...options, type, path: [] }]);
  return schema;
}

/** A setting that has no default, and must be given. */
export function required<T>(type: ValueType<T>, help: string): ValueType<T> {
  const schema = z.unknown().pipe(type);
  declared.set(schema, [{ default: undefined, help, type, path: [] }]);
  return schema;
}

/** A fault that involves several settings of a section. It is reported at `key`, which for an inner section is a path. */
export interface Conflict {
  key: string | string[];
  message: string;
}

/** A map of settings. Keys match in any letter case, and an unknown key is a fault. */
export function section<S extends Shape>(
  shape: S,
  check: (values: ValuesOf<S>) => Conflict[] = () => [],
): ValueType<ValuesOf<S>> {
  const keys = Object.keys(shape);
  const byLowerCase = new Map(keys.map((key) => [key.toLowerCase(), key]));
  const schema = z.unknown().transform((input, context) => {
    const fault = (key: Conflict["key"], message: string, params?: object): void =>
      context.addIssue({ code: "custom", path: [key].flat(), message, params: { complete: true, ...params } });
    if (!isRecord(input)) {
      context.addIssue({ code: "custom", message: `a map with the keys ${keys.join(", ")}`, input });
      return z.NEVER;
    }
    const given = new Map<string, unknown>();
    const unknown: string[] = [];
    for (const [typed, value] of Object.entries(input)) {
      const key = byLowerCase.get(typed.toLowerCase());
      if (key === undefined) unknown.push(typed);
      else if (given.has(key)) fault(typed, "it is given twice, in different letter case");
      else given.set(key, value);
    }
    for (const typed of unknown.slice(0, MOST_FAULTS)) fault(typed, unknownKey(typed, keys));
    if (unknown.length > MOST_FAULTS) fault([], `it has ${unknown.length - MOST_FAULTS} more unknown keys`);
    const values: Record<string, unknown> = {};
    const faulty = new Set<PropertyKey>();
    for (const [key, type] of Object.entries(shape)) {
      const result = type.safeParse(given.get(key), { reportInput: true });
      values[key] = result.data;
      if (isRecord(result.data)) parents.set(result.data, { parent: values, key });
      if (!result.success) faulty.add(key);
      for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue, path: [key, ...issue.path] });
    }
    for (const { key, message } of conflictsAmong(values as ValuesOf<S>, faulty, check)) {
      fault(key, message, { conflict: true });
    }
    return values as ValuesOf<S>;
  });
  // `podGC:` with nothing under it is null, and means the defaults.
  const lenient = z.preprocess((input) => input ?? {}, schema);
  declared.set(
    lenient,
    Object.entries(shape).flatMap(([key, type]) => settingsIn(type).map((it) => ({ ...it, path: [key, ...it.path] }))),
  );
  return lenient;
}

/** A check is void only if it reads a faulty value, so that an unrelated fault does not hide its findings. */
function conflictsAmong<T extends object>(
  values: T,
  faulty: Set<PropertyKey>,
  check: (values: T) => Conflict[],
): Conflict[] {
  const unreadable = Symbol();
  const guarded = new Proxy(values, {
    get(target, key) {
      if (faulty.has(key)) throw unreadable;
      return Reflect.get(target, key);
    },
  });
  try {
    return check(guarded);
  } catch (error) {
    if (error !== unreadable) throw error;
    return [];
  }
}

function unknownKey(typed: string, keys: string[]): string {
  const guess = nearest(typed.replace(/[-_]/g, ""), keys);
  return guess ? `unknown key. Did you mean ${guess}?` : `unknown key. The keys here are ${keys.join(", ")}`;
}

/** Such as `podGC.queue.workers`. */
export const keyOfSetting = ({ path }: SettingInfo): string => path.join(".");

/** The keys that lead to a section's parsed values, from the top of the settings that they were parsed with. */
export function pathOfSection(values: object): string[] {
  const place = parents.get(values);
  return place ? [...pathOfSection(place.parent), place.key] : [];
}

/** Every setting of a declaration, with its path. */
export function settingsIn(declaration: ValueType<unknown>): SettingInfo[] {
  return declared.get(declaration) ?? [];
}
