import { cannotGive } from "./downward.ts";

/**
 * Each `$(NAME)` can double a value, so a small pod could fill the memory. Linux starts no process with this much env.
 */
const LARGEST_TEXT = 16 * 1024 * 1024;
const MOST_ENTRIES = 250_000;

/** Counts what one pod's env takes, and throws an InvalidInputError once that is too much. */
export class SizeLimit {
  readonly #entriesAre: string;
  #length = 0;
  #entries = 0;

  /** `entriesAre` is what the error calls the entries, such as "variables". */
  constructor(entriesAre: string) {
    this.#entriesAre = entriesAre;
  }

  /** Counts one entry, and the length of its texts. */
  addEntry(...texts: string[]): void {
    if (++this.#entries > MOST_ENTRIES) throw this.#refusal(String(MOST_ENTRIES));
    for (const text of texts) this.addText(text);
  }

  addText<Text extends string | undefined>(text: Text): Text {
    this.#length += text?.length ?? 0;
    if (this.#length > LARGEST_TEXT) throw this.#refusal("16 MiB of");
    return text;
  }

  #refusal(limit: string): Error {
    return cannotGive(`more than ${limit} ${this.#entriesAre}`, "that is the limit for a pod");
  }
}
