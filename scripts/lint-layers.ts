/** Prints each import of `src` and `scripts` that breaks the order of the layers. Tests may import anything. */
import { readdirSync, readFileSync } from "node:fs";
import { faultOf, importsOf } from "./layers.ts";

const paths = ["src", "scripts"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((it) => `${folder}/${it}`.replaceAll("\\", "/")))
  .filter((path) => /\.[jt]s$/.test(path) && !path.endsWith(".test.ts"));
const withinLayers = (path: string): string => path.replace(/^src\//, "");

for (const path of paths) {
  for (const imported of importsOf(path, readFileSync(path, "utf8"))) {
    const isOutside = path.startsWith("scripts/") && !imported.startsWith("src/");
    if (isOutside || imported === "package.json") continue;
    const fault = faultOf(withinLayers(path), withinLayers(imported));
    if (!fault) continue;
    console.error(`${path} imports ${imported}, but ${fault}. See scripts/layers.ts`);
    process.exitCode = 1;
  }
}
