import { execFile } from "node:child_process";
import { chmodSync, chownSync, closeSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { chmod, mkdir, readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { InputError, messageOf, TrimtabError } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import type { PodReport } from "../reports.ts";
import { type HostLock, lockOnHost } from "./host-lock.ts";
import { openAs } from "./launch.ts";
import type { SessionLeader } from "./process-tree.ts";
import type { User } from "./user.ts";

/** Pods can pass through to their own working folder, and can list or change nothing on the way. */
const PASSABLE = 0o711;
const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** What the next manager must know of a pod. It has no env, which may hold Secrets. */
export interface PodRecord extends HeldPod {
  version: 1;
  userId: number;
  restartPolicy: string;
  /** Milliseconds. */
  gracePeriod: number;
  report: PodReport;
  leaders: Record<string, SessionLeader | undefined>;
}

/** Holds a folder for each pod, with its record, its logs and its working folder. One manager uses it at a time. */
export class StateFolder {
  readonly #path: string;
  readonly #lock: HostLock;

  private constructor(path: string, lock: HostLock) {
    this.#path = path;
    this.#lock = lock;
  }

  static async open(given: string, user: User): Promise<StateFolder> {
    const path = await mkdir(join(given, "pods"), { recursive: true, mode: PASSABLE })
      .then(async (first) => {
        // The mode is set again, since the umask may have narrowed it.
        for (let made = resolve(given, "pods"); first && made.startsWith(resolve(first)); made = dirname(made))
          await chmod(made, PASSABLE);
        return realpath(join(given, "pods"));
      })
      .catch((error) => {
        throw new InputError(`--process-state-dir: cannot make ${given}: ${messageOf(error)}`);
      });
    // No one else may write to the folder, because its records name processes that the manager will kill.
    for (const { uid, mode } of await Promise.all([path, given].map((it) => stat(it)))) {
      if (uid === process.geteuid?.() && !(mode & 0o022)) continue;
      throw new InputError(`--process-state-dir: ${given} must be ours, and closed to writes by anyone else`);
    }
    try {
      closeSync(openAs(user, path));
    } catch (error) {
      throw new InputError(`--process-state-dir: ${messageOf(error)}`);
    }
    const refusal = `another manager is using ${given}: stop it, or choose another --nodename and --process-state-dir`;
    return new StateFolder(path, await lockOnHost(path, refusal));
  }

  close(): void {
    this.#lock.close();
  }

  /** Each pod's UID, with its record if that can be read. */
  async records(): Promise<[uid: string, record: PodRecord | undefined][]> {
    const uids = (await readdir(this.#path)).filter((name) => UID.test(name));
    return uids.map((uid) => {
      try {
        return [uid, JSON.parse(readFileSync(this.#in(uid, "record.json"), "utf8"))];
      } catch {
        return [uid, undefined];
      }
    });
  }

  /** Makes the pod's folders, and gives the path of its working folder. */
  prepare(uid: string, user: User): string {
    const work = this.#in(uid, "work");
    mkdirSync(this.#in(uid), { recursive: true });
    chmodSync(this.#in(uid), PASSABLE);
    mkdirSync(work, { recursive: true, mode: 0o700 });
    if (process.geteuid?.() === 0) chownSync(work, user.uid, user.gid);
    return work;
  }

  save(record: PodRecord): void {
    const path = this.#in(record.metadata.uid, "record.json");
    writeFileSync(`${path}.new`, JSON.stringify(record), { mode: 0o600 });
    renameSync(`${path}.new`, path);
  }

  logPath(uid: string, container: string): string {
    return this.#in(uid, `${encodeURIComponent(container)}.log`);
  }

  /**
   * Removes the pod's folder with the system's rm, which unlike Node's does not follow a link that a pod swaps in
   * meanwhile.
   */
  async remove(uid: string): Promise<void> {
    const run = (program: string, ...args: string[]): Promise<unknown> =>
      promisify(execFile)(program, [...args, "--", this.#in(uid)]);
    // A pod may have left folders read-only, which stop anyone but root.
    if (process.geteuid?.() !== 0) await run("chmod", "-R", "u+rwX").catch(() => {});
    await run("rm", "-rf");
  }

  #in(uid: string, name = ""): string {
    if (!UID.test(uid)) throw new TrimtabError(`${JSON.stringify(uid)} is not a pod's UID`);
    return join(this.#path, uid, name);
  }
}
