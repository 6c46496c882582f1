import { InputError } from "../../api/errors.ts";
import { nestedFrom } from "../../api/objects.ts";
import { flagsIn } from "../../app/kcm/command-line.ts";
import { FORMER_FLAGS, OWN_FLAGS, SHARED_FLAGS } from "../../app/kcm/flags.ts";
import { fileSettings } from "../../app/settings.ts";
import { formatYaml } from "../../documents/format.ts";
import { readText } from "../../documents/text.ts";
import { openSettings } from "../../settings/load.ts";
import { oneOf } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";
import { plainValueOf, takeFlag } from "./input.ts";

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

  const { taken, left } = sort(words);
  const { entries } = await openSettings(fileSettings, taken);
  const config = nestedFrom(entries.filter(({ flag }) => flag).map((entry) => [entry.info.path, plainValueOf(entry)]));
  process.stdout.write(output === "json" ? `${JSON.stringify(config, null, 2)}\n` : formatYaml(config));
  if (left.length > 0) console.error(`Not taken:${left.map((line) => `\n  ${line}`).join("")}`);
}

/** Only names are listed, since a value may be a secret. */
function sort(words: string[]): { taken: string[]; left: string[] } {
  const flags = words.flatMap((word, at) => {
    const [, name, inline] = /^--?([a-z][\w-]*)(?:=(.*))?$/is.exec(word) ?? [];
    const next = /^-\D/.test(words[at + 1] ?? "--") ? undefined : words[at + 1];
    return name ? { name: name.replaceAll("_", "-"), value: inline ?? next } : [];
  });
  const isByCloud = flags.some(({ name, value }) => name === "cidr-allocator-type" && value !== "RangeAllocator");
  const whyNot = (name: string): string | undefined => {
    if (isByCloud && /^(cidr-allocator-type|allocate-node-cidrs)$/.test(name))
      return "Trimtab has only the RangeAllocator";
    if (Object.hasOwn(OWN_FLAGS, name)) return OWN_FLAGS[name];
    return [...SHARED_FLAGS, ...FORMER_FLAGS].includes(name) ? undefined : "Trimtab has no such setting";
  };
  const taken = flags.filter(({ name }) => !whyNot(name)).flatMap(({ name, value }) => ourFlagFor(name, value));
  const variables = words
    .filter((word) => /^\$\w+$/.test(word))
    .map((word) => `${word}: it is a variable, so give its flags yourself`);
  const others = flags.flatMap(({ name }) => (whyNot(name) ? `--${name}: ${whyNot(name)}` : []));
  return { taken, left: [...new Set([...variables, ...others])] };
}

/** There a rate below 0 is no cap, and 0 stands for the client library's default, or for no mask at all. */
function ourFlagFor(name: string, value: string | undefined): string[] {
  if (value === undefined) return [`--${name}`];
  const amount = Number.parseFloat(value);
  if (name === "kube-api-qps" && amount <= 0) return [`--${name}=${amount < 0 ? 0 : 5}`];
  if (name === "kube-api-burst" && amount === 0) return [`--${name}=10`];
  return name.startsWith("node-cidr-mask-size") && amount === 0 ? [] : [`--${name}=${value}`];
}
