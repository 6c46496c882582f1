import { fileSettings } from "../../app/settings.ts";
import { section } from "../../settings/declare.ts";
import { readFlags } from "../../settings/load.ts";
import { asksForHelp } from "../command.ts";
import { outputSetting, printSchema } from "../output.ts";

const USAGE = `Usage: trimtab config schema > trimtab.schema.json

Then start a config file with: # yaml-language-server: $schema=trimtab.schema.json`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  readFlags(section({ output: outputSetting }), args);
  printSchema("Trimtab's config file", fileSettings);
}
