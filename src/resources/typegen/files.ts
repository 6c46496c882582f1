import { InputError } from "../../api/errors.ts";
import { MANIFEST_YAML } from "../../documents/dialects.ts";
import { parseDocuments } from "../../documents/read.ts";
import type { SourceDocument } from "../../documents/source.ts";
import { readText } from "../../documents/text.ts";
import { servedKindsIn } from "./input.ts";
import { moduleOf } from "./module.ts";

const WHAT = "the definitions in";
/** One definition can be 1.5 MiB as compact JSON, and a release's bundle has many. */
const MOST_MEBIBYTES = 16;

/** The TypeScript module for the CustomResourceDefinitions in some files. The path `-` is standard input. */
export async function moduleFromFiles(paths: readonly string[]): Promise<string> {
  const files = [...new Set(paths)];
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
  return moduleOf(kinds);
}

const nameOf = (file: string): string => (file === "-" ? "(standard input)" : file);
