import { section } from "../../settings/declare.ts";
import { jsonSchemaOf } from "../../settings/json-schema.ts";
import { readFlags } from "../../settings/load.ts";
import { asksForHelp } from "../command.ts";
import { outputSetting } from "../output.ts";
import { fileSettings } from "../run-settings.ts";

const USAGE = `Usage: trimtab config schema > trimtab.schema.json

Then start a config file with: # yaml-language-server: $schema=trimtab.schema.json`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  readFlags(section({ output: outputSetting }), args);
  const header = { $schema: "http://json-schema.org/draft-07/schema#", title: "Trimtab's config file" };
  console.log(JSON.stringify({ ...header, ...jsonSchemaOf(fileSettings) }, null, 2));
}
