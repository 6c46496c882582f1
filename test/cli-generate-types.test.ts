import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { MANIFEST_YAML } from "../src/documents/dialects.ts";
import { parseDocuments } from "../src/documents/read.ts";
import { servedKindsIn } from "../src/resources/typegen/input.ts";
import { moduleOf } from "../src/resources/typegen/module.ts";
import { ROOT, startNode, trimtab } from "./support/cli.ts";
import { folderWith, sandbox } from "./support/helpers.ts";
import { compileAsProject } from "./support/project.ts";

const WEBSITE = readFileSync(`${ROOT}/examples/website-crd.yaml`, "utf8");
const STRICTEST = { noUnusedLocals: true, exactOptionalPropertyTypes: true, verbatimModuleSyntax: true };

const object = (properties, rest) => ({ type: "object", properties, ...rest });
const version = (name, root, rest) => ({
  name,
  served: true,
  storage: true,
  schema: { openAPIV3Schema: root },
  ...rest,
});
const definition = (kind, versions, group = "example.com") => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  spec: { group, scope: "Cluster", names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
});
const generate = (text) => moduleOf(servedKindsIn(parseDocuments(text, "crd.yaml", "the file", MANIFEST_YAML)));
const kindsIn = (module) => Array.from(module.matchAll(/^export const (\w+)/gm), ([, name]) => name);

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };
const WIDGET = object(
  {
    metadata: { type: "object" },
    spec: object(
      {
        mode: { type: "string", enum: ["on", 'a"b', null], nullable: true, default: "on" },
        levels: { type: "array", items: { type: "integer", enum: [-1, 2] } },
        port: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }] },
        any: OPEN,
        open: object({ known: { type: "boolean" } }, OPEN),
        empty: { type: "object" },
        template: { type: "object", "x-kubernetes-embedded-resource": true, ...OPEN },
        limits: { type: "object", additionalProperties: object({ max: { type: "number" } }, { required: ["max"] }) },
        "a-b": object({ x: { type: "string" } }),
        aB: object({ x: { type: "integer" } }),
      },
      { required: ["levels"] },
    ),
  },
  { required: ["spec"], ...OPEN },
);

const USES = `
import { connect } from "trimtab";
import { Website, type Widget, type WidgetSpec as Spec, WidgetV1beta1 } from "./kinds.ts";
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
type Of<Key extends keyof Spec> = Required<Spec>[Key];
export const proofs: [
  Same<Widget["spec"], Spec>,
  Same<Widget["metadata"]["uid"], string>,
  Same<Spec["mode"], "on" | 'a"b' | null | undefined>,
  Same<Spec["levels"], (-1 | 2)[]>,
  Same<Of<"port">, number | string>,
  Same<Of<"any">, unknown>,
  Same<Of<"open">["known"], boolean | undefined>,
  Same<Of<"open">["other"], unknown>,
  Same<Of<"empty">["other"], never>,
  Same<Of<"template">["kind"], string>,
  Same<NonNullable<Of<"template">["metadata"]>["name"], string | undefined>,
  Same<Of<"limits">["cpu"]["max"], number>,
  Same<Of<"a-b">["x"], string | undefined>,
  Same<Of<"aB">["x"], number | undefined>,
][number] extends true ? true : never = true;
const client = await connect();
await client.create(Website, { metadata: { name: "blog" }, spec: { image: "blog:1" } });
const { spec } = await client.get(Website.select({ spec: { replicas: true } }), { name: "blog" });
console.log(spec.replicas, WidgetV1beta1.resource.apiVersion, WidgetV1beta1.resource.namespaced);
`;

test("files and standard input give a module whose types are exact, and whose kinds work on a cluster", async () => {
  const widget = definition("Widget", [version("v1beta1", object({}), { storage: false }), version("v1", WIDGET)]);
  const list = { kind: "List", items: [{ apiVersion: "v1", kind: "Service" }, widget] };
  const made = await trimtab(["generate", "types", "examples/website-crd.yaml", "-"], {}, JSON.stringify(list)).ended;
  expect(made).toMatchObject({ code: 0, stderr: "" });
  const path = folderWith({ "kinds.ts": made.stdout, "uses.ts": USES });
  expect(compileAsProject(path(), STRICTEST)).toBe("");
  const cluster = await sandbox();
  await cluster.load(WEBSITE);
  const used = await startNode([path("uses.js")], { KUBECONFIG: await cluster.kubeconfig() }).ended;
  expect(used).toEqual({ code: 0, stdout: "1 example.com/v1beta1 false\n", stderr: "" });
});

