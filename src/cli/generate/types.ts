import { InputError } from "../../api/errors.ts";
import { MANIFEST_YAML } from "../../documents/dialects.ts";
import { parseDocuments } from "../../documents/read.ts";
import type { SourceDocument } from "../../documents/source.ts";
import { readText } from "../../documents/text.ts";
import { servedKindsIn } from "../../resources/typegen/input.ts";
import { moduleOf } from "../../resources/typegen/module.ts";
import { asksForHelp } from "../command.ts";

const USAGE = `Usage: trimtab generate types FILE...

Prints a TypeScript module with the types and kinds of the CustomResourceDefinitions in these files.
They are YAML or JSON, and - is standard input. Objects of other kinds are passed over.

  kubectl get crd certificates.cert-manager.io -o yaml | trimtab generate types - > kinds.ts`;

const WHAT = "the definitions in";
/** One definition can be 1.5 MiB as compact JSON, and a release's bundle has many. */
const MOST_MEBIBYTES = 16;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const flag = args.find((arg) => /^-./.test(arg));
  if (flag || args.length === 0) {
    throw new InputError(`got ${flag ?? "no file"}, expected a file, or - for standard input\n\n${USAGE}`);
  }
  const files = [...new Set(args)];
  const documents: SourceDocument[][] = [];
  for (const file of files) {
    const text = await readText(nameOf(file), WHAT, { fd: file === "-" ? 0 : undefined, mebibytes: MOST_MEBIBYTES });
    documents.push(parseDocuments(text, nameOf(file), WHAT, MANIFEST_YAML));
  }
  const kinds = servedKindsIn(documents.flat());
  if (kinds.length === 0) {
    throw new InputError(
      `${files.map(nameOf).join(", ")}: expected an object of kind CustomResourceDefinition with a served version, and found none`,
    );
  }
  process.stdout.write(moduleOf(kinds));
}

const nameOf = (file: string): string => (file === "-" ? "(standard input)" : file);
