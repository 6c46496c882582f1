import { CustomResourceDefinition, defineResource, schemas } from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { Memcached } from "../../examples/operator/operator.ts";
import { generatedAccount } from "../support/chart.ts";
import { kubectlFor, ROOT, startNode } from "../support/cli.ts";
import { conditionOf, folderWith, recordingLog } from "../support/helpers.ts";

let cluster;
beforeAll(async () => {
  cluster = await startCluster({
    real: true,
    standIns: [],
    apiServerFlags: ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"],
  });
  // That plugin learns of the kinds at its first use, and then only every 30 s.
  await cluster.load(`${ROOT}/examples/website-crd.yaml`);
});
afterAll(() => cluster.stop());

const kindOf = (kind, rest) =>
  defineResource({ apiVersion: "example.com/v1", kind, plural: `${kind.toLowerCase()}s`, ...rest });
const kubectl = async (command, input) => kubectlFor(await cluster.kubeconfig(), folderWith()())(command, input);

const Port = z.object({ name: z.string(), port: z.int() }).meta({ id: "Port" });
const Store = z.discriminatedUnion("type", [
  z.object({ type: z.literal("s3"), bucket: z.string(), region: z.string().default("eu") }),
  z.object({ type: z.literal("disk"), path: z.string() }),
]);
const port = { name: "a", port: 1 };

/** A schema, values that the server must keep as they are, and values that it must refuse. */
const FIELDS = {
  enum: [z.enum(["a", "b"]), ["a"], ["c", 1]],
  literal: [z.literal(3), [3], [4]],
  literals: [z.union([z.literal("a"), z.literal("b")]), ["a", "b"], ["c"]],
  mixedLiterals: [z.literal([1, "a", null]), [1, "a", null], [2]],
  nullable: [z.string().nullable(), [null, "a"], [1]],
  nullableEnum: [z.enum(["a"]).nullable(), [null, "a"], ["b"]],
  orNull: [z.union([z.int(), z.null()]), [null, 1], ["a"]],
  intOrString: [z.union([z.int(), z.string()]).nullable(), [1, "a", null], [true]],
  record: [z.record(z.string(), z.int()), [{ a: 1 }], [{ a: "b" }]],
  enumRecord: [z.record(z.enum(["a", "b"]), z.int()), [{ a: 1, b: 2 }], [{ a: 1 }]],
  looseRecord: [z.looseRecord(z.string().regex(/^a/), z.int()), [{ a: 1, b: "c" }], [1]],
  annotated: [
    z
      .string()
      .describe("Text")
      .meta({ examples: ["a"], deprecated: true, mine: 1 })
      .readonly(),
    ["a"],
    [1],
  ],
  datetime: [z.iso.datetime({ offset: true }), ["2030-01-01T00:00:00+01:00"], ["2030-01-01"]],
  localTime: [z.iso.datetime({ local: true }), ["2030-01-01T00:00:00"], ["noon"]],
  date: [z.iso.date(), ["2030-01-01"], ["2030-02-30"]],
  duration: [z.iso.duration(), ["P1Y", "PT5M"], [1]],
  url: [z.url(), ["https://example.com/a?b"], ["example"]],
  email: [z.email(), ["a@example.com"], ["a"]],
  hostname: [z.hostname(), ["db", "db.example.com"], ["a b"]],
  uuid: [z.uuid(), ["123e4567-e89b-42d3-a456-426614174000"], ["a"]],
  cidr: [z.cidrv4(), ["10.0.0.0/8"], ["10.0.0.0"]],
  ipv6: [z.ipv6(), ["::1"], ["a"]],
  base64: [z.base64(), ["aGk="], ["a"]],
  emoji: [z.emoji(), ["⛵"], [1]],
  regex: [z.string().regex(/^(?<a>[a-z]+)\/\d{1,3}\p{Lu}$/u), ["a/1É"], ["a/1e"]],
  patterns: [z.string().startsWith("a.").endsWith("z"), ["a.z"], ["abz", "a.b"]],
  tuple: [z.tuple([z.int(), z.int()]), [[1, 2]], [[1], [1, "a"]]],
  strict: [z.strictObject({ a: z.int() }), [{ a: 1 }], [{ a: 1, b: 1 }]],
  loose: [z.looseObject({ a: z.int() }), [{ a: 1, b: { c: 1 } }], [{ b: 1 }]],
  catchall: [z.object({ a: z.int() }).catchall(z.string()), [{ a: 1, b: "c" }], [{ a: "b" }]],
  both: [z.object({ a: z.int() }).and(z.object({ b: z.int() })), [{ a: 1, b: 1 }], [{ a: 1 }]],
  tagged: [
    Store,
    [
      { type: "s3", bucket: "b" },
      { type: "disk", path: "/" },
    ],
    [{ type: "disk", bucket: "b" }, { type: "tape" }],
  ],
  reused: [z.object({ a: Port, b: Port.describe("B").nullable() }), [{ a: port, b: null }], [{ a: {}, b: port }]],
  between: [z.number().gt(0).lt(1), [0.5], [0, 1]],
  positive: [z.int().positive(), [1, 2 ** 40], [0, 1.5]],
  listMap: [schemas.listMap(Port, "name").max(2), [[port]], [[port, { ...port, port: 2 }]]],
  listSet: [schemas.listSet(z.string()), [["a", "b"]], [["a", "a"]]],
  atomic: [schemas.atomic(Port), [port], [{}]],
  embedded: [
    schemas.embeddedResource,
    [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: { a: "b" } }],
    [{ kind: "ConfigMap" }],
  ],
};

