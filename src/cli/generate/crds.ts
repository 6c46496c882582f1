import { stringify } from "yaml";
import { InputError } from "../../api/errors.ts";
import { loadAll } from "../../controllers/catalog.ts";
import { asksForHelp } from "../command.ts";

const USAGE = `Usage: trimtab generate crds

Prints the definitions of Trimtab's custom resources, for kubectl apply -f -`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  if (args.length > 0) throw new InputError(`got ${JSON.stringify(args.join(" "))}, expected crds\n\n${USAGE}`);
  const definitions = (await loadAll()).flatMap(({ kinds = [] }) => kinds.map((kind) => kind.definition()));
  // As kubectl reads it, so that words such as "on" are quoted.
  const documents = definitions.map((it) => stringify(it, { version: "1.1", aliasDuplicateObjects: false }));
  process.stdout.write(documents.join("---\n"));
}
