import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import manifest from "../../package.json";
import { ROOT } from "../support/cli.ts";
import { ENTRIES } from "../support/declarations.ts";
import { folderWith } from "../support/helpers.ts";
import { folderOfNode } from "../support/install-control-plane.ts";

const work = mkdtempSync(`${tmpdir()}/trimtab-install-`);
const source = `${work}/trimtab`;
const run = async (cwd, [command, ...args], env = process.env) =>
  (await promisify(execFile)(command, args, { cwd, env })).stdout;

beforeAll(async () => {
  cpSync(ROOT, source, {
    recursive: true,
    filter: (path) => !/^(node_modules|dist|\.cache|\.git)$/.test(basename(path)),
  });
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "All"]]) await run(source, [...git, ...args]);
  symlinkSync(join(ROOT, "node_modules"), `${source}/node_modules`);
  await run(source, ["npm", "pack"]);
});
afterAll(() => rmSync(work, { recursive: true }));

/** With that Node and its own npm first on the PATH, and no cluster named. */
function environmentOf(major) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|KUBE|NODE_(ENV|OPTIONS|PATH)$)/.test(name));
  return { ...Object.fromEntries(inherited), PATH: `${folderOfNode(major)}:${process.env.PATH}` };
}

const entryNames = [...ENTRIES.keys()];
const SOURCES = { "npm pack": `${source}/trimtab-${manifest.version}.tgz`, "a git URL": `git+file://${source}` };

test.for([20, 24].flatMap((major) => Object.keys(SOURCES).map((from) => [major, from])))(
  "on Node %i, installed from %s, every entry loads, every type resolves, and the command runs its main job",
  async ([major, from]) => {
    const env = environmentOf(major);
    const path = folderWith({
      "package.json": { type: "module" },
      "all.ts": entryNames.map((entry, at) => `export * as entry${at} from "${entry}";`).join("\n"),
      "website.ts": readFileSync(join(ROOT, "examples/website.ts")),
      "tsconfig.json": { compilerOptions: { strict: true, module: "nodenext", types: ["node"], noEmit: true } },
    });
    // An install from git also installs the development dependencies, whose engines need not admit Node 20.
    const flags = ["--prefer-offline", "--no-audit", `--engine-strict=${from === "npm pack"}`];
    await run(path(), ["npm", "install", ...flags, SOURCES[from], `@types/node@${major}`], env);
    await run(path(), ["node", "--input-type=module", "-e", entryNames.map((it) => `import "${it}";`).join("")], env);
    expect(await run(path(), ["node", "--version"], env)).toMatch(`v${major}.`);
    expect(
      await run(path(), ["node", join(ROOT, "node_modules/typescript/bin/tsc")], env).catch((it) => it.stdout),
    ).toBe("");

    const child = spawn(path("node_modules/.bin/trimtab"), ["run", "--sandbox", "--status-address=127.0.0.1:0"], {
      env,
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    let log = "";
    child.stderr.on("data", (data) => (log += data));
    await vi.waitFor(() => expect(log).toMatch(/retention rule/), { timeout: 90_000 });
    child.kill("SIGTERM");
    expect([(await once(child, "close"))[0], log.match(/.*(warn|error).*/i)]).toEqual([0, null]);
  },
);
