import fc from "fast-check";
import { expect, test } from "vitest";
import { exactInteger, formatJson, parseJson } from "./json.ts";

test.for([
  ["9007199254740992", 2 ** 53],
  ["9007199254740993", 9007199254740993n],
  ["-9223372036854775808", -(2n ** 63n)],
  ["9223372036854775807", 2n ** 63n - 1n],
  ["9223372036854775808", 2 ** 63],
  ["1000000000000000000", 1e18],
  ["0.12345678901234566", 0.12345678901234566],
  ["12345678901234567e3", 12345678901234567e3],
  ['"\\" 9007199254740993"', '" 9007199254740993'],
])("%s is read as a bigint only if a number would change it", ([text, value]) => {
  expect(parseJson(`{"a":[${text}]}`)).toEqual({ a: [value] });
});

test("any value with 64-bit integers is read back as it was written", () => {
  const integer = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }).map(exactInteger);
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("\\", '"', "1234567890123456789", "__proto__"));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      integer,
      text,
      fc.constantFrom(null, true, 0.5),
      fc.array(tie("value")),
      fc.array(fc.tuple(text, tie("value"))).map(Object.fromEntries),
    ),
  }));
  fc.assert(fc.property(value, (it) => void expect(parseJson(formatJson(it))).toEqual(it)));
});

test("beside a bigint, all else is written as JSON.stringify writes it", () => {
  const rest = { gone: undefined, list: [undefined, 1], time: new Date(0) };
  expect(formatJson({ id: [1n, undefined], ...rest })).toBe(`{"id":[1,null],${JSON.stringify(rest).slice(1)}`);
});

test("an integer is found at any depth", () => {
  let value = parseJson(`${"[".repeat(20_000)}9007199254740993${"]".repeat(20_000)}`);
  while (Array.isArray(value)) [value] = value;
  expect(value).toBe(9007199254740993n);
});
