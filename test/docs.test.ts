/**
 * Runs every fenced block of the docs, in a reader's project with the built package.
 * By default a `ts` block is a whole program, a `yaml` block that starts with apiVersion is applied to the sandbox, and
 * each command of an `sh` block is run. Any other block fails until it is in SPECIAL, and any other command until it is in NOT_RUN.
 */
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { defineKind } from "trimtab";
import { Autoscaler, PoolSet, StatefulRollout } from "trimtab/controllers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { Memcached } from "../examples/operator/operator.ts";
import { MANIFEST_YAML } from "../src/documents/dialects.ts";
import { parseDocuments } from "../src/documents/read.ts";
import { freePorts } from "../src/testing/daemon.ts";
import { ROOT, startNode } from "./support/cli.ts";
import { pipelinesOf, Terminal } from "./support/doc-commands.ts";
import { sandbox } from "./support/helpers.ts";
import { readPage } from "./support/markdown.ts";
import { compileAsProject } from "./support/project.ts";

const PAGES = ["README.md", ...readdirSync(join(ROOT, "docs")).flatMap((it) => (/\.md$/.test(it) ? `docs/${it}` : []))];
const BLOCKS = PAGES.flatMap((page) => readPage(page).blocks);

const read = (file) => readFileSync(join(ROOT, file), "utf8");
function blockOf(page, mark) {
  const found = BLOCKS.filter((it) => it.page === page && it.text.includes(mark));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} blocks with "${mark}", and should have one`);
  return found[0];
}

/** A fragment that adds to a manager gets the README's kind, and a manager that is then run. */
const inManager = (text) => `
import * as trimtab from "trimtab";
const Website = trimtab.defineKind<{ spec: { image: string } }>({ apiVersion: "example.com/v1", kind: "Website", plural: "websites" });
const manager = await trimtab.createManager({ name: "docs" });
const reconcile = (site: trimtab.KubeObject) => console.log("reconciled", site.metadata.name);
${text}
await manager.run();`;
const installing = (kind) => (text) =>
  `${text}
