import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Pod } from "trimtab";
import { freePorts } from "../src/testing/daemon.ts";
import { cli } from "./contenders.ts";
import { createNamespaces, createPods } from "./fixtures.ts";
import { patient, until, withPlane } from "./plane.ts";
import { median, printGoal, printTable, spread } from "./report.ts";

const inRepository = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
const MAIN = inRepository("dist/cli/main.js");
const node = (...args: string[]) =>
  promisify(execFile)(process.execPath, args, { env: { AWS_EC2_METADATA_DISABLED: "true" } });

/** The commands that people wait for, each in turn, 21 times. */
export async function commands(): Promise<void> {
  await withFolder(async (folder) => {
    const configWith = (count: number): string => {
      const rules = Array.from(
        { length: count },
        (_, at) => `      - { name: r${at}, namespaces: [team-${at}], selector: "app=a${at}", maxAge: 1h }\n`,
      );
      writeFileSync(join(folder, `${count}.yaml`), `podGC:\n  retention:\n    rules:\n${rules.join("")}`);
      return join(folder, `${count}.yaml`);
    };
    const { stdout: ours } = await node(MAIN, "generate", "crds");
    const definitions = (copies: number): string => {
      const groups = Array.from({ length: copies }, (_, at) =>
        ours.replaceAll("trimtab.dev", `group-${at}.example.com`),
      );
      writeFileSync(join(folder, `crds-${copies}.yaml`), groups.join("---\n"));
      return join(folder, `crds-${copies}.yaml`);
    };
    const jobs: Record<string, string[]> = {
      "node, bare": ["-e", ""],
      'import "trimtab"': [inRepository("dist/index.js")],
      "--help": [MAIN, "--help"],
      "run --help": [MAIN, "run", "--help"],
      "config check, a small file": [MAIN, "config", "check", inRepository("examples/retention.yaml")],
      "config check, 100 rules": [MAIN, "config", "check", configWith(100)],
      "config check, 1,000 rules": [MAIN, "config", "check", configWith(1000)],
      "eks check": [MAIN, "eks", "check", "-f", inRepository("examples/eksctl.yaml")],
      "generate crds": [MAIN, "generate", "crds"],
      "generate rbac, pod GC": [MAIN, "generate", "rbac", "--controllers=podgc"],
      "generate types, 3 CRDs": [MAIN, "generate", "types", definitions(1)],
      "generate types, 90 CRDs": [MAIN, "generate", "types", definitions(30)],
    };
    const times = new Map(Object.keys(jobs).map((name) => [name, [] as number[]]));
    for (let round = 0; round < 21; round++) {
      for (const [name, args] of Object.entries(jobs)) {
        const began = performance.now();
        await node(...args);
        times.get(name)?.push(performance.now() - began);
      }
    }
    const bare = median(times.get("node, bare") ?? []);
    printTable(
      "Commands",
      ["", "Time, ms", "Bare starts"],
      Array.from(times, ([name, all]) => [`\`${name}\``, spread(all, 0), (median(all) / bare).toFixed(1)]),
    );
    for (const name of ["--help", "run --help", "config check, a small file"])
      printGoal(`${name}, against 5 bare starts`, (5 * bare) / median(times.get(name) ?? []), 1);
  });
}

const KNOBS: [setting: string, low: number, configWith: (value: number) => object][] = [
  ["podGC.queue.workers", 1, (workers) => ({ podGC: { terminatedPodGCThreshold: 1, queue: { workers } } })],
  ["podGC.queue.rate", 20, (rate) => ({ podGC: { terminatedPodGCThreshold: 1, queue: { rate, burst: 1 } } })],
  ["client.qps", 20, (qps) => ({ podGC: { terminatedPodGCThreshold: 1 }, client: { qps, burst: 1 } })],
];

/** A backlog of 5,000 deletes under one low setting, which is then raised in the file. */
export async function retune(): Promise<void> {
  const rows: string[][] = [];
  await withPlane(async (plane) => {
    const { client } = plane;
    const Identity = Pod.select({});
    await createNamespaces(client);
    for (const [turn, [setting, low, configWith]] of KNOBS.entries()) {
      await createPods(client, { count: 5000, nodes: 1, phase: "Succeeded", prefix: `t${turn}` });
      const [file, address] = [join(plane.folder, "config.json"), `--status-address=127.0.0.1:${await freePorts(1)}`];
      writeFileSync(file, JSON.stringify(configWith(low)));
      const { items, resourceVersion } = await client.list(Identity);
      const goneAt: number[] = [];
      const watching = (async () => {
        for await (const { type } of patient(client).watch(Identity, { resourceVersion })) {
          if (type === "DELETED" && goneAt.push(performance.now()) === items.length - 1) return;
        }
      })();
      const running = cli.start(plane, {
        flags: ["--controllers=podgc", "--pod-gc-sweeps=terminated", `--config=${file}`, address],
        calls: {},
      });
      await until(async () => goneAt.length > 0, 20);
      const named = JSON.parse((await node(MAIN, "status", address, "-o", "json")).stdout).controllers[0].setting;
      await sleep(1000);
      const editedAt = performance.now();
      writeFileSync(file, JSON.stringify(configWith(setting.endsWith("workers") ? 128 : 5000)));
      await watching;
      await running.stop();
      const inSecond = (from: number): string =>
        `${goneAt.filter((at) => at >= editedAt + from && at < editedAt + from + 1000).length}`;
      rows.push([
        `\`${setting}\` from ${low}`,
        named === setting ? "yes" : `no: ${named}`,
        ...[-1000, 0, 1000].map(inSecond),
      ]);
    }
  });
  printTable(
    "Deletes a second around an edit of the config file",
    ["Raised", "Named by `status`", "The second before", "The first after", "The second after"],
    rows,
  );
}

async function withFolder(work: (folder: string) => Promise<void>): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "trimtab-"));
  await work(folder).finally(() => rm(folder, { recursive: true }));
}
