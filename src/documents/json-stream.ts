/** JSON values one after another, as `jq` and a loop over `kubectl get -o json` print them. */
import { parseJson } from "./json.ts";
import { MAX_DEPTH, TextFault, tooDeep } from "./source.ts";

export interface JsonDocument {
  value: unknown;
  start: number;
  end: number;
}

const NUMBER = /[\d.eE+-]+/y;
const ESCAPED_SURROGATES = /\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(\\ud[89a-f][\da-f]{2})/gi;

/** The objects and lists that the text starts with. It stops at the first thing that is not one in valid JSON. */
export function leadingJson(text: string): JsonDocument[] {
  const documents: JsonDocument[] = [];
  const opening = /[ \t\r\n]*[{[]/y;
  while (opening.test(text)) {
    const start = opening.lastIndex - 1;
    const { end, fault } = extentOf(text, start);
    try {
      documents.push({ value: parseJson(withWholeCharacters(text.slice(start, end))), start, end });
    } catch (error) {
      if (error instanceof SyntaxError) break;
      throw error;
    }
    if (fault) throw fault;
    opening.lastIndex = end;
  }
  return documents;
}

/** Finds the bracket that closes the one at `start`. The fault counts only if the text turns out to be JSON. */
function extentOf(text: string, start: number): { end: number; fault: TextFault | undefined } {
  let [at, depth] = [start, 0];
  let fault: TextFault | undefined;
  do {
    const char = text[at] as string;
    if (char === '"') at = closingQuote(text, at);
    else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
    else if (char >= "0" && char <= "9") {
      NUMBER.lastIndex = at;
      const digits = NUMBER.exec(text)?.[0] as string;
      if (Number(digits) === Infinity) fault ??= new TextFault("a number is too large: put it in quotes", at);
      at += digits.length - 1;
    }
    if (depth > MAX_DEPTH) throw tooDeep(at);
  } while (++at < text.length && depth > 0);
  return { end: at, fault };
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** Half of a surrogate pair is no character, so Kubernetes reads it as U+FFFD. */
export function withWholeCharacters(json: string): string {
  if (!/\\ud[89a-f]/i.test(json)) return json;
  return json.replace(ESCAPED_SURROGATES, (whole, half) => (half ? "\\ufffd" : whole));
}
