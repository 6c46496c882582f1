/** What the build refuses. package.test.ts tests what it makes. */
import { build } from "esbuild";
import { expect, test } from "vitest";
import { billOfMaterials } from "../scripts/build/bill-of-materials.ts";
import { checkDeclarations } from "../scripts/build/declarations.ts";
import { externalDependencies } from "../scripts/build/library.ts";
import { notices } from "../scripts/build/notices.ts";
import { readPackage } from "../scripts/build/packages.ts";
import { folderWith } from "./support/helpers.ts";

const PROJECT = { folder: ".", name: "project", version: "1.0.0", dependencies: { zod: "4" } };

const packageWith = (license, files = {}) =>
  readPackage(folderWith({ "package.json": { name: "@scope/a", version: "1.2.3", license }, ...files })());

test.for(['import "vitest/config";', 'await import("vitest");'])(
  "the library cannot use a package that is not a dependency: %s",
  async (contents) => {
    const options = { stdin: { contents }, bundle: true, format: "esm", write: false, logLevel: "silent" };
    await expect(build({ ...options, plugins: [externalDependencies(PROJECT)] })).rejects.toThrow(
      "imports vitest, which is not among the dependencies",
    );
  },
);

test.for(['import type { A } from "@scope/a/b";', 'export declare const a: import("@scope/a").A;'])(
  "a declaration cannot name a package that is not a dependency: %s",
  (text) => {
    const file = folderWith({ "a.d.ts": text })("a.d.ts");
    expect(() => checkDeclarations(PROJECT, [file])).toThrow("a.d.ts imports @scope/a, which is not among");
  },
);

test("a declaration may import dependencies and Node's modules, and its examples may import anything", () => {
  const text = `/**\n * @example\n * import { test } from "vitest";\n */\nimport "zod/v4/core";\nimport "node:net";`;
  expect(() => checkDeclarations(PROJECT, [folderWith({ "a.d.ts": text })("a.d.ts")])).not.toThrow();
});

test("a notice has the package's own licence and notice files", () => {
  const library = packageWith("MIT", { "LICENSE.md": "The terms.", NOTICE: "The credits." });
  expect(notices([library])).toBe("@scope/a 1.2.3 (MIT)\n\nThe terms.\n\nThe credits.");
});

test("a package with no licence file gets the standard text, with the copyright line of its README", () => {
  const library = packageWith("MIT", { "README.md": "# a\n\nCopyright 2020 A. Writer\n" });
  expect(notices([library])).toMatch(/Copyright 2020 A. Writer\n\nPermission is hereby granted/);
});

test.for([
  [undefined, {}, "names no standard licence"],
  ["SEE LICENSE IN terms.txt", { LICENSE: "\n" }, "names no standard licence"],
  ["MIT", { "README.md": "# a" }, "no copyright line"],
  ["BSD-3-Clause", {}, "no copyright line"],
  ["ISC", {}, "no copyright line"],
])("the build fails if the notice of a package under %s cannot be made whole", ([license, files, message]) => {
  expect(() => notices([packageWith(license, files)])).toThrow(message);
});

test("the bill of materials depends only on the packages, and so has no time, serial number or path", () => {
  const purl = "pkg:npm/%40scope/a@1.2.3";
  expect(JSON.parse(billOfMaterials(PROJECT, [packageWith("MIT")]))).toEqual({
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { component: expect.objectContaining({ type: "application", purl: "pkg:npm/project@1.0.0" }) },
    components: [
      { type: "library", "bom-ref": purl, name: "@scope/a", version: "1.2.3", purl, licenses: [{ expression: "MIT" }] },
    ],
  });
});
