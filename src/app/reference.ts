import { InputError } from "../api/errors.ts";
import { keyOfSetting, type SettingInfo, settingsIn } from "../settings/declare.ts";
import { formatFlagValue } from "../settings/flags.ts";
import { nearest } from "../settings/suggest.ts";
import type { Shape } from "../settings/values.ts";
import { SHARED_FLAGS } from "./kcm/flags.ts";
import { fileSettings } from "./settings.ts";

/** All that is known of a setting, for `config explain` and the reference page. */
export interface Reference {
  key: string;
  flags: string[];
  help: string;
  allowed: string;
  default: string | undefined;
  live: boolean;
  /** Some live changes of the setting delete or evict more, and so wait. */
  mayWait: boolean;
  inKcm: boolean;
}

export function references(settings: SettingInfo[] = settingsIn(fileSettings)): Reference[] {
  return settings.flatMap((info) => {
    const { flag, alias, help, type, path, live = false, deletesMore } = info;
    const { items } = (type.meta()?.shape ?? {}) as Shape;
    const fields = (items ? settingsIn(items) : []).map((it) => ({
      ...it,
      live,
      ...(deletesMore && { deletesMore }),
      path: [...path, "N", ...it.path],
    }));
    const flags = [flag, alias].flatMap((it) => (it ? `--${it}` : []));
    const inKcm = SHARED_FLAGS.includes(flag ?? "");
    return [
      {
        key: keyOfSetting(info),
        flags,
        help,
        allowed: type.description ?? "",
        default: formatFlagValue(type, info.default),
        live,
        mayWait: deletesMore !== undefined,
        inKcm,
      },
      ...references(fields),
    ];
  });
}

/** Finds the settings that a key, a section's key or a flag names, or else those whose key ends in `wanted`. */
export function findReferences(wanted: string): Reference[] {
  const all = references();
  const word = wanted.toLowerCase().replace(/^-+|=.*/g, "");
  const exact = all.filter(
    ({ key, flags }) => `${key}.`.toLowerCase().startsWith(`${word}.`) || flags.includes(`--${word}`),
  );
  const found = exact.length > 0 ? exact : all.filter(({ key }) => key.toLowerCase().endsWith(`.${word}`));
  if (found.length === 0) {
    const guess = nearest(
      wanted,
      all.flatMap(({ key, flags }) => [key, ...flags]),
    );
    throw new InputError(
      `there is no setting ${wanted}. ${guess ? `Did you mean ${guess}?` : "trimtab config show lists them all"}`,
    );
  }
  return found;
}
