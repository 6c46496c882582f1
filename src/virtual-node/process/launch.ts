import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync, realpathSync, statSync } from "node:fs";
import { devNull, constants as os } from "node:os";
import { dirname } from "node:path";
import type { Readable } from "node:stream";
import { messageOf, TrimtabError } from "../../index.ts";
import { outputPipes, type Pipe } from "./pipes.ts";
import { inheritableDescriptors } from "./proc.ts";
import type { User } from "./user.ts";

export interface Launch {
  command: string[];
  env: Record<string, string>;
  folder: string;
  user: User;
  hasStdin: boolean;
  /** Where the output pipes are made. Only the manager may be able to write to that folder. */
  pipePath: string;
}

export interface Launched {
  child: ChildProcess;
  stdout: Readable;
  stderr: Readable;
}

let inherited: number[] | undefined;

/** Starts a command with no shell, in a session of its own, with only the env and descriptors that it is given. */
export async function launch({ command, env, folder, user, hasStdin, pipePath }: Launch): Promise<Launched> {
  const [program = "", ...args] = command;
  // Node's own error would quote the value, which may be a Secret's.
  if ([...command, ...Object.values(env)].some((text) => text.includes("\0"))) {
    throw new TrimtabError("its command or env has a NUL character, which no process can be given");
  }
  inherited ??= inheritableDescriptors();
  const lent = [openAs(user, folder)];
  let pipes: Pipe[] = [];
  try {
    const nothing = openSync(devNull, "r");
    lent.push(nothing);
    const [stdout, stderr] = outputPipes(pipePath, user);
    pipes = [stdout, stderr];
    lent.push(stdout.writeEnd, stderr.writeEnd);
    const stdio = Array<"pipe" | "ignore" | number>(Math.max(2, ...inherited) + 1).fill("ignore");
    stdio.splice(0, 3, hasStdin ? "pipe" : "ignore", stdout.writeEnd, stderr.writeEnd);
    // A spawn cannot close inherited descriptors, so /dev/null takes their place.
    for (const fd of inherited) stdio[fd] = nothing;
    const identity = process.geteuid?.() === 0 ? { uid: user.uid, gid: user.gid } : {};
    const child = spawn(program, args, { env, cwd: `/proc/self/fd/${lent[0]}`, detached: true, stdio, ...identity });
    await once(child, "spawn").catch(({ code }) => {
      throw new TrimtabError(
        `cannot start ${program} as ${user.name}: ${code === "ENOENT" ? "no such program" : code}`,
      );
    });
    child.stdin?.on("error", () => {});
    return { child, stdout: stdout.reader, stderr: stderr.reader };
  } catch (error) {
    for (const { reader } of pipes) reader.destroy();
    throw error;
  } finally {
    for (const fd of lent) closeSync(fd);
  }
}

/**
 * Opens a folder, and throws unless the user may enter it and every folder above it. A child enters its folder while it
 * is still root, so the kernel does not check this. The folder is held open from the check until the spawn, so that it
 * cannot be swapped.
 */
export function openAs({ name, uid, gid }: User, folder: string): number {
  let opened: number | undefined;
  try {
    opened = openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY);
    for (let path = realpathSync(`/proc/self/fd/${opened}`); uid !== 0 && path !== "/"; path = dirname(path)) {
      const found = statSync(path);
      const bit = found.uid === uid ? 0o100 : found.gid === gid ? 0o010 : 0o001;
      if (!(found.mode & bit)) throw new Error(`${path} is closed to them`);
    }
    return opened;
  } catch (error) {
    if (opened !== undefined) closeSync(opened);
    throw new TrimtabError(`user ${name} cannot enter ${folder}: ${messageOf(error)}`);
  }
}

/** Waits for the exit code. As in a shell, death by a signal gives 128 plus the signal's number. */
export async function exitCodeOf(child: ChildProcess): Promise<number> {
  if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
  return child.exitCode ?? 128 + (os.signals[child.signalCode as NodeJS.Signals] ?? 0);
}
