/** YAML text to the library's syntax trees, in which every scalar is still text. */
import { Composer, CST, type Document, Parser, visit, type YAMLError } from "yaml";
import { yieldIfBusy } from "../time/slices.ts";
import type { Dialect } from "./dialects.ts";
import { checkCharacters, checkedAsKubectl } from "./kubectl-syntax.ts";
import { SEPARATORS, textForKubectl } from "./scalar-text.ts";
import { MAX_DEPTH, TextFault, tooDeep } from "./source.ts";
import { type Lexeme, lexemesIn, withSignsAsText } from "./yaml-lexemes.ts";

export type Tree = Document.Parsed;

const OPTIONS = {
  schema: "failsafe",
  resolveKnownTags: false,
  merge: false,
  // The library's own check for repeated keys takes quadratic time.
  uniqueKeys: false,
} as const;

/** A tree for each document, empty ones too. The text has no CR LF. */
export function* treesIn(given: string, { follows, isStrict }: Dialect): Generator<Tree> {
  const asKubectl = follows === "kubectl";
  // Each of these replaces one character by one, so offsets hold.
  const text = given.replace(asKubectl ? /[\r\x85]/g : /\r/g, "\n");
  const lines = asKubectl ? text.replace(SEPARATORS, "\n") : text;
  if (isStrict) checkCharacters(text);
  let lexemes = lexemesIn(lines);
  if (asKubectl) lexemes = withSignsAsText(lexemes, lines);
  if (isStrict) lexemes = checkedAsKubectl(lexemes, lines);

  const corrections = new Map<number, string>();
  const tokens = tokensOf(lexemes, (scalar) => {
    const corrected = asKubectl ? textForKubectl(scalar, text) : undefined;
    if (corrected !== undefined) corrections.set(scalar.offset, corrected);
  });
  for (const tree of compose(tokens, lines, asKubectl)) {
    if (corrections.size > 0) correct(tree, corrections);
    yield tree;
  }
}

/** As `treesIn` for our own files, with turns of the event loop in between. */
export async function settingsTreesIn(given: string): Promise<Tree[]> {
  const text = given.replace(/\r/g, "\n");
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of lexemesIn(text)) {
    tokens.push(...feed(parser, lexeme));
    if (tokens.at(-1)?.type === "error") break;
    const turn = yieldIfBusy();
    if (turn) await turn;
  }
  tokens.push(...parser.end());
  for (const token of tokens) checkToken(token, () => {});
  await yieldIfBusy();
  const trees: Tree[] = [];
  for (const tree of compose(tokens, text, false)) {
    trees.push(tree);
    await yieldIfBusy();
  }
  return trees;
}

function* compose(tokens: Iterable<CST.Token>, text: string, asKubectl: boolean): Generator<Tree> {
  for (const tree of (asKubectl ? new Composer(OPTIONS) : composerOfOneError()).compose(tokens)) {
    const error = tree.errors.find((it) => !(asKubectl && isTakenByKubectl(it)));
    if (error) throw notYaml(causeOf(error, text), error.pos[0]);
    yield tree;
  }
}

/** The library makes an Error for each fault and each warning, which takes seconds for a file that is all faults. */
function composerOfOneError(): Composer {
  type OnError = (source: unknown, code: string, message: string, isWarning?: boolean) => void;
  const composer = new Composer(OPTIONS);
  const hooks = composer as unknown as { onError: OnError };
  const record = hooks.onError;
  let hasError = false;
  hooks.onError = (source, code, message, isWarning) => {
    if (isWarning || hasError) return;
    hasError = true;
    record(source, code, message);
  };
  return composer;
}

const notYaml = (why: string, offset: number): TextFault =>
  new TextFault(`it is not valid YAML or JSON: ${why}`, offset);

/** The library's message, less the text that it quotes. For what pasting leaves behind, that message would not help. */
function causeOf({ message, pos: [start] }: YAMLError, text: string): string {
  const [line = ""] = text.slice(text.lastIndexOf("\n", start - 1) + 1).split("\n", 1);
  if (line.startsWith("```")) return "the line is a Markdown fence: remove it";
  if (/^ *\xa0|[:-]\xa0/.test(line)) return "the line has a no-break space: replace it with an ordinary one";
  return message.replace(/: .*/s, "");
}

type OnScalar = (scalar: CST.FlowScalar | CST.BlockScalar) => void;

function* tokensOf(lexemes: Iterable<Lexeme>, onScalar: OnScalar): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemes) for (const token of feed(parser, lexeme)) yield checkToken(token, onScalar);
  for (const token of parser.end()) yield checkToken(token, onScalar);
}

function* feed(parser: Parser, { type, text, offset }: Lexeme): Generator<CST.Token> {
  if (type === "scalar") yield* parser.next(CST.SCALAR);
  yield* parser.next(text);
  // The stack also holds the document and a scalar. This check comes early, since the rest would take seconds to read.
  if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep(offset);
}

function checkToken(token: CST.Token, onScalar: OnScalar): CST.Token {
  if (token.type !== "document") return token;
  CST.visit(token, ({ key, sep, value }) => {
    // The library would drop this value without a word.
    if (key && value && !sep?.some(({ type }) => type === "map-value-ind")) {
      throw notYaml("a comma or a colon is missing", value.offset);
    }
    for (const it of [key, value]) if (CST.isScalar(it)) onScalar(it);
  });
  return token;
}

/** kubectl takes a comment right after a quote or a bracket, and the escape `\'`. The library reads on past both. */
function isTakenByKubectl({ message }: YAMLError): boolean {
  return message.startsWith("Comments must be separated") || message === "Invalid escape sequence \\'";
}

function correct(tree: Tree, corrections: Map<number, string>): void {
  visit(tree, {
    Scalar(_key, node) {
      const [start = 0, end] = node.range ?? [];
      // An empty scalar can have the offset of the one after it.
      if (start !== end) node.source = corrections.get(start) ?? node.source;
    },
  });
}
