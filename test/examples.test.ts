import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, startNode } from "./support/cli.ts";

const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .map((name) => join(folder, name))
    .filter((file) => statSync(join(ROOT, file)).isFile());

test("the example operator's own tests pass under node:test", async () => {
  const args = ["--import=tsx", "--test-reporter=tap", "examples/operator/operator.test.ts"];
  const { code, stdout } = await startNode(args).ended;
  expect([code, stdout]).toEqual([0, expect.stringMatching(/# pass [1-9]\d*\n# fail 0\n# cancelled 0\n# skipped 0/)]);
});

test("no example is left that no test names", () => {
  const tests = [...filesIn("src"), ...filesIn("test")].filter((file) => file.endsWith(".test.ts"));
  const source = tests.map((file) => readFileSync(join(ROOT, file), "utf8")).join("\n");
  expect(filesIn("examples").filter((file) => !source.includes(file))).toEqual([]);
});
