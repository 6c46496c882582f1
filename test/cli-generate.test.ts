import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ROOT, trimtab } from "./support/cli.ts";
import { folderWith } from "./support/helpers.ts";

const IMPORTS = `
import { ConfigMap, createManager, defineResource, Node, Secret } from "${pathToFileURL(`${ROOT}dist/index.js`)}";
import * as z from "${pathToFileURL(`${ROOT}node_modules/zod/index.js`)}";
const define = (spec) => defineResource({ apiVersion: "example.com/v1", kind: "Site", plural: "sites", spec, status: z.object({}) });`;

const OPERATOR = `${IMPORTS}
export const Site = define(z.object({ mode: z.enum(["on", "off"]) }));
export { Site as Alias, Secret };
export default async (manager) =>
  manager.controller(Site).owns(ConfigMap)
    .reads(Secret.where({ namespace: "certs", fields: "metadata.name=tls" })).mayNeed(Node, ["get"]).reconcile(() => {});`;

const moduleWith = (source) => folderWith({ "my operator.mjs": source })("my operator.mjs");

async function generate(...args) {
  const { stdout, stderr, code } = await trimtab(["generate", ...args]).ended;
  expect([code, stderr]).toEqual([0, ""]);
  return parseAllDocuments(stdout, { version: "1.1" }).map((document) => document.toJS());
}

const linesOf = (objects) =>
  objects.flatMap(({ metadata, rules = [] }) =>
    rules.map((it) =>
      [metadata.namespace ?? "cluster", it.resources, it.resourceNames, it.verbs].filter(Boolean).join(" "),
    ),
  );

test("crds prints each kind that a module defines, once, as kubectl reads it", async () => {
  const [definition, ...others] = await generate("crds", moduleWith(OPERATOR));
  const { mode } = definition.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  expect([definition.metadata.name, mode.enum, others]).toEqual(["sites.example.com", ["on", "off"], []]);
});

test("rbac grants what a module's controllers declare, and nothing else", async () => {
  expect(linesOf(await generate("rbac", moduleWith(OPERATOR), "--name=sites", "--namespace=ops"))).toEqual([
    "cluster events create,patch",
    "cluster nodes get",
    "cluster configmaps list,watch,create,patch",
    "cluster sites list,watch",
    "cluster sites/status patch",
    "cluster sites/finalizers update",
    "certs secrets tls list,watch",
    "ops leases create",
    "ops leases sites get,update",
  ]);
});

test.for([
  ["waits for it", "await main()"],
  ["does not wait for it", "main()"],
  ["reads its flags and prints", "if (process.argv.length > 2) throw 1; console.log('up'); await main()", "up\n"],
  ["looks up the program's path", "(await import('node:fs')).realpathSync(process.argv[1]); await main()"],
  ["leaves a timer running", "setInterval(() => {}, 1000); await main()"],
])("rbac takes the options of a module that runs its own manager and %s", async ([, ending, printed = ""]) => {
  const source = `${IMPORTS}
    async function main() {
      const manager = await createManager({ name: "own", namespace: "a", kubeconfig: "/no/such/file" });
      manager.controller(Secret).owns(ConfigMap).reconcile(() => {});
      await manager.run();
    }
    ${ending}`;
  const { stdout, stderr, code } = await trimtab(["generate", "rbac", moduleWith(source), "--namespace=ops"]).ended;
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  expect([code, stderr]).toEqual([0, printed]);
  expect([objects[0].metadata, linesOf(objects)]).toEqual([
    { name: "own", namespace: "ops" },
    [
      "a events create,patch",
      "a secrets list,watch",
      "a configmaps list,watch,create,patch",
      "a secrets/finalizers update",
      "ops leases create",
      "ops leases own get,update",
    ],
  ]);
});

test("a manager that keeps to a namespace gets the cluster's rights only for what is in none", async () => {
  const lines = linesOf(
    await generate("rbac", moduleWith(OPERATOR), "--name=sites", "--watch-namespace=a", "--leader-elect=false"),
  );
  expect(lines.filter((it) => !it.startsWith("a "))).toEqual(["cluster nodes get", "certs secrets tls list,watch"]);
});

test("the built-in controllers' rights follow their settings", async () => {
  const flags = ["rbac", "--controllers=podgc", "--pod-gc-sweeps=terminated"];
  expect(linesOf(await generate(...flags, "--dry-run"))).toEqual(["cluster pods list,watch"]);
  const shard = await generate(...flags, "--terminated-pod-gc-threshold=0", "--shard=a", "--shard-namespaces=a");
  expect([shard[0].metadata, linesOf(shard)]).toEqual([
    { name: "trimtab-a", namespace: "kube-system" },
    [
      "a events create,patch",
      "a pods list,watch,delete",
      "kube-system leases list,create",
      "kube-system leases trimtab-a get,update",
      "kube-system leases trimtab-claim.kube-system.trimtab-a patch",
    ],
  ]);
});

test.for([
  ["crds", "export const a = 1", /operator.mjs exports no kind from defineResource/],
  ["crds", "export {", /cannot import .*operator.mjs: /],
  [
    "crds",
    `${IMPORTS} export const [a, b] = [define(z.object({})), define(z.object({}))]`,
    /two kinds for sites.example.com/,
  ],
  ["rbac --name=a", "export const a = 1", /operator.mjs needs a default export/],
  [
    "crds",
    `${IMPORTS} await (await createManager({ name: "a", kubeconfig: "/no/such/file" })).run()`,
    /runs its manager as it is imported/,
  ],
  ["rbac --name=a", OPERATOR.replace('"get"', '"read"'), /"read" is not a verb/],
  ["rbac", OPERATOR, /give --name/],
  ["rbac --name=A", OPERATOR, /--name: got "A"/],
  [
    "rbac --name=a",
    "export default ({ client }) => client.request('/api')",
    /it sent a request, and generate has no cluster/,
  ],
])("%s refuses a module that it cannot use, and prints nothing: case %#", async ([command, source, message]) => {
  const [name, ...flags] = command.split(" ");
  const ending = await trimtab(["generate", name, moduleWith(source), ...flags]).ended;
  expect(ending).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
});

test.for([
  [["crds", "nope.ts"], /^trimtab: there is no file nope.ts\n$/],
  [["rbac", "--name", "a", "operator.ts"], /put operator.ts first/],
])("generate %j says what is wrong", async ([args, message]) => {
  expect(await trimtab(["generate", ...args]).ended).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test("config check refuses a shard that a controller cannot run in", async () => {
  const file = folderWith({ a: "controllers: [podgc, pool-controller]\nshard: { name: a, namespaces: [a] }" })("a");
  const { code, stderr } = await trimtab(["config", "check", file]).ended;
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(
      /a:1: controllers: pod-garbage.* needs the whole cluster, because terminatedPodGCThreshold[^\n]*\n$/,
    ),
  ]);
});
