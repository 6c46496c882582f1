import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { faultOf, importsOf, LAYERS } from "../scripts/layers.ts";

test.for([
  ["cache/store.ts", "api/objects.ts"],
  ["controllers/pod-gc/pods.ts", "index.ts"],
  ["controllers/pod-gc/pods.ts", "controllers/rivals/index.ts"],
  ["controllers/catalog.ts", "controllers/pod-gc/settings.ts"],
  ["rehearsal/rehearse.ts", "sandbox/index.ts"],
  ["scripts/chart-files.ts", "app/settings.ts"],
])("%s may import %s", ([file, imported]) => {
  expect(faultOf(file, imported)).toBeUndefined();
});

test.for([
  ["api/objects.ts", "cache/store.ts", "api comes before cache"],
  ["runtime/manager.ts", "index.ts", "runtime comes before index.ts"],
  ["controllers/pod-gc/pods.ts", "runtime/manager.ts", "only the public API"],
  ["controllers/pod-gc/pods.ts", "controllers/pool/names.ts", "no other controller"],
  ["sandbox/stand-ins/nodes.ts", "sandbox/server/storage.ts", "cannot reach the server"],
  ["sandbox/stand-ins/nodes.ts", "api/objects.ts", "only the public API"],
  ["rehearsal/rehearse.ts", "sandbox/server/storage.ts", "only sandbox/index.ts"],
  ["rehearsal/rehearse.ts", "testing/operator.ts", "only testing/index.ts"],
  ["scripts/chart-files.ts", "cli/main.ts", "nothing from cli"],
  ["unlisted/a.ts", "api/objects.ts", "unlisted is not in the list"],
])("%s may not import %s", ([file, imported, reason]) => {
  expect(faultOf(file, imported)).toContain(reason);
});

test("every form of a relative import is found", () => {
  const source = `import type { A } from "../a.ts";
import {
  b,
} from "./b.ts";
import "./c.ts";
export * from "./d.ts";
const e = await import("./e.ts");
import { z } from "zod";`;
  const found = ["src/a.ts", "src/x/b.ts", "src/x/c.ts", "src/x/d.ts", "src/x/e.ts"];
  expect(importsOf("src/x/y.ts", source)).toEqual(found);
});

test("the contributors' guide lists the layers in their order", () => {
  const listed = /## Layout(.*?)##/s.exec(readFileSync("CONTRIBUTING.md", "utf8"))[1].match(/(?<=^\| `)[^`]+/gm);
  expect(listed).toEqual(LAYERS.map(({ name }) => name));
});