import { CustomResourceDefinition, connect } from "trimtab";
await (await connect()).create(CustomResourceDefinition, ${kind}.definition());`;

const readBy =
  (...command) =>
  (terminal, file) =>
    terminal.trimtab([...command, file]);
const config = { check: readBy("config", "check") };
const drain = {
  wrap: (text) =>
    JSON.stringify({
      ...parse(blockOf("docs/rollouts.md", "sparePod: true }").text),
      spec: { statefulSet: "db", ...parse(text) },
    }),
};
/** Two pages show this rehearsal, which takes seconds. It must print what the docs say, a miss included. */
let rehearsal;
const missesOnPurpose = {
  async check({ folder }, file) {
    const [[{ words }]] = pipelinesOf(readFileSync(join(folder, file), "utf8"));
    const args = words.slice(words.indexOf("rehearse"));
    rehearsal ??= { args, ended: startNode([join(ROOT, "dist/cli/main.js"), ...args], {}, undefined, folder).ended };
    expect(args).toEqual(rehearsal.args);
    const { text } = blockOf("docs/rehearsals.md", "The expectations are met");
    expect(await rehearsal.ended).toMatchObject({ code: 1, stdout: text });
  },
};
const output = { notRun: "it shows what a command prints" };

/**
 * A page, some text that only that block of it has, and what is special:
 * - `wrap(text)` makes a fragment whole.
 * - `is` names the example that it must equal, and `file` the name by which the page's other blocks know it.
 * - `check(terminal, file)` takes the place of the default.
 * - `notRun` says why it is not run here.
 */
const SPECIAL = new Map(
  [
    ["README.md", "defineKind", { is: "examples/website.ts" }],
    ["README.md", " rehearse ", missesOnPurpose],
    ["docs/architecture.md", "API server", { notRun: "it is a diagram" }],
    ["docs/autoscaler.md", "kind: Autoscaler", { is: "examples/autoscaler.yaml" }],
    ["docs/client.md", "onlyIf", { wrap: inManager }],
    ["docs/controllers.md", ".finalizer(", { wrap: inManager }],
    ["docs/controllers.md", "const Backup", { wrap: installing("Backup") }],
    ["docs/controllers.md", "const Volume", { wrap: installing("Volume") }],
    ["docs/controllers.md", "createServer", { wrap: inManager, check: callWebhook }],
    [
      "docs/controllers.md",
      "followSettings(",
      { wrap: (text) => inManager(blockOf("docs/controllers.md", "const declaration").text + text) },
    ],
    ["docs/eks.md", "kind: ClusterConfig", { is: "examples/eksctl.yaml", check: readBy("eks", "check", "-f") }],
    ["docs/pod-gc.md", "would delete pod", output],
    ["docs/pod-gc.md", "name: pinned", { is: "examples/retention.yaml", ...config }],
    ["docs/pod-gc.md", "addPodGC", { wrap: inManager }],
    ["docs/pools.md", "kind: PoolSet", { is: "examples/poolset.yaml" }],
    ["docs/providers.md", "const eggTimer", { is: "examples/egg-timer.ts" }],
    [
      "docs/providers.md",
      "providerConformance",
      { wrap: (text) => read("examples/egg-timer.ts").split("const manager")[0] + text },
    ],
    ["docs/rehearsals.md", "--preset kcm,trimtab", missesOnPurpose],
    ["docs/rehearsals.md", "The expectations are met", output],
    ["docs/rehearsals.md", "expect:", { check: readBy("rehearse") }],
    [
      "docs/rehearsals.md",
      "function reaper",
      { is: "examples/rehearsal.ts", notRun: "cli-rehearse.test.ts runs that file" },
    ],
    ["docs/rollouts.md", "  http:", drain],
    ["docs/rollouts.md", "  elasticsearch:", drain],
    ["docs/rollouts.md", "DrainHook", { is: "examples/drain-hook.ts" }],
    ["docs/testing.md", "a controller keeps writing", output],
    ["docs/tuning.md", "terminatedPodGCThreshold", { file: "trimtab.yaml", ...config }],
    ["docs/tuning.md", "HELD BY", output],
    ["docs/tutorial.md", "compilerOptions", { notRun: "all the blocks are compiled with it" }],
    ["docs/tutorial.md", "defineResource", { is: "examples/operator/operator.ts", file: "operator.ts" }],
    ["docs/tutorial.md", "startCluster", { is: "examples/operator/operator.test.ts", file: "operator.test.ts" }],
    ["docs/tutorial.md", "createManager", { is: "examples/operator/main.ts", file: "main.ts" }],
    ["docs/tutorial.md", "kind: Memcached", { is: "examples/operator/sessions.yaml", file: "sessions.yaml" }],
    [
      "docs/virtual-nodes.md",
      "nodeSelector",
      { wrap: (text) => JSON.stringify({ ...POD, spec: { ...POD.spec, ...parse(text) } }) },
    ],
    ["docs/virtual-nodes.md", "syncPodsFromKubernetes", config],
  ].map(([page, mark, special]) => [blockOf(page, mark), special]),
);

/** Pipelines, by their text, and why they are not run. */
const NOT_RUN = [
  [/^npm (ci|start|test|init|pkg|install)\b/, "it installs, or runs this project's scripts: see package.test.ts"],
  [/^npx tsc$/, "all the blocks are compiled at once"],
  [/^(micromamba create|export KUBEBUILDER_ASSETS)/, "it downloads a control plane, as the cluster tests do"],
  [/^kubectl (get|annotate|set|scale) [^|]*$/, "it needs kubectl: see cluster/kubectl.test.ts"],
  [/^docker (build|push) /, "it needs a container engine"],
  [/^(helm install|kubectl -n trimtab logs) /, "it needs a real cluster: see cluster/chart.test.ts"],
  [/npx vitest run test\/soak|^npm run bench/, "it runs this project's own tests"],
  [/^sudo trimtab run .*--provider=process/, "it needs root, and an address of the reader's own"],
  [/^trimtab config import \/etc\/kubernetes\//, "it reads a file of a control plane node"],
];

const POD = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "a" },
  spec: { containers: [{ name: "a", image: "a" }] },
};
const KINDS = [Autoscaler, PoolSet, StatefulRollout, Memcached];

async function callWebhook(terminal, file) {
  const [port] = await freePorts(1);
  const running = await terminal.node([file], { env: { PORT: String(port) } });
  await running.says(/reconciled blog/);
  expect((await fetch(`http://127.0.0.1:${port}/default/blog`, { method: "POST" })).status).toBe(202);
  await running.says(/reconciled blog.*reconciled blog/s);
}

