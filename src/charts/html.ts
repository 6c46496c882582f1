/** Text that is already markup. */
export class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = Markup | string | number | false | undefined | readonly Part[];

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (Array.isArray(part)) return part.map(textOf).join("");
  return part === false || part === undefined ? "" : String(part).replace(/[&<>"']/g, (it) => `&#${it.charCodeAt(0)};`);
}

/** Everything put into it stays text, in an element or a quoted attribute, unless it is `Markup`. */
export function html(pieces: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(pieces.map((piece, at) => piece + textOf(parts[at])).join(""));
}
