/** Writes a .d.ts for each source file that the library's entries reach. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { copyModelTypes, specifiersIn } from "./model-types.ts";
import { checkDeclared, type Package } from "./packages.ts";

/** Gives the packages whose declarations were copied into `dist`. */
export async function buildDeclarations(project: Package): Promise<Package[]> {
  const args = ["node_modules/typescript/bin/tsc", "-p", "tsconfig.build.json"];
  const [code] = await once(spawn(process.execPath, args, { stdio: "inherit" }), "close");
  if (code !== 0) throw new Error("tsc could not write the declarations");
  const copied = copyModelTypes(declarationFiles());
  checkDeclarations(project, declarationFiles());
  return copied;
}

/** Throws if one of these declaration files imports a package that the project does not depend on. */
export function checkDeclarations(project: Package, files: string[]): void {
  for (const file of files) {
    for (const specifier of specifiersIn(readFileSync(file, "utf8"))) checkDeclared(project, file, specifier);
  }
}

function declarationFiles(): string[] {
  return readdirSync("dist", { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".d.ts"))
    .map((file) => `dist/${file.replaceAll("\\", "/")}`);
}
