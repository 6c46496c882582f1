import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { unlessAborted } from "../../time/wait.ts";
import type { Environment } from "./cluster-access.ts";

const LARGEST_OUTPUT = 2 ** 20;
const STDERR_KEPT = 2000;

export interface PluginRun {
  /** The exit code, or the name of the signal that ended the process. */
  exit: number | string;
  stdout: string;
  /** The last of what the process wrote to its standard error. */
  stderr: string;
}

/**
 * Runs an exec plugin's process with no input. Its standard error is copied to ours as it is written, since that is
 * where a plugin asks the user to log in. Its standard output is only returned.
 */
export async function runPluginProcess(
  command: string,
  args: string[],
  env: Environment,
  signal: AbortSignal,
): Promise<PluginRun> {
  const child = spawn(command, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    show(text);
    stderr = (stderr + text).slice(-STDERR_KEPT);
  });
  // A browser that the plugin opened may hold this pipe for hours, so nothing waits for the pipe to close.
  (child.stderr as Socket).unref();
  try {
    const ended = Promise.all([readOutput(child.stdout), once(child, "exit")]);
    const [stdout, [code, killedBy]] = await unlessAborted(ended, signal);
    await pipesAreRead();
    return { exit: code ?? killedBy, stdout, stderr };
  } catch (error) {
    // A plugin that ignores the signal must not keep our process alive.
    child.kill();
    child.stdout.destroy();
    child.unref();
    throw error;
  }
}

function show(text: string): void {
  process.stderr.write(text, (error) => {
    // If the reader of our standard error has gone, an error event follows. With no listener, it would end the process.
    if (error) process.stderr.off("error", ignore).once("error", ignore);
  });
}

function ignore(): void {}

async function readOutput(stdout: Readable): Promise<string> {
  let output = "";
  for await (const text of stdout.setEncoding("utf8")) {
    output += text;
    if (output.length > LARGEST_OUTPUT) throw new Error("it printed over 1 MiB");
  }
  return output;
}

/** Node can report an exit before the process's last output. Node reads all its pipes between two immediates. */
async function pipesAreRead(): Promise<void> {
  await setImmediate();
  await setImmediate();
}
