import fc from "fast-check";
import { expect, test } from "vitest";
import { share } from "./share.ts";
import { Store } from "./store.ts";

// Few names and values, so that parts are often equal.
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("null", "0", '"0"', '""', "false", "[]", "{}"),
    fc.array(tie("json"), { maxLength: 2 }).map((items) => `[${items}]`),
    fc
      .array(fc.tuple(fc.constantFrom("0", "a", "length", "__proto__"), tie("json")), { maxLength: 2 })
      .map((fields) => `{${fields.map(([name, value]) => `"${name}":${value}`)}}`),
  ),
}));
function canonical(value) {
  if (typeof value !== "object" || !value) return JSON.stringify(value);
  const parts = Object.entries(value).map(([name, it]) => `${name}:${canonical(it)}`);
  return Array.isArray(value) ? `[${parts}]` : `{${parts.sort()}}`;
}

test("sharing changes the meaning of neither side, and keeps equal values once", () => {
  fc.assert(
    fc.property(json, json, (text, likeText) => {
      const like = JSON.parse(likeText);
      const shared = share(JSON.parse(text), like);
      expect([canonical(shared), canonical(like)]).toEqual([text, likeText].map((it) => canonical(JSON.parse(it))));
      expect(share(JSON.parse(likeText), like)).toBe(like);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("an object shares what it can with its last version, and with the object before it", () => {
  const store = new Store();
  const put = (name, image, phase) => {
    store.apply({ type: "MODIFIED", object: { metadata: { name }, spec: { image }, status: { phase } } }, []);
    return store.objects.get(name);
  };
  const [a, b] = [put("a", "one", "Pending"), put("b", "two", "Running")];
  const later = put("a", "one", "Running");
  expect([later.spec === a.spec, later.status === b.status, a.status]).toEqual([true, true, { phase: "Pending" }]);
});
