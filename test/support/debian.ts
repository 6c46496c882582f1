import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBinary } from "../../src/testing/binaries.ts";

const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** The mirror of Debian that this system's apt is set to use, if it has one. */
export function debianMirror(): string | undefined {
  if (!findBinary("apt-get")) return undefined;
  const sources = execFileSync("apt-get", ["indextargets", "--no-release-info", "--format=$(REPO_URI)"], {
    encoding: "utf8",
  });
  return sources.split("\n").find((uri) => uri.endsWith("/debian/"));
}

/** Unpacks one package of any suite into a folder. It needs no root, and the system's own apt stays as it is. */
export function unpackFromDebian(mirror: string, suite: string, name: string, prefix: string): void {
  console.error(`Unpacking ${name} from Debian ${suite} into ${prefix}`);
  const cwd = mkdtempSync(join(tmpdir(), "trimtab-apt-"));
  const run = (command: string, ...args: string[]): unknown => execFileSync(command, args, { cwd });
  const options = Object.entries({
    "Dir::Etc::SourceList": join(cwd, "sources.list"),
    "Dir::Etc::SourceParts": "/dev/null",
    "Dir::State::Lists": join(cwd, "lists"),
    "Dir::Cache": cwd,
  }).map(([key, value]) => `--option=${key}=${value}`);
  try {
    mkdirSync(join(cwd, "lists/partial"), { recursive: true });
    mkdirSync(prefix, { recursive: true });
    writeFileSync(join(cwd, "sources.list"), `deb [signed-by=${KEYRING}] ${mirror} ${suite} main\n`);
    run("apt-get", ...options, "update", "--error-on=any");
    run("apt-get", ...options, "download", `${name}/${suite}`);
    run("dpkg-deb", "--extract", ...readdirSync(cwd).filter((file) => file.endsWith(".deb")), prefix);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
