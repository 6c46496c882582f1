import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../package.json";
import { CHART, chartFiles } from "../scripts/chart-files.ts";

const read = (path) => readFileSync(`${CHART}/${path}`, "utf8");

test("the chart's generated files agree with the code: if not, run npx tsx scripts/chart-files.ts", async () => {
  for (const [path, content] of Object.entries(await chartFiles())) expect(read(path), path).toBe(content);
});

test("the chart names this version", () => {
  expect(parse(read("Chart.yaml"))).toMatchObject({ version: manifest.version, appVersion: manifest.version });
});
