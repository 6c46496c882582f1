import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { TrimtabError } from "../../index.ts";

export interface HostLock {
  close(): void;
}

/**
 * Takes a lock that has one holder on this host at a time. It is an abstract socket, which the kernel frees however its
 * process dies.
 */
export async function lockOnHost(name: string, refusal: string): Promise<HostLock> {
  const lock = createServer((socket) => socket.destroy()).unref();
  await once(lock.listen(`\0trimtab-${createHash("sha256").update(name).digest("hex")}`), "listening").catch(() => {
    throw new TrimtabError(refusal);
  });
  return lock;
}
