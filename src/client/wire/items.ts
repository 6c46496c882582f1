import { ConnectionError } from "../../api/errors.ts";
import { parseJson } from "../../documents/json.ts";
import { Brackets, OPEN_BRACKET } from "./brackets.ts";
import { readable } from "./decode.ts";

/** Parses each item of a JSON list only when it is asked for. Depth 1 is the list, and its only array is `items`. */
export function* itemsIn(body: Buffer): Generator<unknown> {
  const brackets = new Brackets();
  let inItems = false;
  let start: number | undefined;
  for (let at = brackets.next(body, 0, 3); at !== -1; at = brackets.next(body, at + 1, 3)) {
    if (start !== undefined) {
      const text = body.toString("utf8", start, at + 1);
      start = undefined;
      yield readable(() => parseJson(text));
    } else if (inItems && brackets.depth === 3) {
      start = at;
    } else {
      inItems = brackets.depth === 2 && body[at] === OPEN_BRACKET;
    }
  }
  if (brackets.depth > 0) throw new ConnectionError("the list was cut short");
}
