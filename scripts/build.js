// Bundles the package with its libraries. Loading them file by file would double the time to start.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });

// An import of one of Node's modules runs all its lazy getters: that of node:http loads a whole fetch client.
const requireBuiltIns = {
  name: "require-built-ins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "built-in" } : undefined,
    );
    bundler.onLoad({ filter: /^node:/, namespace: "built-in" }, ({ path }) => ({
      contents: `module.exports = require("${path}");`,
    }));
  },
};

const { metafile } = await build({
  entryPoints: [
    "src/index.ts",
    "src/controllers/index.ts",
    "src/virtual-node/index.ts",
    "src/testing/index.ts",
    "src/rehearsal/index.ts",
    "src/cli/main.ts",
  ],
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  metafile: true,
  plugins: [requireBuiltIns],
  // Less to parse at each start. Names and short lines keep stack traces readable.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  // The CommonJS libraries call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
});

// One use of z.core as a value brings in all of zod, which adds a tenth to every start.
if (Object.values(metafile.outputs).some(({ inputs }) => inputs["node_modules/zod/v4/locales/fr.js"]?.bytesInOutput)) {
  throw new Error("the bundle holds zod's translations: import from zod/v4/core by name");
}

const libraries = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
);
const notices = [...libraries].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [
    `${name} ${version} (${license ?? "see below"})`,
    ...texts.map((file) => readFileSync(join(folder, file), "utf8")),
  ].join("\n\n");
});
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", notices.join(`\n${"-".repeat(80)}\n`));

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"], { stdio: "inherit" });
