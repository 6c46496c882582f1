import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../package.json";
import { ROOT } from "./support/cli.ts";
import { folderWith } from "./support/helpers.ts";

const USES = `
  const cluster = await startCluster({ standIns: [] });
  const error = await cluster.client.get(Pod, { name: "a" }).catch((error) => error);
  console.log(error instanceof NotFoundError, error.name, typeof addPodGC, simulatedProvider().name);
  await cluster.stop();`;

const TYPES = `
import { type Client, type Manager, Pod } from "trimtab";
import type { TestCluster } from "trimtab/testing";
declare const client: Client & TestCluster["client"];
declare const manager: Manager;

const Placed = Pod.select({ spec: { nodeName: true }, status: { conditions: { type: true } } });
const pod = await client.get(Placed, { name: "a" });
export const read: [string, string | undefined, string | undefined] = [pod.metadata.uid, pod.spec?.nodeName, pod.status?.conditions?.[0]?.type];
// @ts-expect-error not selected
pod.spec?.containers;
// @ts-expect-error not selected
pod.status?.conditions?.[0]?.reason;
// @ts-expect-error misspelt
Pod.select({ spec: { nodeName: true, nodename: true } });
// @ts-expect-error a part cannot be sent back whole
await client.update(Pod, pod);
await client.patch(Placed, pod, { merge: { metadata: { labels: { a: null } } } });
// @ts-expect-error wrong type
await client.patch(Placed, pod, { merge: { spec: { nodeName: 1 } } });
// @ts-expect-error the reconciler sees only the selection
manager.controller(Placed).reconcile((pod) => void pod.status?.phase);
`;

test("the packed package works by import, by require and as a command, and its types narrow", () => {
  const path = folderWith({
    "package.json": { type: "module" },
    "esm.js": `import { NotFoundError, Pod } from "trimtab"; import { addPodGC } from "trimtab/controllers"; import { startCluster } from "trimtab/testing"; import { simulatedProvider } from "trimtab/virtual-node"; ${USES}`,
    "common.cjs": `const { NotFoundError, Pod } = require("trimtab"), { addPodGC } = require("trimtab/controllers"), { startCluster } = require("trimtab/testing"), { simulatedProvider } = require("trimtab/virtual-node"); (async () => { ${USES} })();`,
    "types.ts": TYPES,
    "website.ts": readFileSync(join(ROOT, "examples/website.ts")),
    "drain-hook.ts": readFileSync(join(ROOT, "examples/drain-hook.ts")),
    "egg-timer.ts": readFileSync(join(ROOT, "examples/egg-timer.ts")),
    "rehearsal.ts": readFileSync(join(ROOT, "examples/rehearsal.ts")),
    "tsconfig.json": {
      include: ["*.ts"],
      compilerOptions: {
        strict: true,
        module: "nodenext",
        target: "es2023",
        types: ["node"],
        skipLibCheck: true,
        noEmit: true,
      },
    },
  });
  const run = (command, ...args) => execFileSync(command, args, { cwd: path(), encoding: "utf8", stdio: "pipe" });
  // A copy with no scripts: npm 10 would build again despite --ignore-scripts, under the other tests' feet.
  for (const name of manifest.files) cpSync(join(ROOT, name), path(`source/${name}`), { recursive: true });
  writeFileSync(path("source/package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const [{ filename }] = JSON.parse(run("npm", "pack", "./source", "--json"));
  mkdirSync(path("node_modules/trimtab"), { recursive: true });
  run("tar", "-xzf", filename, "-C", "node_modules/trimtab", "--strip-components=1");
  const { dependencies, version } = manifest;
  for (const name of [...Object.keys(dependencies), "@types"]) {
    symlinkSync(join(ROOT, "node_modules", name), path(`node_modules/${name}`));
  }

  for (const script of ["esm.js", "common.cjs"]) {
    expect(run(process.execPath, script)).toBe("true NotFoundError function simulated\n");
  }
  expect(run(process.execPath, "node_modules/trimtab/dist/cli/main.js", "--version")).toBe(`${version}\n`);
  expect(run(process.execPath, "node_modules/trimtab/dist/cli/main.js", "rehearse", "drain")).toContain("is met");
  expect(run(process.execPath, join(ROOT, "node_modules/typescript/bin/tsc"))).toBe("");
});
