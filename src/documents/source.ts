/** A document, and places in it. */

export type Path = readonly PropertyKey[];

export interface SourceDocument {
  /** Undefined for an empty file. */
  value: unknown;
  /** `file:line` of the key at that path, or of the nearest one above it. */
  locate(path: Path): string;
}

/** Why a text cannot be read. The message never quotes a value, which may be a secret. */
export class TextFault extends Error {
  /** Where the fault is, in characters from the start of the text. */
  readonly offset: number;

  constructor(why: string, offset: number) {
    super(why);
    this.offset = offset;
  }
}

/** Code that walks a document calls itself for each level, and this many levels fit on the stack. */
export const MAX_DEPTH = 200;

export const tooDeep = (offset: number): TextFault => new TextFault(`it nests deeper than ${MAX_DEPTH} levels`, offset);

/** Gives a function from an offset in the text to its line's number. It reads the text only as far as it is asked. */
export function lineFinder(text: string): (offset: number) => number {
  const starts = [0];
  const lineEnd = /\r\n?|\n/g;
  return (offset) => {
    while ((starts.at(-1) as number) < offset) starts.push(lineEnd.test(text) ? lineEnd.lastIndex : Infinity);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

export function formatPath(path: Path): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .replace(/^\./, "");
}
