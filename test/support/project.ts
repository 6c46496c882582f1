/** Folders that stand for a user's project. */
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import manifest from "../../package.json";
import { ROOT } from "./cli.ts";

/** Makes a folder a user's project, with the built package installed, and compiles it. Gives what tsc printed. */
export function compileAsProject(folder, options = {}) {
  linkPackages(folder, ["zod", "tsx", "@types"]);
  symlinkSync(ROOT, join(folder, "node_modules/trimtab"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  return compile(folder, options);
}

/** Makes a folder a user's project, with what `npm pack` packs, its declared dependencies and @types/node. */
export function installPacked(folder) {
  const run = (command, ...args) => execFileSync(command, args, { cwd: folder, encoding: "utf8", stdio: "pipe" });
  // A copy with no scripts: npm 10 would build again despite --ignore-scripts, while other tests use dist.
  const source = join(folder, "node_modules/.source");
  for (const name of manifest.files) cpSync(join(ROOT, name), join(source, name), { recursive: true });
  writeFileSync(join(source, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const [{ filename }] = JSON.parse(run("npm", "pack", source, "--json"));
  mkdirSync(join(folder, "node_modules/trimtab"));
  run("tar", "-xzf", filename, "-C", "node_modules/trimtab", "--strip-components=1");
  linkPackages(folder, [...Object.keys(manifest.dependencies), "@types/node"]);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
}

/** Puts links to this repository's copies of some packages into a project's node_modules. */
export function linkPackages(folder, names) {
  for (const name of names) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), link);
  }
}

/** Compiles a project in strict mode, with these further compiler options. Gives what tsc printed. */
export function compile(folder, options = {}) {
  const compilerOptions = {
    strict: true,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    skipLibCheck: true,
    rewriteRelativeImportExtensions: true,
    ...options,
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout, stderr, status } = spawnSync(process.execPath, [tsc], { cwd: folder, encoding: "utf8" });
  return stdout + stderr || (status === 0 ? "" : `tsc ended with ${status}`);
}
