/** Checks the declarations of the built package, as a user's compiler sees them. */
import { cpSync, existsSync } from "node:fs";
import { join, relative } from "node:path";
import { SyntaxKind } from "typescript/ast";
import { SymbolFlags } from "typescript/sync";
import { expect, test } from "vitest";
import { ROOT } from "./support/cli.ts";
import { ENTRIES, readDeclarations } from "./support/declarations.ts";
import { folderWith } from "./support/helpers.ts";
import { compileAsProject } from "./support/project.ts";
import { Website } from "./types/declared.ts";

test("each assertion in test/types holds", () => {
  const folder = folderWith()();
  cpSync(join(ROOT, "test/types"), folder, { recursive: true });
  // With declarations, it also fails if a user could not export a value because its type has no public name.
  expect(compileAsProject(folder, { noEmit: true, declaration: true })).toBe("");
});

test("the CRD has a default for just those fields that the assertions take to be always there", () => {
  const { properties } = Website.definition().spec.versions[0].schema.openAPIV3Schema.properties.spec;
  const defaulted = Object.keys(properties).filter((name) => "default" in properties[name]);
  expect(defaulted).toEqual(["replicas", "tier", "every", "ports"]);
});

/** The child of each sort of node that names a type. */
const NAMING_CHILD = {
  [SyntaxKind.TypeReference]: "typeName",
  [SyntaxKind.ExpressionWithTypeArguments]: "expression",
  [SyntaxKind.ImportType]: "qualifier",
};

/** A type alias computes its result with these and with generic aliases. What it uses on the way is no signature. */
const COMPUTATIONS = [SyntaxKind.ConditionalType, SyntaxKind.IndexedAccessType];

const isAlias = ({ kind }) => kind === SyntaxKind.TypeAliasDeclaration;
const isGenericAlias = ({ declarations }) => declarations.some((it) => isAlias(it) && it.resolve().typeParameters);

function namesIn(declaration) {
  const names = [];
  const visit = (node) => {
    if (isAlias(declaration) && COMPUTATIONS.includes(node.kind)) return;
    const name = node[NAMING_CHILD[node.kind]];
    if (name) names.push(name);
    node.forEachChild(visit);
  };
  visit(declaration);
  return names;
}

/** The types that an export of these files names and that none of them exports, each as `name in file, named by export`. */
function unexportedTypes(entries, isOwnFile) {
  const { checker, resolved, exportsOfFile } = readDeclarations(entries);
  const withMembers = (symbol) =>
    symbol.flags & SymbolFlags.ValueModule ? checker.getExportsOfModule(symbol).map(resolved) : symbol;
  const exported = new Set(entries.flatMap((file) => [...exportsOfFile(file).values()].flatMap(withMembers)));
  const missing = [];
  // The loop also visits what it adds, so that the types which a missing type names are reported with it.
  const namedBy = new Map(Array.from(exported, (symbol) => [symbol, undefined]));
  for (const [symbol, user] of namedBy) {
    for (const declaration of symbol.declarations.map((handle) => handle.resolve())) {
      const { fileName } = declaration.getSourceFile();
      if (!isOwnFile(fileName)) continue;
      if (!exported.has(symbol)) missing.push(`${symbol.name} in ${relative(ROOT, fileName)}, named by ${user}`);
      for (const named of checker.getSymbolAtLocation(namesIn(declaration)).map(resolved)) {
        if (named.flags & SymbolFlags.TypeParameter || (isAlias(declaration) && isGenericAlias(named))) continue;
        if (!namedBy.has(named)) namedBy.set(named, symbol.name);
      }
    }
  }
  return [...new Set(missing)].sort();
}

test("every type that a public signature names is exported", () => {
  const isBuiltFromSource = (file) =>
    existsSync(join(ROOT, "src", relative(join(ROOT, "dist"), file).replace(/\.d\.ts$/, ".ts"))) &&
    file.startsWith(join(ROOT, "dist"));
  expect(unexportedTypes([...ENTRIES.values()], isBuiltFromSource)).toEqual([]);
});

test("that check finds a type which is named and not exported, however it is reached", () => {
  const folder = folderWith({
    "index.d.ts": `export { run, type Shown } from "./run.js";`,
    "run.d.ts": `
      interface Inner {}
      interface Base {}
      export interface Options { inner: Inner }
      export interface Shown extends Base {}
      export declare function run<T>(options: Options, value: T): Promise<Shown>;`,
  })();
  const missing = unexportedTypes([join(folder, "index.d.ts")], (file) => file.startsWith(folder));
  expect(missing.map((line) => line.split(" ")[0])).toEqual(["Base", "Inner", "Options"]);
});
