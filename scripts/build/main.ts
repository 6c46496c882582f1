/** Builds `dist`. Run it from the project's root, as `npm run build` does. */
import { rmSync, writeFileSync } from "node:fs";
import { billOfMaterials } from "./bill-of-materials.ts";
import { buildCli } from "./cli.ts";
import { buildDeclarations } from "./declarations.ts";
import { buildLibrary } from "./library.ts";
import { notices } from "./notices.ts";
import { readPackage } from "./packages.ts";

const project = readPackage(".");

rmSync("dist", { recursive: true, force: true });
const [copiedTypes, bundled] = await Promise.all([buildDeclarations(project), buildCli(), buildLibrary(project)]);
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", notices([...bundled, ...copiedTypes]));
writeFileSync("dist/cli/bom.cdx.json", billOfMaterials(project, bundled));
