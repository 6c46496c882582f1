/** Where kubectl's syntax is narrower than YAML 1.2's. A file that kubectl would refuse or misread is refused here too. */
import { TextFault } from "./source.ts";
import type { Lexeme } from "./yaml-lexemes.ts";

const UNPRINTABLE = /[^\t\n\r\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const ESCAPES = /\\(U0000..|u..|.)/gs;
const ESCAPE_OF_JSON = /^\\(\/|(u|U0000)[dD][89a-fA-F])/;
const TAB = "a tab cannot indent: use spaces";

const hasEscapeOfJson = (text: string): boolean => (text.match(ESCAPES) ?? []).some((it) => ESCAPE_OF_JSON.test(it));

/** Whether every string of this JSON text is the same string when it is read as YAML. */
export const meansTheSameAsYaml = (json: string): boolean =>
  !UNPRINTABLE.test(json) && !/[\x85\u2028\u2029]/.test(json) && !hasEscapeOfJson(json);

export function checkCharacters(text: string): void {
  const found = UNPRINTABLE.exec(text);
  if (!found) return;
  const code = found[0].charCodeAt(0).toString(16).padStart(4, "0");
  throw new TextFault(`YAML cannot hold the character U+${code.toUpperCase()}: remove it or escape it`, found.index);
}

/** What came before a lexeme. */
interface Before {
  /** The last lexeme that was not white space. */
  last: Lexeme | undefined;
  /** Whether a line has ended since. */
  isNewLine: boolean;
  /** The header of the block scalar that is being read, or that `last` is. */
  header: string | undefined;
}

/** Passes the lexemes on, and throws at the first that kubectl would not read as the library does. */
export function* checkedAsKubectl(lexemes: Iterable<Lexeme>, text: string): Generator<Lexeme> {
  const before: Before = { last: undefined, isNewLine: true, header: undefined };
  for (const lexeme of lexemes) {
    const why = objectionTo(lexeme, before, text);
    if (why) throw new TextFault(why, lexeme.offset);
    const { type } = lexeme;
    if (type === "newline") before.isNewLine = true;
    else if (type !== "space" && type !== "doc-mode") {
      const isBlock = before.header !== undefined && before.last?.type !== "scalar";
      before.header = type === "block-scalar-header" ? lexeme.text : isBlock ? before.header : undefined;
      before.isNewLine = isBlock && type === "scalar";
      before.last = lexeme;
    }
    yield lexeme;
  }
}

function objectionTo({ type, text, offset, inFlow }: Lexeme, before: Before, whole: string): string | false {
  const { last, isNewLine, header } = before;
  const next = whole.charAt(offset + text.length);
  switch (type) {
    case "anchor":
    case "alias":
      return (
        !/^.[\w-]+$/.test(text) && "an anchor's name has only letters, digits, - and _, and a space comes after it"
      );
    case "byte-order-mark":
      return offset > 0 && "a byte order mark is in the middle of a document: remove it";
    case "tag":
      return /\S/.test(next) && "a tag needs a space after it";
    case "double-quoted-scalar":
      return hasEscapeOfJson(text) && "kubectl takes \\/ and surrogate pairs only in JSON: write the character itself";
    case "map-value-ind":
      if (!inFlow || last?.type !== "scalar") return false;
      return (/\S/.test(next) || isNewLine) && "a colon must be on its key's line, with a space after it";
    case "scalar":
      if (inFlow) return /^:|\?/.test(text) && "between brackets, text that has a ? or starts with : needs quotes";
      if (header === undefined || last?.type === "scalar") return /\n\t/.test(text) && TAB;
      return !/\d/.test(header) && /^[ \n]*\t/.test(text) && "a block that starts with a tab needs a header such as |2";
    case "space":
      if (!text.includes("\t")) return false;
      // The white space after plain text could still be part of that text, so there a tab may follow spaces.
      if (last?.type === "scalar" && header === undefined) return whole.startsWith("\n\t", offset - 1) && TAB;
      return !inFlow && (isNewLine || last?.type === "seq-item-ind" || last?.type === "explicit-key-ind") && TAB;
    default:
      return false;
  }
}
