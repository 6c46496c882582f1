/** Bundles the CLI with its libraries, since loading them file by file would double the time to start. */
import { relative } from "node:path";
import { build, type Plugin } from "esbuild";
import { BUNDLING, lazyBuiltIns } from "./bundling.ts";
import { isCommonJs, type Package, packagesHolding } from "./packages.ts";

/**
 * In a split bundle, `import()` of a CommonJS package gives only a default export. This adds the named exports that
 * Node gives, so that the source behaves in the CLI as it does in the library and in tests.
 */
const namedExportsOfCommonJs: Plugin = {
  name: "named-exports-of-commonjs",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^.]/ }, ({ path, kind, importer }) => {
      const isOwnLateImport = kind === "dynamic-import" && relative(".", importer).startsWith("src");
      return isOwnLateImport && isCommonJs(path) ? { path, namespace: "commonjs" } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "commonjs" }, async ({ path }) => {
      const names = Object.keys(await import(path)).filter((name) => name !== "default" && name !== "module.exports");
      const contents = `const library = require("${path}"); export default library; export const { ${names} } = library;`;
      return { contents, resolveDir: "." };
    });
  },
};

/** Writes `dist/cli`, and gives the packages that have code in it. */
export async function buildCli(): Promise<Package[]> {
  const { metafile } = await build({
    ...BUNDLING,
    entryPoints: ["src/cli/main.ts"],
    outdir: "dist/cli",
    metafile: true,
    plugins: [lazyBuiltIns, namedExportsOfCommonJs],
    // A stack trace needs only positions. The text of every bundled library would double the size of the package.
    sourcesContent: false,
    // There is less to parse at each start. Names and short lines keep a stack readable without the source maps.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    // The CommonJS libraries call require() for Node's own modules.
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  });
  const bundledFiles = Object.values(metafile.outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .map(([file]) => file);
  // One use of z.core as a value brings in all of zod, which adds a tenth to every start.
  if (bundledFiles.includes("node_modules/zod/v4/locales/fr.js")) {
    throw new Error("the CLI's bundle holds zod's translations: import from zod/v4/core by name");
  }
  return packagesHolding(bundledFiles);
}
