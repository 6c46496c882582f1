import { formatJson } from "../../index.ts";

/** The JSON of `fields` with one more field, a list, in a piece for each item. `fields` must not be empty. */
export function* jsonWithList<Item>(
  fields: object,
  name: string,
  items: Item[],
  describe: (item: Item) => object = (item) => item as object,
): Generator<string> {
  yield `${formatJson(fields).slice(0, -1)},"${name}":[`;
  for (const [at, item] of items.entries()) yield (at > 0 ? "," : "") + formatJson(describe(item));
  yield "]}";
}
