import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync, realpathSync, statSync } from "node:fs";
import { constants as os } from "node:os";
import { dirname } from "node:path";
import { TrimtabError } from "../../index.ts";
import type { User } from "./user.ts";

export interface Launch {
  command: string[];
  env: Record<string, string>;
  folder: string;
  user: User;
  hasStdin: boolean;
}

/** Starts a command with no shell, in a session of its own, with only the env that it is given. */
export async function launch({
  command: [program = "", ...args],
  env,
  folder,
  user,
  hasStdin,
}: Launch): Promise<ChildProcess> {
  // Node's own error would quote the value, which may be a Secret's.
  if ([program, ...args, ...Object.values(env)].some((text) => text.includes("\0"))) {
    throw new TrimtabError("its command or env has a NUL character, which no process can be given");
  }
  const opened = openAs(user, folder);
  let child: ChildProcess;
  try {
    const identity = process.geteuid?.() === 0 ? { uid: user.uid, gid: user.gid } : {};
    const stdio = [hasStdin ? "pipe" : "ignore", "pipe", "pipe"] as const;
    child = spawn(program, args, {
      env,
      cwd: `/proc/self/fd/${opened}`,
      detached: true,
      stdio: [...stdio],
      ...identity,
    });
  } finally {
    closeSync(opened);
  }
  await once(child, "spawn").catch(({ code }) => {
    throw new TrimtabError(`cannot start ${program} as ${user.name}: ${code === "ENOENT" ? "no such program" : code}`);
  });
  child.stdin?.on("error", () => {});
  return child;
}

/**
 * A child enters its folder while it is still root, and could so get behind a door that is closed to its user.
 * The folder is held open from the check until then, so that it cannot be swapped.
 */
export function openAs({ name, uid, gid }: User, folder: string): number {
  const refusal = new TrimtabError(`${folder} is not a folder that ${name} can enter`);
  let opened: number | undefined;
  try {
    opened = openSync(folder, constants.O_RDONLY | constants.O_DIRECTORY);
    for (let path = realpathSync(`/proc/self/fd/${opened}`); uid !== 0 && path !== "/"; path = dirname(path)) {
      const found = statSync(path);
      if (!(found.mode & (found.uid === uid ? 0o100 : found.gid === gid ? 0o010 : 0o001))) throw refusal;
    }
    return opened;
  } catch {
    if (opened !== undefined) closeSync(opened);
    throw refusal;
  }
}

/** As a shell gives it: 128 and the number, for a signal. */
export async function exitCodeOf(child: ChildProcess): Promise<number> {
  if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
  return child.exitCode ?? 128 + (os.signals[child.signalCode as NodeJS.Signals] ?? 0);
}
