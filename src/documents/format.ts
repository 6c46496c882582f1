import { Document, type Scalar, visit } from "yaml";
import { escapedForYaml, isUnsafeInYaml } from "./escapes.ts";
import { resolvePlain } from "./scalars.ts";

/** The library may fold a long word in quotes between the two halves of an emoji. */
const FOLD_IN_CHARACTER = /(?<=[\ud800-\udbff])\\\n *(?=[\udc00-\udfff])/g;
/** Readers disagree on the indentation of a block that starts with white space. */
const UNFIT_FOR_BLOCK = /^\s.*\n|^\n/s;

/** YAML that means the same to kubectl and to a reader of YAML 1.1 or 1.2. Text such as `on` or `0o17` gets quotes. */
export function formatYaml(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node: Scalar) {
      if (typeof node.value === "string" && needsQuotes(node.value)) node.type = "QUOTE_DOUBLE";
    },
  });
  // The library's folded blocks, and its quoted text with real line ends, both garble a line that has only a space.
  const text = document.toString({ blockQuote: "literal", doubleQuotedMinMultiLineLength: Infinity });
  return escapedForYaml(text.replace(FOLD_IN_CHARACTER, ""));
}

/** One YAML document for each object, as `kubectl apply -f -` takes them. */
export function formatManifests(objects: readonly object[]): string {
  return objects.map(formatYaml).join("---\n");
}

function needsQuotes(text: string): boolean {
  const isSpecial = text === "<<" || text === "=" || resolvePlain(text) !== text;
  return isSpecial || isUnsafeInYaml(text) || UNFIT_FOR_BLOCK.test(text);
}
