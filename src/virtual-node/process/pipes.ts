import { execFileSync } from "node:child_process";
import { closeSync, constants, fchownSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import type { User } from "./user.ts";

export interface Pipe {
  /** The descriptor for the child. Close it once the child has it. */
  writeEnd: number;
  reader: Socket;
}

/**
 * Makes pipes for stdout and stderr, which briefly have names that start with `path`. Node's own pipes are sockets, and
 * a child cannot open a socket as /dev/stdout.
 */
export function outputPipes(path: string, { uid, gid }: User): [stdout: Pipe, stderr: Pipe] {
  const names = [`${path}.stdout`, `${path}.stderr`] as const;
  const opened: number[] = [];
  const open = (name: string, flags: number): number => opened[opened.push(openSync(name, flags)) - 1] as number;
  const unlink = (): void => {
    for (const name of names) rmSync(name, { force: true });
  };
  try {
    unlink();
    execFileSync("mkfifo", ["-m", "600", "--", ...names], { stdio: "ignore" });
    const ends = names.map((name) => {
      const fd = open(name, constants.O_RDONLY | constants.O_NONBLOCK);
      if (process.geteuid?.() === 0) fchownSync(fd, uid, gid);
      return { fd, writeEnd: open(name, constants.O_WRONLY) };
    });
    return ends.map(({ fd, writeEnd }) => ({ writeEnd, reader: new Socket({ fd, writable: false }) })) as [Pipe, Pipe];
  } catch (error) {
    for (const fd of opened) closeSync(fd);
    throw error;
  } finally {
    unlink();
  }
}
