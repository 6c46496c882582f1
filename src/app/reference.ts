import { keyOfSetting, type SettingInfo, settingsIn } from "../settings/declare.ts";
import { formatDefault } from "../settings/flags.ts";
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
  /** Some live changes of it delete or evict more, and so wait. */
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
        default: formatDefault(info),
        live,
        mayWait: deletesMore !== undefined,
        inKcm,
      },
      ...references(fields),
    ];
  });
}
