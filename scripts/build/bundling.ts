/** What the library's bundle and the CLI's have in common. */
import type { BuildOptions, Plugin } from "esbuild";

export const BUNDLING = {
  bundle: true,
  // Code that several entries share exists once, and code behind `import()` is loaded only when it is used.
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
  format: "esm",
  platform: "node",
  target: "node20",
  sourcemap: true,
} satisfies BuildOptions;

/** Importing a module of Node's runs all its lazy getters, and one of node:http's loads a whole fetch client. */
export const lazyBuiltIns: Plugin = {
  name: "lazy-built-ins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "built-in" } : undefined,
    );
    bundler.onLoad({ filter: /^node:/, namespace: "built-in" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule("${path}");`,
    }));
  },
};
