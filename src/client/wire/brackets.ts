const QUOTE = 0x22;
const BACKSLASH = 0x5c;
export const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** Follows the nesting of JSON, chunk after chunk, without parsing it. */
export class Brackets {
  /** How many arrays and objects are open. */
  depth = 0;
  #inString = false;
  /** The bytes to skip at the start of the next chunk, since an escape can reach into it. */
  #carried = 0;

  /** The position of the next bracket that opens or closes a level no deeper than `deepest`, or -1 at the chunk's end. */
  next(chunk: Buffer, from: number, deepest: number): number {
    const { length } = chunk;
    let { depth } = this;
    let inString = this.#inString;
    let found = -1;
    let at = from + this.#carried;
    while (at < length && found === -1) {
      const byte = chunk[at++];
      if (inString) {
        if (byte === BACKSLASH) at++;
        else if (byte === QUOTE) inString = false;
      } else if (byte === QUOTE) {
        inString = true;
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (++depth <= deepest) found = at - 1;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (depth-- <= deepest) found = at - 1;
      }
    }
    this.depth = depth;
    this.#inString = inString;
    this.#carried = at > length ? 1 : 0;
    return found;
  }
}
