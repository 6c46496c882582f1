/** The one reader of YAML and JSON. Errors call a file `what`, and never quote its values: they may be secrets. */
import { InputError } from "../api/errors.ts";
import { yieldIfBusy } from "../time/slices.ts";
import { type Dialect, SETTINGS_YAML } from "./dialects.ts";
import { offsetOf } from "./locate.ts";
import { partsOf, type YamlPart } from "./manifest-parts.ts";
import { lineFinder, type Path, type SourceDocument, TextFault } from "./source.ts";
import { readText } from "./text.ts";
import { settingsTreesIn, type Tree, treesIn } from "./yaml-trees.ts";
import { ValueReader } from "./yaml-values.ts";

interface Found {
  value: unknown;
  /** Where the document starts in the whole text. */
  start: number;
  /** Its syntax tree, and the offset in the whole text from which that counts. */
  syntax(): { tree: Tree; base: number };
}

export interface SettingsDocument extends SourceDocument {
  text: string;
  tree: Tree | undefined;
}

/** The documents that are not empty. */
export function parseDocuments(given: string, file: string, what: string, dialect: Dialect): SourceDocument[] {
  // kubectl takes a CR off each line of a manifest before it reads YAML, for which CR LF is one line end too.
  const text = given.replace(dialect.isStrict ? /\r\r?\n/g : /\r\n/g, "\n");
  try {
    const found = dialect.isStrict
      ? manifestsIn(text, dialect)
      : yamlIn({ text, start: 0 }, dialect, new ValueReader(dialect));
    return located(found, text, file);
  } catch (error) {
    throw asInputError(error, text, `${what} ${file}`);
  }
}

/** Reads a file of settings, which has one document or none. */
export async function readDocument(file: string, what: string): Promise<SettingsDocument> {
  return parseSettingsText(await readText(file, what), file, what);
}

/** As `readDocument` for a text that has been read. It works in slices, since a running manager reads its file again. */
export async function parseSettingsText(
  given: string,
  file: string,
  what: string,
  dialect: Dialect = SETTINGS_YAML,
): Promise<SettingsDocument> {
  const text = given.replace(/\r\n/g, "\n");
  try {
    const trees = await settingsTreesIn(text);
    await yieldIfBusy();
    const [document, extra] = located(valuesOf(trees, 0, new ValueReader(dialect)), text, file);
    if (extra) throw new TextFault("it holds a second document: join them into one", extra.start);
    const locate = (path: Path): string => (document && path.length > 0 ? document.locate(path) : file);
    return { value: document?.value, text: given, tree: document?.syntax().tree, locate };
  } catch (error) {
    throw asInputError(error, text, `${what} ${file}`);
  }
}

function asInputError(error: unknown, text: string, source: string): unknown {
  if (!(error instanceof TextFault)) return error;
  return new InputError(`cannot read ${source}:${lineFinder(text)(error.offset)}: ${error.message}`);
}

function located(found: Found[], text: string, file: string): (SourceDocument & Found)[] {
  const lineAt = lineFinder(text);
  const locate = ({ start, syntax }: Found, path: Path): string => {
    if (path.length === 0) return `${file}:${lineAt(start)}`;
    const { tree, base } = syntax();
    const offset = offsetOf(tree.contents, path);
    return `${file}:${lineAt(offset === undefined ? start : base + offset)}`;
  };
  return found.map((it) => ({ ...it, locate: (path) => locate(it, path) }));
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
    return valuesOf([...treesIn(text, dialect)], base, reader);
  } catch (error) {
    throw error instanceof TextFault ? new TextFault(error.message, base + error.offset) : error;
  }
}

function valuesOf(trees: Tree[], base: number, reader: ValueReader): (Found & { isFirst: boolean })[] {
  return trees.flatMap((tree, at) => {
    const value = reader.read(tree.contents);
    const start = base + (tree.contents?.range[0] ?? 0);
    return value === null ? [] : { value, start, syntax: () => ({ tree, base }), isFirst: at === 0 };
  });
}
