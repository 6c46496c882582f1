import { covers, type Fields } from "../api/fields.ts";

type Tree = Record<string, unknown>;
export type Selector = (stored: unknown) => unknown;

/**
 * Gives what `project` would for values that have the `stored` fields, or undefined if they have no others than those
 * selected. It runs for each handler of each change, so it copies only the parts that lose a field.
 */
export function selectorFor(selected: true | Fields, stored: true | Fields): Selector | undefined {
  if (selected === true || covers(selected, stored)) return undefined;
  const parts = Object.entries(selected).map(([name, inner]) => ({
    name,
    select: selectorFor(inner, stored === true || (stored[name] ?? true)),
  }));
  const pick = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    const picked: Tree = {};
    for (const { name, select } of parts) {
      const inner = (value as Tree)[name];
      if (inner !== undefined && inner !== null) picked[name] = select ? select(inner) : inner;
    }
    return picked;
  };
  // Replicas lie side by side in the store and share their equal parts, so the last answer is often the next one too.
  let lastValue: unknown;
  let lastAnswer: unknown;
  return (value) => {
    if (value !== lastValue) lastAnswer = Array.isArray(value) ? value.map(pick) : pick(value);
    lastValue = value;
    return lastAnswer;
  };
}
