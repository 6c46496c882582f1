import fc from "fast-check";
import { defineResource, InvalidSpecError, schemas, values } from "trimtab";
import { expect, test } from "vitest";
import * as z from "zod";
import { sandbox } from "../../test/support/helpers.ts";

const backupWith = (spec) =>
  defineResource({
    apiVersion: "example.com/v1",
    kind: "Backup",
    plural: "backups",
    spec: z.object(spec),
    status: z.object({}),
  });

test("the server defaults, prunes and checks by a resource's schema, and readSpec does the rest", async () => {
  const Backup = backupWith({
    every: schemas.storedAs(z.string(), values.duration()).prefault("1h"),
    copies: z.int().min(1).optional(),
    atOnce: schemas.countOrPercent.optional(),
    labels: z.record(z.string(), z.string()).optional(),
    open: z.looseObject({}).optional(),
    any: z.unknown().optional(),
  });
  const cluster = await sandbox();
  await cluster.load(Backup.definition());
  const create = (spec) => cluster.client.create(Backup, { metadata: { generateName: "b" }, spec });
  const kept = { atOnce: "50%", labels: { a: "b" }, open: { a: { b: 1 } }, any: [1] };
  const backup = await create({ ...kept, unknown: 1 });
  const { every, atOnce } = Backup.readSpec(backup);
  expect([backup.spec, every, atOnce(5), atOnce(1)]).toEqual([{ ...kept, every: "1h" }, 3_600_000, 2, 1]);
  await expect(create({ copies: 0 })).rejects.toThrow("spec.copies");
  const bad = await create({ every: "daily", atOnce: "101%" });
  expect(() => Backup.readSpec(bad)).toThrow(InvalidSpecError);
  expect(() => Backup.readSpec(bad)).toThrow(
    /^spec.every: got "daily", expected a duration.*; spec.atOnce: got "101%"/,
  );
});

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});

test.for([
  [
    z.array(z.union([z.string(), z.boolean()])),
    "[]: a custom resource can have no union or tuple of boolean and string",
  ],
  [z.tuple([z.string(), z.boolean()]), "[]: a custom resource can have no union or tuple"],
  [z.union([z.object({ a: z.int() }), z.object({ a: z.boolean() })]), ".a: a custom resource can have no union"],
  [z.union([z.int().check(schemas.rule("self > 1")), z.string()]), ": put a CEL rule on the whole union"],
  [z.object({ at: z.date().optional() }), ".at: Date cannot be represented"],
  [z.record(z.string(), z.bigint()), ".*: BigInt cannot be represented"],
  [Tree, ": a custom resource's schema cannot contain itself"],
  [Tree.describe("A tree").nullable(), ".children: a custom resource's schema cannot contain itself"],
  [z.string().regex(/^(?!kube-)/), ": the API server cannot read (?! in /^(?!kube-)/"],
  [z.string().regex(/(a)\1/).optional(), ": the API server cannot read \\1"],
  [z.string().regex(/a{1,1001}/), ": the API server cannot read {1,1001}"],
  [z.string().regex(/abc/i).max(9), ": the API server cannot read the flag i"],
  [z.string().and(z.int()), ": a custom resource can have no intersection"],
  [z.string().meta({ "x-kubernetes-validation": [] }), ": got the marker x-kubernetes-validation, expected one of"],
])("what Kubernetes cannot describe is refused by its path: %#", ([to, why]) => {
  expect(() => backupWith({ to }).definition()).toThrow(`Backup.spec.to${why}`);
});

test("a scale path that names no field is refused", () => {
  const scale = { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" };
  const spec = z.object({ replicas: z.int() });
  const Pool = defineResource({ apiVersion: "example.com/v1", kind: "Pool", plural: "pools", spec, scale });
  expect(() => Pool.definition()).toThrow('Pool: scale.statusReplicasPath: got ".status.replicas"');
});

test("each CEL rule reaches the CRD once, however its schema is wrapped or derived afterwards", () => {
  const steps = {
    rule: (schema, at) => schema.check(schemas.rule(`rule ${at}`)),
    optional: (schema) => schema.optional(),
    nullable: (schema) => schema.nullable(),
    describe: (schema) => schema.describe("text"),
    id: (schema, at) => schema.meta({ id: `id${at}` }),
    refine: (schema) => schema.refine(() => true),
    readonly: (schema) => schema.readonly(),
    prefault: (schema) => schema.prefault({}),
    transform: (schema) => schema.transform((it) => it),
    extend: (schema, at) => schema.extend?.({ [`field${at}`]: z.int() }) ?? schema,
  };
  fc.assert(
    fc.property(fc.array(fc.constantFrom("rule", ...Object.keys(steps))), (names) => {
      const to = names.reduce((schema, name, at) => steps[name](schema, at), z.object({}));
      const { spec } = backupWith({ to, again: to }).definition().spec.versions[0].schema.openAPIV3Schema.properties;
      const given = names.flatMap((name, at) => (name === "rule" ? { rule: `rule ${at}` } : []));
      for (const field of Object.values(spec.properties))
        expect(field["x-kubernetes-validations"] ?? []).toEqual(given);
    }),
    { numRuns: 500 },
  );
});

test("rules given as metadata add to those of the schemas inside", () => {
  const inner = z.string().pipe(z.string().check(schemas.rule("inner")));
  const to = inner.optional().meta({ "x-kubernetes-validations": [{ rule: "outer" }] });
  const { spec } = backupWith({ to }).definition().spec.versions[0].schema.openAPIV3Schema.properties;
  expect(spec.properties.to["x-kubernetes-validations"]).toEqual([{ rule: "outer" }, { rule: "inner" }]);
});
