/** Turns any text into TypeScript's names, strings and comments, so that no input can become code. */
import { formatJson } from "../../documents/json.ts";

/** What ends a line for JavaScript, steers a terminal, or reorders the text on a screen. */
const UNSEEN = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu;
const LONGEST_NAME = 120;

const visible = (text: string): string =>
  text.replace(UNSEEN, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const literal = (value: unknown): string => visible(formatJson(value));

export const propertyName = (name: string): string => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : literal(name));

export const pascalCase = (text: string): string =>
  (text.match(/[A-Za-z0-9]+/g) ?? []).map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");

/** The lines of a doc comment, if there is anything to say. */
export function docComment(description = "", tags: Record<string, string | undefined> = {}): string[] {
  // An @ that starts a word would be a tag, or an order to the compiler.
  const plain = (line: string): string =>
    visible(line.replaceAll("\t", "  "))
      .replaceAll("*/", "*\\/")
      .replace(/(?<!\w)@/g, "\\@")
      .trimEnd();
  const lines = [
    ...(description.trim() ? description.trim().split(/\r?\n/).map(plain) : []),
    ...Object.entries(tags).flatMap(([tag, text]) => (text === undefined ? [] : `@${tag} ${plain(text)}`.trimEnd())),
  ];
  if (lines.length <= 1) return lines.map((line) => `/** ${line} */`);
  return ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

/** Hands out each name once. All start with a capital, so none is a keyword. */
export class Names {
  /** Each name that is taken, with the last number that was appended to it. */
  readonly #taken: Map<string, number>;

  constructor(reserved: string[]) {
    this.#taken = new Map(reserved.map((name) => [name, 1]));
  }

  /** Takes the first candidate that is free, or else the last candidate with a number appended. */
  take(...candidates: string[]): string {
    const names = candidates.map((candidate) =>
      pascalCase(candidate)
        .slice(0, LONGEST_NAME)
        .replace(/^(?![A-Z])/, "X"),
    );
    const base = names.find((name) => !this.#taken.has(name)) ?? (names.at(-1) as string);
    let [name, count] = [base, this.#taken.get(base) ?? 1];
    while (this.#taken.has(name)) name = `${base}${++count}`;
    this.#taken.set(name, 1).set(base, count);
    return name;
  }
}
