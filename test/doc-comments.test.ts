/** Compiles the examples in doc comments against the built package, and checks that the most called exports have one. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { SymbolFlags } from "typescript/sync";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.ts";
import { ENTRIES, readDeclarations } from "./support/declarations.ts";
import { folderWith } from "./support/helpers.ts";
import { compileAsProject } from "./support/project.ts";

const MOST_CALLED = `
  connect defineKind defineResource View.select View.where changed generationChanged withController findCondition
  TerminalError retryOnConflict WorkQueue schemas.conditions schemas.listMap schemas.rule schemas.storedAs
  Client Client.get Client.find Client.list Client.watch Client.create Client.update Client.patch Client.apply
  Client.delete Client.evict Client.subresource Client.request Client.with Client.onlyIf
  createManager Manager.controller Manager.watch Manager.add Manager.run
  ControllerBuilder.owns ControllerBuilder.watches ControllerBuilder.reads ControllerBuilder.needs
  ControllerBuilder.finalizer ControllerBuilder.reconcile KeyControllerBuilder.reconcile
  Context.client Context.signal Context.log Context.clock Context.sleep Context.get Context.list
  ObjectContext.apply ObjectContext.setStatus ObjectContext.setCondition
  Watched Watched.get Watched.list Watched.index Watched.onChange
  loadSettings section setting startCluster rehearse addPodGC addVirtualNodes
`.match(/\S+/g);

const CONTEXT_MEMBERS = `client, signal, log, clock, sleep, yieldIfBusy, withoutWorker, get, list,
  apply, confirmOwner, setStatus, setCondition, event, explain`;

/** What an example can use without declaring it, besides the package's exports. */
const SCOPE = `
import * as trimtab from "trimtab";
import type { TestCluster } from "trimtab/testing";
import * as z from "zod";

export { z };
export const Website = trimtab.defineResource({
  apiVersion: "example.com/v1",
  kind: "Website",
  plural: "websites",
  spec: z.object({ image: z.string(), replicas: z.int().default(1) }),
  status: z.object({ replicas: z.int(), url: z.string(), conditions: trimtab.schemas.conditions }).partial(),
});
export type Website = trimtab.ObjectOf<typeof Website>;
export declare const manager: trimtab.Manager;
export declare const cluster: TestCluster;
export declare const pod: trimtab.Frozen<trimtab.Pod>;
export declare const site: trimtab.Frozen<Website>;
export declare function reconcile(object: unknown, context: trimtab.Context): Promise<void>;
declare const context: trimtab.ObjectContext<Website>;
export const { ${CONTEXT_MEMBERS} } = context;
`;
const NAMES_IN_SCOPE = `z Website manager cluster pod site reconcile ${CONTEXT_MEMBERS}`.match(/\w+/g);

/** Each example in a source file, with the line of its tag. An example ends at the next tag, or with its comment. */
function examplesIn(source) {
  return Array.from(source.matchAll(/@example\b(.*?)(?=\n\s*\* @\w|\*\/)/gs), ({ 1: text, index }) => ({
    line: source.slice(0, index).split("\n").length,
    code: text.replace(/^[ \t]*\* ?/gm, "").trim(),
  }));
}

/** The names that an example imports or declares at its top level. These hide the same names in the scope. */
function ownNamesOf(code) {
  const imports = code.matchAll(/^import ([^"]*) from /gm);
  const declarations = code.matchAll(
    /^(?:export |declare |async )*(?:const|let|function|class|interface|type) (\w+|\{[^}]*\}|\[[^\]]*\])/gm,
  );
  return new Set([...imports, ...declarations].flatMap(([, names]) => names.match(/\w+/g)));
}

/** Every export of the package, by name, with its entry. If two entries export one name, the first counts. */
function readExports() {
  const { checker, resolved, exportsOfFile } = readDeclarations([...ENTRIES.values()]);
  const exports = new Map();
  for (const [entry, file] of ENTRIES) {
    for (const [name, symbol] of exportsOfFile(file)) if (!exports.has(name)) exports.set(name, { entry, symbol });
  }
  return { checker, resolved, exports };
}

/** Compiles each example as a module of its own. Gives what tsc printed. */
function compile(codeByFile) {
  const moduleOf = new Map(Array.from(readExports().exports, ([name, { entry }]) => [name, entry]));
  for (const name of NAMES_IN_SCOPE) moduleOf.set(name, "./scope.js");
  const modules = Object.entries(codeByFile).map(([file, code]) => {
    const own = ownNamesOf(code);
    const used = [...new Set(code.match(/\w+/g))].filter((name) => moduleOf.has(name) && !own.has(name));
    const imports = used.map((name) => `import { ${name} } from "${moduleOf.get(name)}";`);
    // The imports come last, so that an error has the line number of the example.
    return [file, [code, ...imports, "export {};"].join("\n")];
  });
  return compileAsProject(folderWith({ "scope.ts": SCOPE, ...Object.fromEntries(modules) })(), { noEmit: true });
}

test("every example in a doc comment compiles", () => {
  const sources = readdirSync(join(ROOT, "src"), { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
  const examples = sources.flatMap((file) =>
    examplesIn(readFileSync(join(ROOT, "src", file), "utf8")).map(({ line, code }) => [
      `${file.replace(/\W/g, "-")}-line-${line}.ts`,
      code,
    ]),
  );
  expect(examples.length).toBeGreaterThanOrEqual(MOST_CALLED.length);
  expect(compile(Object.fromEntries(examples))).toBe("");
});

test("an example that misuses the package is reported", () => {
  const [{ code }] = examplesIn("/**\n * @example\n * await client.get(Pod, pod);\n * await client.get(Pod);\n */");
  expect(compile({ "wrong.ts": code })).toMatch(/^wrong\.ts\(2,\d+\): error TS2554: Expected 2 arguments/);
});

test("the exports and methods that users call most each have an example", () => {
  const { checker, resolved, exports } = readExports();
  const membersOf = (symbol) =>
    symbol.flags & SymbolFlags.ValueModule
      ? checker.getExportsOfModule(symbol)
      : checker.getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol));
  const hasExample = (path) => {
    const [name, member] = path.split(".");
    const { symbol } = exports.get(name);
    const documented = member ? resolved(membersOf(symbol).find((it) => it.name === member)) : symbol;
    return checker.getJsDocTagsOfSymbol(documented).some((tag) => tag.name === "example");
  };
  expect(MOST_CALLED.filter((path) => !hasExample(path))).toEqual([]);
});
