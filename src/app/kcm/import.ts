/** Turns kube-controller-manager's flags into a config file. */
import { nestedFrom } from "../../api/objects.ts";
import { isFlag, splitArguments } from "../../settings/arguments.ts";
import { fileValueOf } from "../../settings/format-entry.ts";
import { openSettings } from "../../settings/load.ts";
import { fileSettings } from "../settings.ts";
import { FORMER_FLAGS, OWN_FLAGS, SHARED_FLAGS } from "./flags.ts";

export interface Imported {
  config: Record<string, unknown>;
  /** Each flag that is not taken, and why. Only names are listed, since a value may be a secret. */
  skipped: string[];
}

interface KcmFlag {
  /** Without the dashes. */
  name: string;
  value: string | undefined;
}

export async function importKcmFlags(words: string[]): Promise<Imported> {
  const flags = kcmFlagsIn(words);
  const isByCloud = flags.some(({ name, value }) => name === "cidr-allocator-type" && value !== "RangeAllocator");
  const variables = words.filter((word) => /^\$\w+$/.test(word));
  const skipped = new Set(variables.map((word) => `${word}: it is a variable, so give its flags yourself`));
  const taken: string[] = [];
  for (const flag of flags) {
    const why = whyNotTaken(flag.name, isByCloud);
    if (why) skipped.add(`--${flag.name}: ${why}`);
    else taken.push(...ourFlagFor(flag));
  }
  const { entries } = await openSettings(fileSettings, taken);
  const config = nestedFrom(entries.filter(({ flag }) => flag).map((entry) => [entry.info.path, fileValueOf(entry)]));
  return { config, skipped: [...skipped] };
}

function kcmFlagsIn(words: string[]): KcmFlag[] {
  return splitArguments(words)
    .filter(isFlag)
    .map(({ name, value }) => ({ name: name.replace(/^--?/, ""), value }))
    .filter(({ name }) => /^[a-z][\w-]*$/i.test(name));
}

function whyNotTaken(name: string, isByCloud: boolean): string | undefined {
  if (isByCloud && /^(cidr-allocator-type|allocate-node-cidrs)$/.test(name))
    return "Trimtab has only the RangeAllocator";
  if (Object.hasOwn(OWN_FLAGS, name)) return OWN_FLAGS[name];
  return [...SHARED_FLAGS, ...FORMER_FLAGS].includes(name) ? undefined : "Trimtab has no such setting";
}

/** To kube-controller-manager, a rate below 0 is no cap, and 0 means its client's default, or for a mask size no mask. */
function ourFlagFor({ name, value }: KcmFlag): string[] {
  if (value === undefined) return [`--${name}`];
  const amount = Number.parseFloat(value);
  if (name === "kube-api-qps" && amount <= 0) return [`--${name}=${amount < 0 ? 0 : 5}`];
  if (name === "kube-api-burst" && amount === 0) return [`--${name}=10`];
  return name.startsWith("node-cidr-mask-size") && amount === 0 ? [] : [`--${name}=${value}`];
}
