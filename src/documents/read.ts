/** The one reader of YAML and JSON. Errors call a file `what`, and never quote its values: they may be secrets. */
import { InputError } from "../api/errors.ts";
import { type Dialect, SETTINGS_YAML } from "./dialects.ts";
import { offsetOf } from "./locate.ts";
import { partsOf, type YamlPart } from "./manifest-parts.ts";
import { lineFinder, type Path, type SourceDocument, TextFault } from "./source.ts";
import { readText } from "./text.ts";
import { type Tree, treesIn } from "./yaml-trees.ts";
import { ValueReader } from "./yaml-values.ts";

interface Found {
  value: unknown;
  /** Where the document starts in the whole text. */
  start: number;
  /** Its syntax tree, and the offset in the whole text from which that counts. */
  syntax(): { tree: Tree; base: number };
}

/** The documents that are not empty. */
export function parseDocuments(text: string, file: string, what: string, dialect: Dialect): SourceDocument[] {
  return parse(text, file, what, dialect);
}

/** Reads a file of settings, which has one document or none. */
export async function readDocument(
  file: string,
  what: string,
): Promise<SourceDocument & { text: string; tree: Tree | undefined }> {
  const text = await readText(file, what);
  const [document, extra] = parse(text, file, what, SETTINGS_YAML);
  if (extra) {
    throw new InputError(`cannot read ${what} ${extra.locate([])}: it holds a second document: join them into one`);
  }
  const locate = (path: Path): string => (document && path.length > 0 ? document.locate(path) : file);
  return { value: document?.value, text, tree: document?.syntax().tree, locate };
}

function parse(given: string, file: string, what: string, dialect: Dialect): (SourceDocument & Found)[] {
  // kubectl takes a CR off each line of a manifest before it reads YAML, for which CR LF is one line end too.
  const text = given.replace(dialect.isStrict ? /\r\r?\n/g : /\r\n/g, "\n");
  const lineAt = lineFinder(text);
  const locate = ({ start, syntax }: Found, path: Path): string => {
    if (path.length === 0) return `${file}:${lineAt(start)}`;
    const { tree, base } = syntax();
    const offset = offsetOf(tree.contents, path);
    return `${file}:${lineAt(offset === undefined ? start : base + offset)}`;
  };
  try {
    const found = dialect.isStrict
      ? manifestsIn(text, dialect)
      : yamlIn({ text, start: 0 }, dialect, new ValueReader(dialect));
    return found.map((it) => ({ ...it, locate: (path) => locate(it, path) }));
  } catch (error) {
    if (!(error instanceof TextFault)) throw error;
    throw new InputError(`cannot read ${what} ${file}:${lineAt(error.offset)}: ${error.message}`);
  }
}

function manifestsIn(text: string, dialect: Dialect): Found[] {
  const { json, yaml } = partsOf(text, dialect.mostYamlMiB);
  const fromJson = json.map(({ value, start, end }): Found => {
    // JSON is read as YAML only when a message needs the line of a key.
    const syntax = () => ({ tree: treesIn(text.slice(start, end), SETTINGS_YAML).next().value, base: start });
    return { value, start, syntax };
  });
  const reader = new ValueReader(dialect);
  const fromYaml = yaml.flatMap((part) => {
    const found = yamlIn(part, dialect, reader);
    const skipped = found.find((it) => !it.isFirst);
    if (skipped)
      throw new TextFault(
        "kubectl would skip this document: it needs a line of --- above it, ended by LF or CR LF",
        skipped.start,
      );
    return found;
  });
  return [...fromJson, ...fromYaml];
}

function yamlIn(
  { text, start: base }: YamlPart,
  dialect: Dialect,
  reader: ValueReader,
): (Found & { isFirst: boolean })[] {
  try {
    return [...treesIn(text, dialect)].flatMap((tree, at) => {
      const value = reader.read(tree.contents);
      const start = base + (tree.contents?.range[0] ?? 0);
      return value === null ? [] : { value, start, syntax: () => ({ tree, base }), isFirst: at === 0 };
    });
  } catch (error) {
    throw error instanceof TextFault ? new TextFault(error.message, base + error.offset) : error;
  }
}