describe("a resource defined in zod", () => {
  const shape = Object.fromEntries(Object.entries(FIELDS).map(([name, [schema]]) => [name, schema.optional()]));
  const Sample = kindOf("Sample", { spec: z.object(shape) });
  const Volume = kindOf("Volume", {
    spec: z
      .object({
        class: z
          .string()
          .max(20)
          .default("ssd")
          .check(schemas.rule("self == oldSelf", { message: "is immutable" })),
        size: z
          .int()
          .check(
            schemas.rule("self >= oldSelf", { messageExpression: "'cannot shrink from %d'.format([oldSelf])" }),
            schemas.rule("oldSelf.hasValue() || self <= 10", { optionalOldSelf: true, message: "starts small" }),
          ),
        used: z.int().default(0),
      })
      .check(schemas.rule("self.used <= self.size", { fieldPath: ".used", reason: "FieldValueForbidden" })),
    rules: [{ rule: "self.metadata.name.startsWith('v-')", message: "the name must start with v-" }],
  });

  test("gives a CRD that kubectl applies without a warning", async () => {
    const items = [Sample, Volume, Memcached].map((kind) => kind.definition());
    const output = await kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    expect(output).toMatch(/^(\S+ created\n){3}$/);
    // A definition is served a moment after it is created.
    await cluster.until(() => cluster.client.create(Sample, { metadata: { name: "first" }, spec: {} }));
  });

  test.concurrent.for(Object.keys(FIELDS))("is checked by the server as by zod: %s", async (name) => {
    const [, good, bad] = FIELDS[name];
    const create = (value) =>
      cluster.client
        .with({ strict: true })
        .create(Sample, { metadata: { generateName: "s" }, spec: { [name]: value } });
    await Promise.all([
      ...good.map(async (value) => {
        const stored = await create(value);
        expect(stored.spec).toEqual({ [name]: value });
        expect(() => Sample.readSpec(stored)).not.toThrow();
      }),
      ...bad.map((value) => expect(create(value)).rejects.toThrow(`spec.${name}`)),
    ]);
  });

  test("has its CEL rules enforced, on fields, on changes and on the root", async () => {
    const create = (name, spec) => cluster.client.create(Volume, { metadata: { name }, spec });
    const change = (spec) => cluster.client.patch(Volume, { name: "v-a" }, { merge: { spec } });
    const [volume] = await Promise.all([
      create("v-a", { size: 5 }),
      expect(create("b", { size: 5 })).rejects.toThrow("the name must start with v-"),
      expect(create("v-b", { size: 11 })).rejects.toThrow(/spec.size: .*starts small/),
      expect(create("v-b", { size: 5, used: 6 })).rejects.toThrow("spec.used: Forbidden"),
    ]);
    expect(volume.spec).toEqual({ class: "ssd", size: 5, used: 0 });
    await expect(change({ class: "hdd" })).rejects.toThrow(/spec.class: .*is immutable/);
    await expect(change({ size: 4 })).rejects.toThrow("cannot shrink from 5");
    expect((await change({ size: 20 })).spec.size).toBe(20);
  });

  test("is scaled and shown by kubectl, as the example operator's is, which runs with only its generated rights", async () => {
    const generate = (args) => startNode(["--import=tsx", "dist/cli/main.js", ...args]);
    const account = { name: "memcached-operator", generate };
    const KUBECONFIG = await generatedAccount(cluster, ["examples/operator/operator.ts"], account);
    const operator = startNode(["--import=tsx", "examples/operator/main.ts"], { KUBECONFIG });
    await kubectl(`apply -f ${ROOT}/examples/operator/sessions.yaml`);
    await kubectl("scale memcached/sessions --replicas=3");
    await expect(kubectl("scale memcached/sessions --replicas=99")).rejects.toThrow("at most 16384 MiB in all");
    await cluster.until(
      async () =>
        conditionOf(await cluster.client.get(Memcached, { name: "sessions" }), "Ready").observedGeneration === 2,
    );
    expect(await kubectl("get mc")).toMatch(/^NAME +REPLICAS +READY +AGE\nsessions +3 +False +\d+s\n$/);
    expect(await kubectl("get deployment sessions -o jsonpath={.spec.replicas}")).toBe("3");
    const scale = await cluster.client.subresource(Memcached, { name: "sessions" }, "scale");
    expect(scale.status.selector).toBe("example.com/memcached=sessions");
    expect((await operator.stop()).stderr).not.toMatch(/"level":"(warn|error)"/);
  });
});

