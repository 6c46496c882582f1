import fc from "fast-check";
import { expect, test } from "vitest";
import { project, unionOf } from "../api/fields.ts";
import { selectorFor } from "./selection.ts";

const name = fc.constantFrom("a", "b", "c");
const { value, fields } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(null, 0, "x"),
    fc.dictionary(name, tie("value")),
    fc.array(tie("value"), { maxLength: 2 }),
  ),
  fields: fc.dictionary(name, fc.oneof({ maxDepth: 3 }, fc.constant(true), tie("fields"))),
}));

test("a view of a shared watch gives what a watch of its own would", () => {
  fc.assert(
    fc.property(fc.array(value), fields, fc.option(fields), (objects, ours, theirs) => {
      const stored = theirs ? unionOf(ours, theirs) : true;
      const select = selectorFor(ours, stored) ?? ((it) => it);
      for (const object of objects) expect(select(project(object, stored))).toEqual(project(object, ours));
    }),
    { numRuns: 1000 },
  );
});
