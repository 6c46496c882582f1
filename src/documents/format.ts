import { Document, type Scalar, visit } from "yaml";
import { resolvePlain } from "./scalars.ts";

/** The library would write these as they are, and kubectl would refuse them or take them for the end of a line. */
const NEEDS_ESCAPE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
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
  return document
    .toString({ blockQuote: "literal", doubleQuotedMinMultiLineLength: Infinity })
    .replace(FOLD_IN_CHARACTER, "")
    .replace(NEEDS_ESCAPE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function needsQuotes(text: string): boolean {
  const isSpecial = text === "<<" || text === "=" || resolvePlain(text) !== text;
  return isSpecial || text.search(NEEDS_ESCAPE) >= 0 || UNFIT_FOR_BLOCK.test(text);
}
