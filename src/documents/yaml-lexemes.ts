/** The `yaml` library's lexer, made to take the quotes and brackets that kubectl takes and YAML 1.2 does not. */
import { CST, Lexer } from "yaml";
import { TextFault } from "./source.ts";

export interface Lexeme {
  /** A `scalar` is plain text or the lines of a block. */
  type: CST.TokenType | null;
  text: string;
  offset: number;
  /** Whether it is between `[ ]` or `{ }`. */
  inFlow: boolean;
}

const isQuoted = (type: Lexeme["type"]): boolean => type === "single-quoted-scalar" || type === "double-quoted-scalar";
const opensFlow = (type: Lexeme["type"]): boolean => type === "flow-seq-start" || type === "flow-map-start";
const closesFlow = (type: Lexeme["type"]): boolean => type === "flow-seq-end" || type === "flow-map-end";

/**
 * YAML 1.2 wants each further line of a quoted scalar or a flow collection indented beyond its key, and kubectl does not.
 * A lexer that starts at the opening quote or bracket knows of no key, so a new one takes over there.
 */
export function* lexemesIn(text: string): Generator<Lexeme> {
  let lexemes = lexFrom(text, 0);
  let opening: Lexeme | undefined;
  let openingsInLine = 0;
  for (let next = lexemes.next(); !next.done; next = lexemes.next()) {
    let lexeme = next.value;
    if (!lexeme.inFlow && (isQuoted(lexeme.type) || opensFlow(lexeme.type))) {
      // A valid line has at most a key and a value, and looking ahead from thousands would take quadratic time.
      if (++openingsInLine <= 2 && spansLines(lexFrom(text, lexeme.offset))) {
        lexemes = lexFrom(text, lexeme.offset);
        lexemes.next();
        lexeme = lexemes.next().value;
      }
      opening = lexeme;
    }
    if (lexeme.type === "newline") openingsInLine = 0;
    if (lexeme.type === "flow-error-end") throw neverClosed(opening as Lexeme);
    if (isQuoted(lexeme.type) && lexeme.text.at(-1) !== lexeme.text[0]) throw neverClosed(lexeme);
    yield lexeme;
  }
}

const neverClosed = ({ text, offset }: Lexeme): TextFault =>
  new TextFault(`it is not valid YAML or JSON: the ${text[0]} is never closed`, offset);

/** Whether the quoted scalar or flow collection that these lexemes start with goes on past its first line. */
function spansLines(lexemes: Iterable<Lexeme>): boolean {
  for (const { type, text, inFlow } of lexemes) {
    if (text.includes("\n")) return true;
    if (!inFlow && (isQuoted(type) || closesFlow(type))) break;
  }
  return false;
}

/** The first lexeme of a document is a mark that takes no room in the text. */
function* lexFrom(text: string, start: number): Generator<Lexeme> {
  let [offset, depth, isScalar] = [start, 0, false];
  for (const part of new Lexer().lex(text.slice(start))) {
    if (part === CST.SCALAR && !isScalar) {
      isScalar = true;
      continue;
    }
    const type = isScalar ? "scalar" : CST.tokenType(part);
    if (closesFlow(type) && depth > 0) depth--;
    yield { type, text: part, offset, inFlow: depth > 0 };
    if (opensFlow(type)) depth++;
    if (type !== "doc-mode") offset += part.length;
    isScalar = false;
  }
  if (depth > 0) yield { type: "flow-error-end", text: CST.FLOW_END, offset, inFlow: true };
}

/** For kubectl, the dash of `[cat, -]` and the colon of `[echo, done:]` are text. For the library they are syntax. */
export function* withSignsAsText(lexemes: Iterable<Lexeme>, text: string): Generator<Lexeme> {
  const endsItem = (offset: number): boolean => /[,\]}]/.test(text.charAt(offset));
  let takenTo = -1;
  for (const lexeme of lexemes) {
    const { type, offset, inFlow } = lexeme;
    const end = offset + lexeme.text.length;
    if (end <= takenTo) continue;
    if (inFlow && type === "seq-item-ind" && endsItem(end)) {
      takenTo = end;
      yield { ...lexeme, type: "scalar" };
    } else if (inFlow && type === "scalar" && text[end] === ":" && endsItem(end + 1)) {
      takenTo = end + 1;
      yield { ...lexeme, text: `${lexeme.text}:` };
    } else yield lexeme;
  }
}
