import { setTimeout as waitForKernel } from "node:timers/promises";
import { bootId, liveProcesses, type Process, processOf, userOf, variableOf } from "./proc.ts";

/** In the env of every process of a container. It finds those that leave their session, or outlive us. */
export const MARK = "TRIMTAB_CONTAINER";
const RESCAN_AFTER = 100;

/** The first process of a session. Its number is given out again in time, but never with the same start. */
export interface Leader extends Pick<Process, "pid" | "startTick"> {
  boot: string;
}

interface Marked extends Process {
  mark: string | undefined;
  uid: number | undefined;
}

let latest: Promise<Marked[]> | undefined;

/** Those who ask in one turn share a scan, so that many pods ending together cost no more than one. */
function scan(wait = 0): Promise<Marked[]> {
  latest ??= waitForKernel(wait).then(() => {
    latest = undefined;
    try {
      const own = processOf(process.pid)?.session;
      const others = liveProcesses().filter(({ session }) => session !== own);
      return others.map((it) => ({ ...it, mark: variableOf(it.pid, MARK), uid: userOf(it.pid) }));
    } catch {
      // We are out of descriptors or memory, which says nothing about who is alive.
      return scan(RESCAN_AFTER);
    }
  });
  return latest;
}

/** All that a container has started: the sessions that we began for it, and those that its processes began. */
export class Family {
  readonly #mark: string;
  readonly #uid: number;
  readonly #leaders: Set<Leader>;

  /** `leader` is one from before a restart. */
  constructor(mark: string, uid: number, leader?: Leader) {
    this.#mark = mark;
    this.#uid = uid;
    this.#leaders = new Set(leader?.boot === bootId() ? [leader] : []);
  }

  /** Takes in a child of ours that has just begun a session. */
  add(pid: number): Leader {
    const leader = { pid, boot: bootId(), startTick: processOf(pid)?.startTick ?? 0 };
    this.#leaders.add(leader);
    return leader;
  }

  async members(): Promise<Process[]> {
    const all = await scan();
    const members = new Set<Process>();
    const leaderOf = (session: number): Marked | undefined => all.find(({ pid }) => pid === session);
    const couldBeOursIn = (session: number): Marked[] =>
      all.filter((it) => it.session === session && it.uid === this.#uid && (it.mark ?? this.#mark) === this.#mark);
    for (const leader of this.#leaders) {
      const now = leaderOf(leader.pid);
      const found = now
        ? all.filter(({ session }) => session === leader.pid && now.startTick === leader.startTick)
        : couldBeOursIn(leader.pid).filter(({ startTick }) => startTick >= leader.startTick);
      // A stranger's session may get the number of an empty one.
      if (found.length === 0) this.#leaders.delete(leader);
      for (const it of found) members.add(it);
    }
    // Anyone can set the mark, such as an administrator who copies a pod's env into their own shell.
    const marked = all.filter(({ mark, uid }) => mark === this.#mark && uid === this.#uid);
    for (const it of marked) members.add(it);
    for (const session of new Set(marked.map((it) => it.session))) {
      const leader = leaderOf(session);
      if (!leader || members.has(leader)) for (const it of couldBeOursIn(session)) members.add(it);
    }
    return [...members];
  }

  /** Gives how many got it. */
  async signal(name: NodeJS.Signals): Promise<number> {
    const members = await this.members();
    const leaders = name === "SIGKILL" ? members.filter(({ pid, session }) => pid === session) : [];
    const count = members.filter(({ pid }) => send(pid, name)).length;
    // By group too, which catches a child that is being born.
    for (const { pid } of leaders) send(-pid, name);
    return count;
  }

  /** Resolves when none is left that we can signal. */
  async kill(): Promise<void> {
    for (let wait = 1; (await this.signal("SIGKILL")) > 0; wait = Math.min(2 * wait, 1000)) await waitForKernel(wait);
  }
}

export function send(target: number, name: NodeJS.Signals): boolean {
  try {
    // To the kernel, -1 means every process.
    return Math.abs(target) > 1 && process.kill(target, name);
  } catch {
    // It has gone, or has become another user's.
    return false;
  }
}
