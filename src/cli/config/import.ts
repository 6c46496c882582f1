import { InputError } from "../../api/errors.ts";
import { flagsIn } from "../../app/kcm/command-line.ts";
import { importKcmFlags } from "../../app/kcm/import.ts";
import { formatYaml } from "../../documents/format.ts";
import { readText } from "../../documents/text.ts";
import { takeFlag } from "../../settings/load.ts";
import { oneOf } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";

const USAGE = `Usage: trimtab config import [-o json] FILE
       trimtab config import [-o json] -- kube-controller-manager FLAGS

FILE has a pod's manifest, a unit file or a command line, and - is standard input.
Prints a config file. What it does not take is listed on stderr.`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const { value: output = "yaml", rest } = takeFlag(args, ["-o", "--output"], oneOf(["yaml", "json"]));
  const [first = "", ...others] = rest[0] === "--" ? rest.slice(1) : rest;
  const isInline = first.startsWith("--") || (others.length > 0 && first.endsWith("kube-controller-manager"));
  if (!isInline && (!first || others.length > 0)) throw new InputError(`give one file, or a command line\n\n${USAGE}`);
  const words = isInline
    ? [first, ...others]
    : flagsIn(await readText(first, "the input", { fd: first === "-" ? 0 : undefined }), first);

  const { config, skipped } = await importKcmFlags(words);
  process.stdout.write(output === "json" ? `${JSON.stringify(config, null, 2)}\n` : formatYaml(config));
  if (skipped.length > 0) console.error(`Not taken:${skipped.map((line) => `\n  ${line}`).join("")}`);
}
