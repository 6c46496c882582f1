import { InputError } from "../../api/errors.ts";
import { checkedSettings } from "../../app/settings.ts";
import { takeFlag } from "../../settings/load.ts";
import { oneOf } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";
import { listingFaults, printResult } from "../output.ts";
import { openGiven } from "./input.ts";

const USAGE = `Usage: trimtab config check FILE [-o json] [FLAGS]

Lists every fault, with its line, and exits with 2 if there is any. FLAGS are those of trimtab run, and are checked with it.
A controller that would do nothing is a fault, and so is a node grace that healthy kubelets would miss.`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const { value: output = "text" } = takeFlag(args, ["-o", "--output"], oneOf(["text", "json"]));
  const loaded = await openGiven(args, checkedSettings).catch(listingFaults(output === "json"));
  const { file, entries } = loaded;
  if (file === undefined) throw new InputError(`give the file to check\n\n${USAGE}`);
  const settings = entries.filter(({ place }) => place).length;
  printResult(
    output,
    { file, settings, faults: [] },
    `${file} has ${settings} setting${settings === 1 ? "" : "s"}, and no fault.`,
  );
}
