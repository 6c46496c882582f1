import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../api/objects.ts";
import { keyOfSetting, type SettingInfo } from "./declare.ts";
import type { LoadedSettings } from "./load.ts";

export interface Changes<T> {
  /** The values to run with: the new ones of live settings, and the others as they were. */
  values: T;
  /** Keys. */
  applied: string[];
  needRestart: string[];
}

/** What comes of reading the settings again, for a program that runs with `current`. */
export function changesFrom<T>(current: T, next: LoadedSettings<T>): Changes<T> {
  const differing = next.entries.filter(({ info, value }) => !isDeepStrictEqual(valueAt(current, info.path), value));
  const fixed = differing.filter(({ info }) => !info.live);
  // A new limit may be safe only with the dry run, or the other key of its section, that came with it.
  const isHeld = ({ path }: SettingInfo): boolean =>
    fixed.some(({ info }) => info.governsAll || info.path[0] === path[0]);
  const live = differing.filter(({ info }) => !isHeld(info));
  const keysOf = (entries: { info: SettingInfo }[]): string[] => entries.map(({ info }) => keyOfSetting(info));
  return {
    values: live.reduce((values, { info, value }) => withValueAt(values, info.path, value) as T, current),
    applied: keysOf(live),
    needRestart: keysOf(differing.filter(({ info }) => isHeld(info))),
  };
}

function withValueAt(root: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  return step === undefined ? value : { ...(root as object), [step]: withValueAt(valueAt(root, [step]), rest, value) };
}