test("the README's operator works under the rights that generate rbac gives it", async () => {
  const generate = (args) => startNode(["--import=tsx", "dist/cli/main.js", ...args]);
  const KUBECONFIG = await generatedAccount(cluster, ["examples/website.ts"], { name: "website-operator", generate });
  await cluster.load(`${ROOT}/examples/website-blog.yaml`);
  const operator = startNode(["--import=tsx", "examples/website.ts"], { KUBECONFIG });
  await cluster.until(async () => (await kubectl("get website blog -o jsonpath={.status.readyReplicas}")) === "0");
  expect(await kubectl("get deployment blog -o jsonpath={.metadata.ownerReferences[0].kind}")).toBe("Website");
  expect((await operator.stop()).stderr).not.toMatch(/"level":"(warn|error)"/);
});

test("a controller waits for an optional kind, and again when its definition is deleted and put back", async () => {
  const Late = kindOf("Late", { spec: z.object({}), optional: { hint: "Install it." } });
  const log = recordingLog();
  const seen = [];
  const { manager } = await cluster.run(
    (manager) => manager.controller(Late).reconcile(({ metadata }) => void seen.push(metadata.name)),
    // The shortest waits between tries.
    { log, random: () => 0 },
  );
  const hints = () => log.lines.filter(({ message }) => message.endsWith("Install it.")).length;
  for (const [at, name] of ["first", "second"].entries()) {
    await cluster.until(() => hints() === at + 1);
    expect(manager.problems()).toEqual([]);
    await cluster.load(Late.definition(), { apiVersion: "example.com/v1", kind: "Late", metadata: { name }, spec: {} });
    await cluster.until(() => seen.includes(name));
    expect(
      manager
        .watch(Late)
        .list()
        .map(({ metadata }) => metadata.name),
    ).toEqual([name]);
    if (at === 0) await cluster.client.delete(CustomResourceDefinition, Late.definition());
  }
  expect([seen, hints(), manager.problems()]).toEqual([["first", "second"], 2, []]);
});
