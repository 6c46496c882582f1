/** What the build needs to know about npm packages. */
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";

/** A package's folder, and the fields of its package.json that the build reads. */
export interface Package {
  folder: string;
  name: string;
  version: string;
  /** An SPDX expression. */
  license?: string;
  type?: string;
  dependencies?: Record<string, string>;
}

export function readPackage(folder: string): Package {
  return { ...JSON.parse(readFileSync(join(folder, "package.json"), "utf8")), folder };
}

/** The installed packages that hold these files, sorted by folder. A release that is installed twice is listed once. */
export function packagesHolding(files: string[]): Package[] {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const packages = [...folders].sort().map(readPackage);
  return [...new Map(packages.map((it) => [`${it.name}@${it.version}`, it])).values()];
}

/** Gives `zod` for `zod/v4/core`, and undefined for a relative path or a module of Node's. */
export function packageNameOf(specifier: string): string | undefined {
  if (specifier.startsWith(".") || isBuiltin(specifier)) return undefined;
  return /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0];
}

/** Whether an import from the project's own source leads to a package's CommonJS. */
export function isCommonJs(specifier: string): boolean {
  const name = packageNameOf(specifier);
  if (name === undefined || import.meta.resolve(specifier).endsWith(".mjs")) return false;
  return readPackage(`node_modules/${name}`).type !== "module";
}

/** Throws if `importer` imports a package that a user's install of the project would lack. */
export function checkDeclared(project: Package, importer: string, specifier: string): void {
  const name = packageNameOf(specifier);
  if (name === undefined || project.dependencies?.[name]) return;
  throw new Error(`${importer} imports ${name}, which is not among the dependencies in package.json`);
}
