import { InputError } from "../../api/errors.ts";
import { definitionsIn, ownDefinitions } from "../../app/generate/crds.ts";
import { formatManifests } from "../../documents/format.ts";
import { asksForHelp } from "../command.ts";
import { splitModule } from "./module.ts";

const USAGE = `Usage: trimtab generate crds [MODULE]

Prints definitions of custom resources, for kubectl apply -f -
They are Trimtab's own or, given your operator's file, each kind from defineResource that it exports.`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const [file, rest] = splitModule(args);
  if (rest.length > 0) throw new InputError(`got ${JSON.stringify(rest[0])}, expected at most a file\n\n${USAGE}`);
  process.stdout.write(formatManifests(await (file === undefined ? ownDefinitions() : definitionsIn(file))));
}
