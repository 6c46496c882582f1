/** Builds the library's entries. They hold only the project's own code, and load each dependency from node_modules. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { BUNDLING, lazyBuiltIns } from "./bundling.ts";
import { checkDeclared, isCommonJs, type Package } from "./packages.ts";

export async function buildLibrary(project: Package): Promise<void> {
  // The declarations start from the same files, so the entries are listed once.
  const { files: entryPoints } = JSON.parse(readFileSync("tsconfig.build.json", "utf8"));
  await build({ ...BUNDLING, entryPoints, outdir: "dist", plugins: [lazyBuiltIns, externalDependencies(project)] });
}

/** Keeps every package out of the bundle, and fails the build if the project does not declare one. */
export function externalDependencies(project: Package): Plugin {
  return {
    name: "external-dependencies",
    setup(bundler) {
      bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind, importer, namespace }) => {
        if (kind === "entry-point") return undefined;
        if (namespace === "commonjs") return { path, external: true };
        checkDeclared(project, importer, path);
        if (kind === "import-statement" && isCommonJs(path)) return { path, namespace: "commonjs" };
        return { path, external: true };
      });
      bundler.onLoad({ filter: /./, namespace: "commonjs" }, ({ path }) => ({
        contents: `import { library } from "${writeLoader(path)}"; module.exports = library;`,
      }));
    },
  };
}

/**
 * Writes a one-line CommonJS file that requires a dependency, and gives the name by which the `imports` of package.json
 * lead to that file. When an ES module imports CommonJS directly, Node first scans the source for the names that it
 * exports, which on Node 20 adds a third to the time to load the library. A user's bundler can follow this `require`,
 * as it could not follow one from `createRequire`.
 */
function writeLoader(specifier: string): string {
  const name = specifier.replaceAll(/[^\w-]/g, "-");
  mkdirSync("dist/require", { recursive: true });
  writeFileSync(`dist/require/${name}.cjs`, `exports.library = require("${specifier}");\n`);
  return `#require/${name}`;
}
