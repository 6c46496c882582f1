import { isRecord } from "../../api/objects.ts";
import { fileSettings, type RunSettings } from "../../app/settings.ts";
import { formatDefault } from "../../settings/flags.ts";
import { describeIssue, type Entry, type LoadedSettings, openSettings, SettingsError } from "../../settings/load.ts";
import { oneOf, type ValueType } from "../../settings/values.ts";
import { formatDuration } from "../../time/duration.ts";

/** Reads `[FILE] [FLAGS]`, where the flags are those of `trimtab run`. */
export function openGiven(args: string[], declaration = fileSettings): Promise<LoadedSettings<RunSettings>> {
  const { value: output, rest } = takeFlag(args, ["-o", "--output"], oneOf(["text", "json"]));
  const flags = rest.map((arg, at) => (at === 0 && !arg.startsWith("-") ? `--config=${arg}` : arg));
  return openSettings(declaration, output ? [...flags, `--output=${output}`] : flags);
}

/** Takes a command's own flag out from among flags of other kinds. */
export function takeFlag<T>(
  args: string[],
  names: string[],
  type: ValueType<T>,
): { value: T | undefined; rest: string[] } {
  const at = args.findIndex((it) => names.includes(it.split("=")[0] as string));
  if (at < 0) return { value: undefined, rest: args };
  const [name = "", inline] = (args[at] as string).split("=");
  const { data, error } = type.safeParse(inline ?? args[at + 1], { reportInput: true });
  if (error) throw new SettingsError(error.issues.map((issue) => describeIssue(name, issue)));
  return { value: data, rest: args.toSpliced(at, inline === undefined ? 2 : 1) };
}

export const isDuration = ({ info }: Pick<Entry, "info">): boolean => !!info.type.description?.startsWith("a duration");

/** As a file would have it. A value that is parsed into parts of our own stays as it was typed. */
export function plainValueOf(entry: Entry): unknown {
  const { value, given, info } = entry;
  if (typeof value === "number" && isDuration(entry)) return formatDuration(value);
  const parts = Array.isArray(value) || isRecord(value) ? Object.values(value) : [];
  return parts.some((it) => typeof it === "object") ? (given ?? info.default) : value;
}

/** As a flag would have it. */
export function textOf(entry: Entry): string {
  const value = plainValueOf(entry);
  const isNested = Array.isArray(value) && value.some(isRecord);
  return isNested ? JSON.stringify(value) : (formatDefault({ ...entry.info, default: value }) ?? "");
}

/** `-o` is a flag of `run` too, and there it may stand in the file, which must not change what we print. */
export function outputOf({ entries }: LoadedSettings<RunSettings>): "text" | "json" {
  return entries.some(({ info, flag, value }) => flag && info.flag === "output" && value === "json") ? "json" : "text";
}
