/** The programs under test, each in a process of its own, measured from outside through /proc. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { ControlPlane } from "trimtab/testing";

export interface Running {
  pid: number;
  stop(): Promise<unknown>;
}

/** The same controllers and settings, as flags and as calls of the library. */
export interface Job {
  flags: string[];
  calls: Record<string, object>;
  /** For the library's manager. */
  options?: object;
}

export interface Contender {
  name: string;
  start(plane: ControlPlane, job: Job): Running;
}

function node(script: string, args: string[]): Running {
  // No NODE_OPTIONS or loader from the benchmark's own process.
  const child = spawn(process.execPath, [fileURLToPath(new URL(script, import.meta.url)), ...args], {
    stdio: "ignore",
    env: {},
  });
  const ended = once(child, "exit");
  return { pid: child.pid as number, stop: () => Promise.all([ended, child.kill("SIGKILL")]) };
}

export const cli: Contender = {
  name: "Trimtab CLI",
  start: ({ kubeconfig }, { flags }) =>
    node("../dist/cli/main.js", ["run", `--kubeconfig=${kubeconfig}`, "--leader-elect=false", ...flags]),
};

export const library: Contender = {
  name: "Trimtab library",
  start: ({ kubeconfig }, { calls, options }) =>
    node("./library.js", [JSON.stringify({ kubeconfig, ...options }), JSON.stringify(calls)]),
};

export function kcm(qps?: number): Contender {
  const tuning = qps ? [`--kube-api-qps=${qps}`, `--kube-api-burst=${Math.round(qps * 1.5)}`] : [];
  return {
    name: qps ? `KCM, qps ${qps}` : "KCM, defaults",
    start: (plane, { flags }) => plane.startControllerManager([...flags, ...tuning]),
  };
}

export const repeat = <T>(times: number, turns: T[]): T[] => Array(times).fill(turns).flat();

export interface Usage {
  cpuSeconds: number;
  peakMiB: number;
}

export function usageOf(pid: number): Usage {
  const [userTicks, systemTicks] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /s, "").split(" ").slice(11);
  const peakKiB = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return { cpuSeconds: (Number(userTicks) + Number(systemTicks)) / 100, peakMiB: Number(peakKiB) / 1024 };
}
