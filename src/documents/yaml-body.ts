import { MANIFEST_YAML } from "./dialects.ts";
import { parseJson } from "./json.ts";
import { meansTheSameAsYaml } from "./kubectl-syntax.ts";
import { lineFinder, TextFault } from "./source.ts";
import { treesIn } from "./yaml-trees.ts";
import { ValueReader } from "./yaml-values.ts";

/** Reads a request's body as the API server does: its first document, and as YAML even if it looks like JSON. */
export function parseYamlBody(body: string): unknown {
  if (/^\{\s*"/.test(body) && meansTheSameAsYaml(body)) {
    try {
      return parseJson(body);
    } catch {
      // Such a body may still be YAML, which is only slower to read.
    }
  }
  const text = body.replaceAll("\r\n", "\n");
  try {
    const [tree] = treesIn(text, MANIFEST_YAML);
    return new ValueReader(MANIFEST_YAML).read(tree?.contents ?? null);
  } catch (error) {
    throw error instanceof TextFault ? new Error(`line ${lineFinder(text)(error.offset)}: ${error.message}`) : error;
  }
}
