/**
 * Copies the interfaces of Kubernetes objects from kubernetes-models into `dist`. As a dependency, that package would
 * make users install its classes and a validator, which the library never runs. The `exports` of package.json
 * lead to the copies, so that tsc can name these types in the declarations that it writes for a user's code.
 */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { type Package, packageNameOf, packagesHolding } from "./packages.ts";

const MODELS = /^@?kubernetes-models\//;
/** Of this package the interfaces need only `TypeMeta`, which is in that file. The rest serves the classes. */
const BASE = { name: "@kubernetes-models/base", file: "node_modules/@kubernetes-models/base/dist/meta.d.ts" };
/** An import, an export from another module, or an `import()` type, with its specifier. Comments are matched to be skipped. */
const SPECIFIER = /\/\*.*?\*\/|(?<=\bfrom |\bimport |\bimport\()"([^"]+)"/gs;

/** The modules that a declaration file imports. The imports in its comments' examples do not count. */
export function specifiersIn(declarations: string): string[] {
  return [...declarations.matchAll(SPECIFIER)].flatMap(([, specifier]) => specifier ?? []);
}

/** Copies all that these files need, directly or not, and points their imports at the copies. Gives the packages copied from. */
export function copyModelTypes(files: string[]): Package[] {
  // A Set's iterator also visits what is added while it runs.
  const originals = new Set<string>();
  const writeRedirected = (text: string, source: string, target: string): void => {
    const redirected = text.replaceAll(SPECIFIER, (match, specifier: string | undefined) => {
      const original = specifier && modelFileOf(specifier, source);
      if (!original) return match;
      originals.add(original);
      const path = posix.relative(posix.dirname(target), copyOf(original)).replace(/\.d\.ts$/, ".js");
      return JSON.stringify(path.startsWith(".") ? path : `./${path}`);
    });
    mkdirSync(posix.dirname(target), { recursive: true });
    writeFileSync(target, redirected);
  };
  for (const file of files) writeRedirected(readFileSync(file, "utf8"), file, file);
  for (const file of originals) writeRedirected(withoutClasses(readFileSync(file, "utf8")), file, copyOf(file));
  return packagesHolding([...originals]);
}

/** The declaration file that an import leads to, if kubernetes-models or one of its parts holds that file. */
function modelFileOf(specifier: string, importer: string): string | undefined {
  if (specifier === BASE.name) return BASE.file;
  if (MODELS.test(specifier)) return `node_modules/${specifier}.d.ts`;
  if (packageNameOf(specifier) || !importer.startsWith("node_modules/")) return undefined;
  return posix.join(posix.dirname(importer), specifier.replace(/\.js$/, ".d.ts"));
}

function copyOf(original: string): string {
  return original.replace(/^node_modules\/@?kubernetes-models/, "dist/kubernetes-models");
}

/** Removes a generated file's class, with its comment, its second name and the imports that only the class needs. */
function withoutClasses(declarations: string): string {
  return declarations
    .replace(/(^\/\*\*\n( \*.*\n)+)?^export declare class .*\n( .*\n)*\}\n/m, "")
    .replace(/^(export type \{ \w+ as \w+), \w+ as \w+ \}/m, "$1 }")
    .replace(/^import \{(.*)\} from "@kubernetes-models\/base";\n/m, (_, names: string) =>
      names.includes("TypeMeta") ? `import { TypeMeta } from "${BASE.name}";\n` : "",
    );
}
