import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import { InputError, messageOf } from "../api/errors.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const MAX_DEPTH = 100;

export type Path = readonly PropertyKey[];

export interface SourceDocument {
  file: string;
  /** Every scalar but null is text, as in a flag, so that quoting changes nothing. Undefined for an empty file. */
  value: unknown;
  /** `file:line` of the key at that path, or of the nearest one above it. */
  locate(path: Path): string;
}

/** Reads a YAML or JSON file. `what` names it in errors, which never quote its content: it may hold secrets. */
export async function readDocument(file: string, what: string): Promise<SourceDocument> {
  const lines = new LineCounter();
  const at = (offset: number | undefined): string =>
    offset === undefined ? file : `${file}:${lines.linePos(offset).line}`;
  const refuse = (why: string, offset?: number): never => {
    throw new InputError(`cannot read ${what} ${at(offset)}: ${why}`);
  };

  const text = await readText(file).catch((error) => refuse(messageOf(error)));
  const documents = parseAllDocuments(text, {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    lineCounter: lines,
    prettyErrors: false,
    logLevel: "error",
    // The library's check takes quadratic time.
    uniqueKeys: false,
  });
  for (const { errors } of documents) {
    const [error] = errors;
    if (error?.code === "RESOURCE_EXHAUSTION") refuse(`it nests deeper than ${MAX_DEPTH} levels`);
    if (error) refuse(`it is not valid YAML or JSON: ${error.message.replace(/: .*/s, "")}`, error.pos[0]);
  }
  const [document, extra] = documents.filter(({ contents }) => !isEmpty(contents));
  if (extra) refuse("it holds a second document: join them into one", extra.contents?.range[0]);
  if (!document) return { file, value: undefined, locate: () => file };
  checkShape(document, refuse);
  try {
    return { file, value: document.toJS(), locate: (path) => at(offsetOf(document.contents, path)) };
  } catch (error) {
    return refuse(messageOf(error));
  }
}

async function readText(file: string): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
  if (bytes.length > MAX_BYTES) throw new Error("it is larger than 4 MiB");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8 text: save it as UTF-8");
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

export function formatPath(path: Path): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .replace(/^\./, "");
}
