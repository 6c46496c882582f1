import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { folderOfNode } from "../test/support/install-control-plane.ts";

const NODE_MAJOR = 24;
const PEERS = fileURLToPath(new URL("peers", import.meta.url));

/** The peers do not run on the oldest Node that we support. */
function installNode(): string {
  if (Number.parseInt(process.versions.node, 10) >= NODE_MAJOR) return process.execPath;
  return join(folderOfNode(NODE_MAJOR), "node");
}

function manifestIn(folder: string): { version?: string; dependencies?: Record<string, string> } {
  const path = join(folder, "package.json");
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
}

/** Installs what is missing, prints the versions, and gives the Node that every contender is to run on. */
export function installPeers(): string {
  const node = installNode();
  const pinned = Object.entries(manifestIn(PEERS).dependencies ?? {});
  if (pinned.some(([name, version]) => manifestIn(join(PEERS, "node_modules", name)).version !== version)) {
    execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund", `--prefix=${PEERS}`], {
      env: { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH },
      stdio: ["ignore", "ignore", "inherit"],
    });
  }
  const version = execFileSync(node, ["--version"], { encoding: "utf8" }).trim();
  console.log(`\nOn Node ${version}, with ${pinned.map((it) => it.join(" ")).join(" and ")}`);
  return node;
}
