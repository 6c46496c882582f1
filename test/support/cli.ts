import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, vi } from "vitest";
import { requireBinary } from "../../src/testing/binaries.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Starts Node with no HOME, KUBECONFIG or proxy, so that only what the test names can be reached. */
export function startNode(args, env = {}, input = undefined, cwd = ROOT) {
  const child = spawn(process.execPath, args, { cwd, env, stdio: "pipe" });
  child.stdin.on("error", () => {}).end(input);
  const running = {
    child,
    stdout: "",
    stderr: "",
    ended: once(child, "close").then(([code]) => ({ code, stdout: running.stdout, stderr: running.stderr })),
    says: (pattern, timeout = 90_000) =>
      vi.waitFor(() => expect(running.stdout + running.stderr).toMatch(pattern), { timeout, interval: 10 }),
    stop: (signal = "SIGTERM") => child.kill(signal) && running.ended,
  };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      running[name] += text;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  return running;
}

export const trimtab = (args, env, input) => startNode(["dist/cli/main.js", ...args], env, input);

/** Gives what kubectl printed, and throws if it failed. `onStderr` hears its complaints as they come. */
export function kubectlFor(kubeconfig, home) {
  return async (command, input, onStderr) => {
    const running = promisify(execFile)(requireBinary("kubectl"), command.split(" "), {
      env: { KUBECONFIG: kubeconfig, HOME: home },
    });
    running.child.stdin.end(input);
    if (onStderr) running.child.stderr.on("data", onStderr);
    const { stdout, stderr } = await running;
    return stdout + stderr;
  };
}
