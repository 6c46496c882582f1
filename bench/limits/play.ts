/** Plays the heaviest input that the limits allow against `trimtab run`, with leader election and default settings. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { ControlPlane } from "trimtab/testing";
import { freePorts } from "../../src/testing/daemon.ts";
import { usageOf } from "../contenders.ts";
import { until, withPlane } from "../plane.ts";
import { printTable } from "../report.ts";

const LONGEST_TURN_MS = 250;
const MOST_MEMORY_MIB = 500;

export interface LimitCase {
  name: string;
  /** Flags of `trimtab run`. */
  flags: string[];
  /** The first text of the config file. */
  config?: string;
  /** Runs before the manager starts. */
  prepare?(plane: ControlPlane): Promise<void>;
  /** Runs once the manager leads. It resolves when it has seen the manager do or refuse the work, and throws if not. */
  load(scene: { plane: ControlPlane; statusUrl: string; configFile: string }): Promise<void>;
}

async function play(plane: ControlPlane, { flags, config = "{}\n", prepare, load }: LimitCase) {
  const configFile = join(plane.folder, "trimtab.yaml");
  const address = `127.0.0.1:${(await freePorts(1))[0]}`;
  writeFileSync(configFile, config);
  await prepare?.(plane);
  const child = fork(
    fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url)),
    ["run", `--kubeconfig=${plane.kubeconfig}`, `--config=${configFile}`, `--status-address=${address}`, ...flags],
    {
      execArgv: ["--import", new URL("./loop-meter.js", import.meta.url).href],
      env: {},
      stdio: ["ignore", "ignore", process.env.BENCH_LOG ? "inherit" : "ignore", "ipc"],
    },
  );
  const ended = once(child, "exit");
  const whileAlive = <T>(work: Promise<T>): Promise<T> =>
    Promise.race([work, ended.then(([code]) => Promise.reject(new Error(`the manager exited with ${code}`)))]);
  const longestTurn = async (): Promise<number> => child.send("") && (await once(child, "message"))[0];
  const statusUrl = `http://${address}`;
  const isLeading = async () => /"isLeading":true/.test(await (await fetch(`${statusUrl}/status`)).text());
  try {
    await whileAlive(until(() => (child.connected ? isLeading().catch(() => false) : Promise.resolve(true))));
    // Loading the program is no part of the case.
    await whileAlive(longestTurn());
    const began = performance.now();
    await whileAlive(load({ plane, statusUrl, configFile }));
    const seconds = (performance.now() - began) / 1000;
    return { turn: await whileAlive(longestTurn()), seconds, ...usageOf(child.pid as number) };
  } finally {
    child.kill("SIGKILL");
    await ended;
  }
}

export async function playLimits(cases: LimitCase[]): Promise<void> {
  const rows: string[][] = [];
  for (const limitCase of cases) {
    const { turn, peakMiB, seconds } = await withPlane((plane) => play(plane, limitCase));
    const isMet = turn < LONGEST_TURN_MS && peakMiB < MOST_MEMORY_MIB;
    if (!isMet) process.exitCode = 1;
    rows.push([limitCase.name, turn.toFixed(0), peakMiB.toFixed(0), seconds.toFixed(1), isMet ? "met" : "MISSED"]);
  }
  const goal = `Under ${LONGEST_TURN_MS} ms and ${MOST_MEMORY_MIB} MiB`;
  printTable("At the limits", ["Case", "Longest turn, ms of CPU", "Peak memory, MiB", "Time, s", goal], rows);
}
