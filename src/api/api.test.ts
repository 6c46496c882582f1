import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { withCondition } from "./conditions.ts";
import { covers, project, unionOf } from "./fields.ts";
import { Deployment, Node, Pod } from "./kinds.ts";
import { hasReached } from "./objects.ts";
import { withController } from "./owners.ts";
import { canonicalQuantity, parseQuantity } from "./quantity.ts";
import { formatSelector, matchesSelector, parseSelector } from "./selectors.ts";

describe("selectors", () => {
  test.for([
    ["app=web", true],
    ["app == web , tier", true],
    ["app in (db, web)", true],
    ["gone notin (a)", true],
    ["gone!=a", true],
    ["!gone", true],
    ["", true],
    ["app!=web", false],
    ["gone=", false],
    ["constructor", false],
    ["app=web,!tier", false],
  ])("%j on app=web,tier=1 is %s", ([text, matches]) => {
    expect(matchesSelector(parseSelector(text), { app: "web", tier: "1" })).toBe(matches);
  });

  test.for([
    ",a",
    "a,",
    "a=b=c",
    "a in (b",
    "a b",
    "a=b c",
    "-a",
    { a: "b,c=d" },
    { a: 1 },
    { matchExpressions: [{ key: "a", operator: "In" }] },
  ])("%j is refused", (selector) => expect(() => parseSelector(selector)).toThrow(SyntaxError));

  test("a selector means the same after a trip through text", () => {
    const word = fc.constantFrom("a", "b", "in", "notin");
    const expression = fc.oneof(
      fc.record({
        key: word,
        operator: fc.constantFrom("In", "NotIn"),
        values: fc.array(fc.oneof(word, fc.constant("")), { minLength: 1 }),
      }),
      fc.record({ key: word, operator: fc.constantFrom("Exists", "DoesNotExist") }),
    );
    fc.assert(
      fc.property(fc.array(expression, { maxLength: 3 }), fc.dictionary(word, word), (matchExpressions, labels) => {
        const parsed = parseSelector({ matchExpressions });
        return matchesSelector(parseSelector(formatSelector(parsed)), labels) === matchesSelector(parsed, labels);
      }),
    );
  });

  test("filters add up, and equal ones are spelt alike", () => {
    expect(Pod.where({ labels: "b=2" }).where({ labels: { a: "1" }, namespace: "x" }).query).toEqual({
      namespace: "x",
      labelSelector: "b=2,a=1",
    });
    expect(Pod.where({ labels: "b=2, a in (1)" }).query).toEqual(
      Pod.where({ labels: { matchLabels: { a: "1", b: "2" } } }).query,
    );
  });
});

test("a union of fields gives each of its users all that they selected", () => {
  const { fields } = fc.letrec((tie) => ({
    fields: fc.dictionary(fc.constantFrom("a", "b"), fc.oneof({ maxDepth: 2 }, fc.constant(true), tie("fields"))),
  }));
  const nest = (depth) => (depth === 0 ? 1 : { a: nest(depth - 1), b: [nest(depth - 1)], c: 2 });
  fc.assert(
    fc.property(fields, fields, (mine, yours) => {
      const union = unionOf(mine, yours);
      expect(covers(union, mine) && covers(union, yours)).toBe(true);
      expect(project(project(nest(4), union), mine)).toEqual(project(nest(4), mine));
    }),
  );
});

test("versions are ordered as whole numbers of any size, and otherwise only equal", () => {
  expect([hasReached("10", "9"), hasReached("9", "10"), hasReached("9007199254740993", "9007199254740992")]).toEqual([
    true,
    false,
    true,
  ]);
  expect([hasReached("b", "a"), hasReached("a", "a")]).toEqual([false, true]);
});

describe("conditions", () => {
  const ready = { type: "Ready", status: "True", reason: "Up" };

  test("the transition time moves only with the status", () => {
    const first = withCondition([], ready, 1500);
    expect(withCondition(first, ready, 9000)).toBe(first);
    expect(withCondition(first, { ...ready, reason: "Still" }, 9000)[0]).toMatchObject({
      reason: "Still",
      lastTransitionTime: "1970-01-01T00:00:01Z",
    });
    expect(withCondition(first, { ...ready, status: "False" }, 9000)[0].lastTransitionTime).toBe(
      "1970-01-01T00:00:09Z",
    );
  });

  test("what the server would refuse is refused or cut to fit", () => {
    expect(() => withCondition([], { ...ready, reason: "two words" }, 0)).toThrow(/one word/);
    expect(withCondition([], { ...ready, message: "日".repeat(20_000) }, 0)[0].message).toBe("日".repeat(10_922));
  });
});

test("an object has one controller, in its own namespace", () => {
  const owner = { name: "web", namespace: "a", uid: "1" };
  const owned = withController({ name: "x", namespace: "a" }, Deployment.resource, owner);
  expect(withController(owned, Deployment.resource, owner)).toEqual(owned);
  expect(() => withController(owned, Node.resource, { name: "n", uid: "2" })).toThrow(
    /already controlled by Deployment web/,
  );
  expect(() => withController({ name: "x" }, Deployment.resource, owner)).toThrow(/only objects in that namespace/);
});

test.for([
  ["0.5", "500m"],
  ["1000m", "1"],
  ["1024Mi", "1Gi"],
  ["1.5Gi", "1536Mi"],
  ["1000", "1k"],
  ["0.5Ki", "512"],
  ["12e6", "12e6"],
  ["-0.1", "-100m"],
  ["1K", undefined],
  ["", undefined],
])("the quantity %j is stored as %j", ([text, stored]) => expect(canonicalQuantity(text)).toBe(stored));

test("storing a quantity keeps its value", () => {
  fc.assert(
    fc.property(
      fc.nat(),
      fc.nat(999),
      fc.constantFrom("", "m", "k", "Ki", "Gi", "e3", "e-2"),
      (whole, fraction, unit) => {
        const text = `${whole}.${fraction}${unit}`;
        expect(parseQuantity(canonicalQuantity(text))).toBe(parseQuantity(text) ?? "a quantity");
      },
    ),
  );
});
