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

test("a union that Kubernetes cannot describe is refused, by its path", () => {
  const Backup = backupWith({ to: z.array(z.union([z.string(), z.boolean()])) });
  expect(() => Backup.definition()).toThrow(".spec.to[]: a custom resource can have no union");
});
