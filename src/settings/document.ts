import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import {
  Composer,
  type CST,
  type Document,
  type DocumentOptions,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type SchemaOptions,
  visit,
} from "yaml";
import { InputError, messageOf } from "../api/errors.ts";
import { isRecord, valueAt } from "../api/objects.ts";

const MAX_DEPTH = 100;

export type Path = readonly PropertyKey[];

export interface SourceDocument {
  /** Undefined for an empty file. */
  value: unknown;
  /** `file:line` of the key at that path, or of the nearest one above it. */
  locate(path: Path): string;
}

/** Every scalar but null is text, as in a flag, so that quoting changes nothing. */
export const SETTINGS_YAML = { schema: "failsafe", customTags: ["null"] } satisfies SchemaOptions;

/** As kubectl reads it: YAML 1.1, where `yes` is true and `0644` is octal, but a date or `1:30` is text. */
export const MANIFEST_YAML = {
  version: "1.1",
  customTags: (tags) =>
    tags.filter(
      (tag) =>
        typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || ("format" in tag && tag.format === "TIME")),
    ),
} satisfies DocumentOptions & SchemaOptions;

/** Reads a file of settings, in YAML or JSON. Errors call it `what`, and never quote it: it may hold secrets. */
export async function readDocument(file: string, what: string): Promise<SourceDocument & { text: string }> {
  const text = await readText(file, what);
  const [document, extra] = parseDocuments(text, file, what, SETTINGS_YAML);
  if (extra) {
    throw new InputError(`cannot read ${what} ${extra.locate([])}: it holds a second document: join them into one`);
  }
  return document
    ? { ...document, text, locate: (path) => (path.length > 0 ? document.locate(path) : file) }
    : { value: undefined, text, locate: () => file };
}

/** The documents that are not empty. */
export function parseDocuments(
  text: string,
  file: string,
  what: string,
  options: DocumentOptions & SchemaOptions,
): SourceDocument[] {
  const lines = new LineCounter();
  const at = (offset: number | undefined): string =>
    offset === undefined ? file : `${file}:${lines.linePos(offset).line}`;
  const refuse = (why: string, offset?: number): never => {
    throw new InputError(`cannot read ${what} ${at(offset)}: ${why}`);
  };
  // The library's own check for repeated keys takes quadratic time.
  const parsing = {
    merge: true,
    lineCounter: lines,
    prettyErrors: false,
    logLevel: "error",
    uniqueKeys: false,
  } as const;
  function* tokens(): Generator<CST.Token> {
    const parser = new Parser(lines.addNewLine);
    lines.addNewLine(0);
    // YAML ends a line at a lone CR too, and the library does not.
    for (const lexeme of new Lexer().lex(text.replace(/\r(?!\n)/g, "\n"))) {
      yield* parser.next(lexeme);
      // Before the rest is read, which for such a file takes seconds.
      if (parser.stack.length > 2 * MAX_DEPTH) refuse(`it nests deeper than ${MAX_DEPTH} levels`);
    }
    yield* parser.end();
  }
  return [...new Composer({ ...parsing, ...options }).compose(tokens())].flatMap((document) => {
    const {
      contents,
      errors: [error],
    } = document;
    if (error) refuse(`it is not valid YAML or JSON: ${error.message.replace(/: .*/s, "")}`, error.pos[0]);
    if (isEmpty(contents)) return [];
    checkShape(document, refuse);
    try {
      return { value: document.toJS(), locate: (path: Path) => at(offsetOf(contents, path) ?? contents?.range[0]) };
    } catch (error) {
      return refuse(messageOf(error));
    }
  });
}

/** With `fd`, `file` only names it. */
export async function readText(
  file: string,
  what: string,
  { fd, mebibytes = 4 }: { fd?: number | undefined; mebibytes?: number } = {},
): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { fd, end: mebibytes * 2 ** 20 }));
    if (bytes.length > mebibytes * 2 ** 20) throw new Error(`it is larger than ${mebibytes} MiB`);
    if (!isUtf8(bytes) || bytes.includes(0)) throw new Error("it is not UTF-8 text: save it as UTF-8");
    return new TextDecoder().decode(bytes);
  } catch (error) {
    throw new InputError(`cannot read ${what} ${file}: ${messageOf(error)}`);
  }
}

function isEmpty(node: unknown): boolean {
  return node === null || (isScalar(node) && node.value === null);
}

function checkShape(document: Document, refuse: (why: string, offset?: number) => never): void {
  visit(document, {
    Collection(_key, node, ancestors) {
      if (ancestors.filter(isNode).length >= MAX_DEPTH) refuse(`it nests deeper than ${MAX_DEPTH} levels`);
      if (!isMap(node)) return;
      const seen = new Set<unknown>();
      for (const { key } of node.items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) refuse(`the key "${key.value}" appears twice`, key.range?.[0]);
        seen.add(key.value);
      }
    },
  });
}

function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (step === undefined) return undefined;
  if (isSeq(node)) {
    const item = node.items[Number(step)];
    return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
  }
  const name = String(step).toLowerCase();
  const pair = isMap(node) ? node.items.find(({ key }) => String(key).toLowerCase() === name) : undefined;
  return isNode(pair?.key) ? (offsetOf(pair.value, rest) ?? pair.key.range?.[0]) : undefined;
}

/** In the letter case that the map has it in. */
export function keyIn(map: unknown, key: string): string {
  return Object.keys(isRecord(map) ? map : {}).find((typed) => typed.toLowerCase() === key.toLowerCase()) ?? key;
}

/** The value of a key, in any letter case. */
export const fieldIn = (map: unknown, key: string): unknown => valueAt(map, [keyIn(map, key)]);

export function formatPath(path: Path): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .replace(/^\./, "");
}
