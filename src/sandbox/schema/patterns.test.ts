import fc from "fast-check";
import { CustomResourceDefinition, defineResource } from "trimtab";
import { expect, test } from "vitest";
import * as z from "zod";
import { sandbox } from "../../../test/support/helpers.ts";
import { foreignPartOf } from "../../resources/patterns.ts";
import { patternErrorOf } from "./patterns.ts";

const tagWith = (text) =>
  defineResource({ apiVersion: "example.com/v1", kind: "Tag", plural: "tags", spec: z.object({ text }) });
const definitionWith = (schema) => {
  const definition = structuredClone(tagWith(z.string()).definition());
  Object.assign(definition.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.text, schema);
  return definition;
};

test("the sandbox enforces a Unicode category that defineResource emits", async () => {
  const cluster = await sandbox();
  const Tag = tagWith(z.string().regex(/^\p{L}+$/u));
  await cluster.load(Tag.definition());
  const create = (text) => cluster.client.create(Tag, { metadata: { generateName: "tag-" }, spec: { text } });
  expect((await create("Größe")).spec.text).toBe("Größe");
  await expect(create("p{L}")).rejects.toThrow("should match");
});

test.for([
  ["(?i)^abc$", "ABC", "abd"],
  ["^[[:alpha:]]+\\z", "abc", "a]"],
  ["b", "abc", "ac"],
])("the pattern %s is read as Go reads it", async ([pattern, good, bad]) => {
  const cluster = await sandbox();
  await cluster.load(definitionWith({ pattern }));
  const create = (text) => cluster.client.create(tagWith(z.string()), { metadata: { name: "a" }, spec: { text } });
  await expect(create(bad)).rejects.toThrow("should match");
  expect((await create(good)).spec.text).toBe(good);
});

test.for([
  [{ pattern: "^(?!kube-)" }, "[text].pattern"],
  [{ allOf: [{ pattern: "a" }, { pattern: "(" }] }, "[text].allOf[1].pattern"],
])("a definition with a pattern that Go cannot compile is invalid: %j", async ([schema, field]) => {
  const { client } = await sandbox();
  await expect(client.create(CustomResourceDefinition, definitionWith(schema))).rejects.toMatchObject({
    code: 422,
    message: expect.stringContaining(`${field}: Invalid value`),
  });
});

test("the sandbox compiles every pattern that defineResource accepts", () => {
  const parts =
    String.raw`a z é - . ^ $ | * + ? ( ( ) ) (?: (?= (?<! (?<name> (?<$a> [ [^ ] ] { } {2} {40} {30,} {0,600} {1001}
    \b \B \d \W \s \0 \1 \- \/ \] \é \v \cA \k \x4 \x41 \x{41} \u0041 \p{L} \P{Nd} \p{X} \p{Letter} \pL`.split(/\s+/);
  const isJavaScript = (pattern) => {
    try {
      return !!new RegExp(pattern);
    } catch {
      return false;
    }
  };
  const accepted = fc
    .array(fc.constantFrom(...parts), { minLength: 1, maxLength: 8 })
    .map((chosen) => chosen.join(""))
    .filter((pattern) => isJavaScript(pattern) && !foreignPartOf(pattern));
  fc.assert(
    fc.property(accepted, (pattern) => {
      expect(patternErrorOf({ pattern })).toBeUndefined();
    }),
    { numRuns: 3000 },
  );
});

test.for([
  ["[\\b]", "\\b"],
  ["[a-\\d]", "a-\\d"],
  ["\\x4", "\\x"],
  ["(a{40}b){40}", "{40}"],
  ["(?<$a>b)", "(?<$a>"],
  ["[^]", "[^]"],
])("defineResource and the sandbox both refuse %s", ([pattern, part]) => {
  expect(() => tagWith(z.string().regex(new RegExp(pattern))).definition()).toThrow(`cannot read ${part} in`);
  expect(patternErrorOf({ pattern })).toBeDefined();
});
