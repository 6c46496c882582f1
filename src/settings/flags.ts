import { isRecord } from "../api/objects.ts";
import { formatDuration } from "../time/duration.ts";
import { type SettingInfo, settingsIn } from "./declare.ts";
import { nearest } from "./suggest.ts";
import { boolean, type ValueType } from "./values.ts";

export interface ParsedFlags {
  given: Map<SettingInfo, string>;
  /** The flag that was typed for each. */
  spellings: Map<SettingInfo, string>;
  /** Every value that each was given, in order. */
  repeats: Map<SettingInfo, string[]>;
  faults: string[];
}

/**
 * Reads flags as kube-controller-manager does: `--flag=value`, `--flag value` and a bare `--switch`.
 * Underscores count as hyphens. A repeated list flag adds up, and of other repeats the last wins.
 */
export function parseFlags(settings: readonly SettingInfo[], args: readonly string[]): ParsedFlags {
  const byFlag = new Map<string, SettingInfo>();
  for (const info of oneForEachFlag(settings)) {
    if (info.flag) byFlag.set(`--${info.flag}`, info);
    if (info.alias) byFlag.set(`--${info.alias}`, info);
    if (info.short) byFlag.set(`-${info.short}`, info);
  }
  const { given, spellings, repeats, faults }: ParsedFlags = {
    given: new Map(),
    spellings: new Map(),
    repeats: new Map(),
    faults: [],
  };
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, typed, inline] = /^(--?[^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    if (typed === undefined) {
      faults.push(`${JSON.stringify(arg)}: unexpected argument. Write flags as --name=value`);
      continue;
    }
    const flag = typed.replaceAll("_", "-");
    const info = byFlag.get(flag);
    const isSwitch = info?.type === boolean;
    const next = rest[0] ?? "--";
    const takesNext = isSwitch ? boolean.safeParse(next).success : !/^-\D/.test(next);
    const value = inline ?? (takesNext ? rest.shift() : isSwitch ? "true" : undefined);
    if (!info) {
      const guess = nearest(
        typed,
        [...byFlag.keys()].filter((flag) => flag.startsWith("--")),
      );
      faults.push(`${typed}: unknown flag. ${guess ? `Did you mean ${guess}?` : "See --help"}`);
    } else if (value === undefined) {
      faults.push(`${typed}: needs a value: ${info.type.description}`);
    } else if (info.alias && (spellings.get(info) ?? flag) !== flag && differ(info, given.get(info), value)) {
      faults.push(`${flag}=${value} and ${spellings.get(info)}=${given.get(info)} are one setting: give one value`);
    } else {
      spellings.set(info, flag);
      repeats.set(info, [...(repeats.get(info) ?? []), value]);
      given.set(info, isList(info) && given.has(info) ? `${given.get(info)},${value}` : value);
    }
  }
  for (const info of settings) {
    const first = byFlag.get(`--${info.flag}`);
    if (!first || !given.has(first)) continue;
    given.set(info, given.get(first) as string);
    spellings.set(info, spellings.get(first) as string);
  }
  return { given, spellings, repeats, faults };
}

function oneForEachFlag(settings: readonly SettingInfo[]): SettingInfo[] {
  const seen = new Set<string | undefined>();
  return settings.filter(({ flag }) => flag && seen.size < seen.add(flag).size);
}

function differ({ type }: SettingInfo, a: string | undefined, b: string): boolean {
  return type.safeParse(a).data !== type.safeParse(b).data;
}

function isList({ type }: SettingInfo): boolean {
  return /^a (list|map)/.test(type.description ?? "");
}

export function formatDefault({ type, default: value }: SettingInfo): string | undefined {
  if (typeof value === "number" && type.description?.startsWith("a duration")) return formatDuration(value);
  if (isRecord(value))
    return (
      Object.entries(value)
        .map((pair) => pair.join("="))
        .join() || undefined
    );
  return value === undefined || String(value) === "" ? undefined : String(value);
}

export function describeFlags(declaration: ValueType<unknown>, ...more: SettingInfo[]): string {
  return oneForEachFlag([...more, ...settingsIn(declaration)])
    .map((info) => {
      const shown = formatDefault(info);
      const usage = `${info.short ? `-${info.short}, ` : ""}--${info.flag}${shown ? `=${shown}` : ""}${info.alias ? `, --${info.alias}` : ""}`;
      return `  ${usage}\n      ${info.help}`;
    })
    .join("\n");
}