/** Applies manifests, none of whose fields may be unknown to the server or to our controllers. */
async function apply({ cluster, folder }, file) {
  const text = readFileSync(join(folder, file), "utf8");
  await cluster.load(text);
  const { resources } = await cluster.client.discover();
  for (const { value: object } of parseDocuments(text, file, "the block", MANIFEST_YAML)) {
    const resource = resources.find(({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind);
    const stored = await cluster.client.with({ strict: true }).apply(defineKind(resource), object);
    KINDS.find((it) => it.resource.kind === object.kind)?.readSpec(stored);
  }
}

const textOf = (block) => SPECIAL.get(block)?.wrap?.(block.text) ?? block.text;
const fileOf = (block) => SPECIAL.get(block)?.file ?? `${block.place.replace(/\W/g, "-")}.${block.language}`;
const lineOf = (pipeline) => pipeline.map(({ words }) => words.join(" ")).join(" | ");

let folder;
let compilerOutput;
beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), "trimtab-test-"));
  cpSync(join(ROOT, "examples"), join(folder, "examples"), { recursive: true });
  for (const block of BLOCKS) writeFileSync(join(folder, fileOf(block)), textOf(block));
  const { compilerOptions } = JSON.parse(blockOf("docs/tutorial.md", "compilerOptions").text);
  compilerOutput = compileAsProject(folder, { ...compilerOptions, noEmit: false });
}, 60_000);
afterAll(() => rmSync(folder, { recursive: true }));

test("every ts block and every example compiles", () => {
  expect(compilerOutput).toBe("");
});

test("a block that shows an example is that file", () => {
  for (const [{ text, place }, { is }] of SPECIAL) if (is) expect(text, place).toBe(read(is));
});

test.for(BLOCKS.filter((it) => !SPECIAL.get(it)?.notRun))(
  "the $language block at $place works",
  { tags: "long" },
  async (block) => {
    const cluster = await sandbox({ ignoreCelRules: true });
    await cluster.load(
      ...KINDS.map((kind) => kind.definition()),
      ...["examples/website-crd.yaml", "examples/website-blog.yaml"].map(read),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: "demo" } },
    );
    const terminal = new Terminal(cluster, folder);
    const file = fileOf(block).replace(/\.ts$/, ".js");
    const { check } = SPECIAL.get(block) ?? {};
    if (check) await check(terminal, file);
    else if (block.language === "ts") await terminal.node([file]);
    else if (block.language === "yaml" && /^(#.*\n)*(\{")?apiVersion/.test(textOf(block))) await apply(terminal, file);
    else if (block.language === "sh") {
      for (const pipeline of pipelinesOf(block.text)) {
        if (!NOT_RUN.some(([line]) => line.test(lineOf(pipeline)))) await terminal.pipeline(pipeline);
      }
    } else throw new Error(`nothing checks the block at ${block.place}: add it to SPECIAL`);
    await terminal.close();
  },
);

test("each reason not to run a command is still needed", () => {
  const lines = BLOCKS.flatMap(({ language, text }) => (language === "sh" ? pipelinesOf(text).map(lineOf) : []));
  expect(NOT_RUN.filter(([pattern]) => !lines.some((line) => pattern.test(line)))).toEqual([]);
});

test.for(["trimtab", "trimtab/controllers", "trimtab/virtual-node", "trimtab/testing", "trimtab/rehearsal"])(
  "the docs name every value that %s exports",
  async (entry) => {
    const named = new Set(
      PAGES.flatMap((page) => read(page).match(/```.*?```|`[^`]+`/gs) ?? []).flatMap((code) => code.split(/\W+/)),
    );
    expect(Object.keys(await import(entry)).filter((name) => !named.has(name))).toEqual([]);
  },
);

test.for([...PAGES, "CONTRIBUTING.md", "CHANGELOG.md"])(
  "each relative link of %s leads to a file and a heading",
  (page) => {
    const broken = readPage(page).links.filter((link) => {
      if (/^[a-z]+:/.test(link)) return false;
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !readPage(target).anchors.has(anchor));
    });
    expect(broken).toEqual([]);
  },
);
