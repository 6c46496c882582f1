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
  const [live, fixed] = [true, false].map((isLive) => differing.filter(({ info }) => !!info.live === isLive));
  const keysOf = (entries: { info: SettingInfo }[] = []): string[] => entries.map(({ info }) => keyOfSetting(info));
  return {
    values: (live ?? []).reduce((values, { info, value }) => withValueAt(values, info.path, value) as T, current),
    applied: keysOf(live),
    needRestart: keysOf(fixed),
  };
}

function withValueAt(root: unknown, [step, ...rest]: readonly string[], value: unknown): unknown {
  return step === undefined ? value : { ...(root as object), [step]: withValueAt(valueAt(root, [step]), rest, value) };
}
