import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../api/objects.ts";
import { keyOfSetting, type SettingInfo } from "./declare.ts";
import type { Entry, LoadedSettings } from "./load.ts";

export interface Changes {
  /** The live changes that can take effect at once. */
  harmless: Entry[];
  /** The live changes that let more be deleted. */
  destructive: Entry[];
  needRestart: Entry[];
}

/** Sorts the differences between the settings that a program runs with and those that were just read. */
export function changesFrom<T>(current: T, next: LoadedSettings<T>): Changes {
  const differing = next.entries.filter(({ info, value }) => !isDeepStrictEqual(valueAt(current, info.path), value));
  const fixed = differing.filter(({ info }) => !info.live);
  // A new limit may be safe only with a change that came with it and needs a restart, such as a dry run or another
  // key of its section. So the limit waits for the restart too.
  const isHeld = ({ path }: SettingInfo): boolean =>
    fixed.some(({ info }) => info.governsAll || info.path[0] === path[0]);
  const live = differing.filter(({ info }) => !isHeld(info));
  const destructive = live.filter((entry) => deletesMore(entry, valueAt(current, entry.info.path)));
  return {
    harmless: live.filter((entry) => !destructive.includes(entry)),
    destructive,
    needRestart: differing.filter(({ info }) => isHeld(info)),
  };
}

function deletesMore({ info: { deletesMore: when }, value: next }: Entry, current: unknown): boolean {
  if (when === undefined) return false;
  if (typeof when === "function") return when(next, current);
  // Only the setting's author knows what it means to be unset, so a change to or from unset counts as the worse case.
  if (typeof next !== "number" || typeof current !== "number") return true;
  return when === "whenLower" ? next < current : next > current;
}

/** Copies `values` with the entries' new values. A section that has no change stays the same object. */
export function withChanges<T>(values: T, entries: Entry[]): T {
  return entries.reduce((changed, { info, value }) => withValueAt(changed, info.path, value) as T, values);
}

export const keysOf = (entries: Entry[]): string[] => entries.map(({ info }) => keyOfSetting(info));

function withValueAt(root: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  return step === undefined ? value : { ...(root as object), [step]: withValueAt(valueAt(root, [step]), rest, value) };
}
