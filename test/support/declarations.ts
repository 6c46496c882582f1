/** Reads declaration files with the compiler's own API. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { API, SymbolFlags } from "typescript/sync";
import { onTestFinished } from "vitest";
import { ROOT } from "./cli.ts";
import { folderWith } from "./helpers.ts";

const { name, exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));

/** The built declaration file of each entry of the package, by the name that users import. Patterns are left out. */
export const ENTRIES = new Map(
  Object.entries(exports)
    .filter(([path]) => /^\.(\/[\w-]+)?$/.test(path))
    .map(([path, { types }]) => [name + path.slice(1), join(ROOT, types)]),
);

/** Opens these files until the end of the test. */
export function readDeclarations(files) {
  const compilerOptions = { module: "nodenext", target: "es2023", types: [], skipLibCheck: true, noEmit: true };
  const pathOf = folderWith({ "tsconfig.json": { compilerOptions, files } });
  const api = new API({ cwd: pathOf() });
  onTestFinished(() => api.close());
  const [{ program, checker }] = api.createSnapshot({ openProjects: [pathOf("tsconfig.json")] }).getProjects();
  /** Follows an import or a re-export to what it stands for. */
  const resolved = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  /** The values and types that a file exports, by name. */
  const exportsOfFile = (file) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(file));
    return new Map(checker.getExportsOfModule(module).map((symbol) => [symbol.name, resolved(symbol)]));
  };
  return { checker, resolved, exportsOfFile };
}