test("any names and text give a module that compiles, and that holds them as they were", async () => {
  const awkward = ["*/", "/*", '"', "'", "`${", "\\", "\n", "\r", "\u2028", "\u2029", "\u202e", "é", "-", "1"];
  const words = ["@ts-expect-error", "__proto__", "constructor", "class", "Object", "Draft", "Body", "spec", "a", "A"];
  const text = fc.string({ unit: fc.constantFrom(...awkward, ...words), minLength: 1, maxLength: 3 });
  const common = { description: text, nullable: fc.boolean(), default: text };
  const { struct } = fc.letrec((tie) => ({
    node: fc.oneof(
      { maxDepth: 3 },
      fc.record({ ...common, type: fc.constantFrom("string", "integer"), enum: fc.array(text, { maxLength: 2 }) }),
      fc.record({ ...common, type: fc.constant("array"), items: tie("node") }),
      fc.record({ ...common, type: fc.constant("object"), additionalProperties: tie("node") }),
      tie("struct"),
    ),
    struct: fc.record({
      ...common,
      type: fc.constant("object"),
      properties: fc.dictionary(text, tie("node"), { maxKeys: 4 }),
      "x-kubernetes-embedded-resource": fc.boolean(),
      "x-kubernetes-preserve-unknown-fields": fc.boolean(),
    }),
  }));
  const definitions = fc
    .sample(fc.tuple(text, text, struct), 150)
    .map(([kind, name, root], at) =>
      definition(kind, [version(name, root, { deprecated: true, deprecationWarning: name })], `g.${at}`),
    );
  const module = generate(JSON.stringify(definitions));
  expect(module).not.toMatch(/[\r\u2028\u2029\u202e]/);
  const path = folderWith({ "kinds.ts": module });
  expect(compileAsProject(path(), STRICTEST)).toBe("");
  const print = `console.log(JSON.stringify(Object.values(await import(process.argv[1])).map((it) => it.resource)))`;
  const { stdout } = await startNode(["--input-type=module", "-e", print, path("kinds.js")]).ended;
  expect(new Map(JSON.parse(stdout).map(({ apiVersion, kind }) => [apiVersion, kind]))).toEqual(
    new Map(definitions.map(({ spec }) => [`${spec.group}/${spec.versions[0].name}`, spec.names.kind])),
  );
});

test("the stored version has the kind's name, and every other served one has a name of its own", () => {
  const root = object({ spec: object({ a: { type: "string" } }) });
  const old = [version("v1alpha1", root, { served: false, storage: false }), version("v2", root, { storage: false })];
  const definitions = [
    definition("Bucket", [...old, version("v1", root)], "s3.example.com"),
    definition("Bucket", [version("v1", root)], "storage.example.com"),
    definition("BucketSpec", [version("v1", root)]),
  ];
  const module = generate(definitions.map((it) => stringify(it)).join("---\n"));
  expect(kindsIn(module)).toEqual(["BucketV2", "Bucket", "StorageBucket", "BucketSpec"]);
  expect(module).toContain("export interface BucketBody {\n  spec?: BucketSpec2;\n}");
});

test("descriptions and defaults become doc comments", () => {
  const root = object({ every: { type: "string", description: "As in */5.\nAsk @ops.", default: "1h" } });
  expect(generate(JSON.stringify(definition("Job", [version("v1", root)])))).toContain(
    '  /**\n   * As in *\\/5.\n   * Ask \\@ops.\n   * @default "1h"\n   */\n  every?: string;',
  );
});

test("a 64-bit integer keeps its digits in a default, and leaves an enum a number", () => {
  const field = "size: { type: integer, default: 9223372036854775807, enum: [1, 9223372036854775807] }";
  expect(generate(WEBSITE.replace("image: { type: string }", field))).toContain(
    "  /** @default 9223372036854775807 */\n  size?: number;",
  );
});

test("a definition gives the same module however it is saved or listed", () => {
  const [{ value }] = parseDocuments(WEBSITE, "", "", MANIFEST_YAML);
  const forms = [
    WEBSITE.replaceAll("\n", "\r\n"),
    `---\n# Source: chart\n---\n${WEBSITE}---\n${WEBSITE}---\n`,
    JSON.stringify(value, null, "\t"),
    JSON.stringify({ kind: "CustomResourceDefinitionList", items: [{ spec: value.spec }] }),
  ];
  for (const form of forms) expect(generate(form)).toBe(generate(WEBSITE));
});

const IMAGE = "crd.yaml:26: spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.image";

test.for([
  ["k8s.io/v1", "k8s.io/v1beta1", "crd.yaml:1: apiVersion: got 'apiextensions.k8s.io/v1beta1', expected apiext"],
  ["kind: Custom", "kind: custom", "crd.yaml:2: kind: got 'customResourceDefinition', expected CustomResourceDef"],
  ["scope: Namespaced", "scope: Global", "crd.yaml:7: spec.scope: got 'Global', expected Namespaced or Cluster"],
  [", plural: websites", "", "crd.yaml:8: spec.names.plural: got nothing, expected a name"],
  ["image: { type: string }", "image: { type: text }", `${IMAGE}.type: got 'text', expected one of object, array,`],
  ["image: { type: string }", "image: { typ: string }", `${IMAGE}.type: got nothing, expected one of`],
  ["image: { type: string }", "image: string", `${IMAGE}: got 'string', expected a map`],
  ["image: { type: string }", "image: { type: array }", `${IMAGE}.items: got nothing, expected the schema`],
  ["image: { type: string }", "image: { $ref: a }", `${IMAGE}.$ref: got 'a', expected none`],
  ["image: { type: string }", "image: &a { type: array, items: *a }", "crd.yaml:26: an alias is inside the value"],
  [/$/, `---\n${WEBSITE.replace("Namespaced", "Cluster")}`, "websites.example.com is defined otherwise at crd.yaml:1"],
])("a fault is named with its place, its value and what is allowed: %#", ([from, to, message]) => {
  expect(() => generate(WEBSITE.replace(from, to))).toThrow(message);
});

test.for([
  [[], "got no file, expected a file"],
  [["--out=a.ts"], "got --out=a.ts, expected a file"],
  [["examples/website-crd.yaml", "absent.yaml"], "cannot read the definitions in absent.yaml"],
  [["examples/website-blog.yaml"], "examples/website-blog.yaml: expected an object of kind CustomResourceDefinition"],
  [["-"], "(standard input):1: the document: got 'hello', expected a map"],
])("bad input prints no module and exits with 2: %j", async ([args, message]) => {
  const ended = await trimtab(["generate", "types", ...args], {}, "hello").ended;
  expect(ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});
