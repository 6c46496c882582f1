import { fileSettings, type RunSettings } from "../../app/settings.ts";
import { type LoadedSettings, openSettings, takeFlag } from "../../settings/load.ts";
import { oneOf } from "../../settings/values.ts";
import { splitOperand } from "../command.ts";

/** Reads `[FILE] [FLAGS]`, where the flags are those of `trimtab run`. `-o` may also come before the file. */
export function openGiven(args: string[], declaration = fileSettings): Promise<LoadedSettings<RunSettings>> {
  const { value: output, rest } = takeFlag(args, ["-o", "--output"], oneOf(["text", "json"]));
  const [file, flags] = splitOperand(rest);
  if (file !== undefined) flags.unshift(`--config=${file}`);
  if (output) flags.push(`--output=${output}`);
  return openSettings(declaration, flags);
}

/** Only the flag `-o` chooses the format. The file's `output` is for a dry run, and must not change what we print. */
export function outputOf({ entries }: LoadedSettings<RunSettings>): "text" | "json" {
  return entries.some(({ info, flag, value }) => flag && info.flag === "output" && value === "json") ? "json" : "text";
}
