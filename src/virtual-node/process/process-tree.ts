import { setTimeout as realDelay } from "node:timers/promises";
import { bootId, liveProcesses, type Process, processOf, userOf, variableOf } from "./proc.ts";

/**
 * A variable in the env of every process of a container. It finds the processes that leave their session, or outlive
 * the manager.
 */
export const MARK = "TRIMTAB_CONTAINER";
const RESCAN_AFTER = 100;

/** The first process of a session. The kernel uses a PID again in time, but never with the same start time. */
export interface SessionLeader extends Pick<Process, "pid" | "startTick"> {
  boot: string;
}

interface Marked extends Process {
  mark: string | undefined;
  uid: number | undefined;
}

let latest: Promise<Marked[]> | undefined;

/**
 * Callers that ask in one turn of the event loop share a scan, so that many pods ending together cost no more than one.
 */
function scan(wait = 0): Promise<Marked[]> {
  latest ??= realDelay(wait).then(() => {
    latest = undefined;
    try {
      const own = processOf(process.pid)?.session;
      const others = liveProcesses().filter(({ session }) => session !== own);
      return others.map((it) => ({ ...it, mark: variableOf(it.pid, MARK), uid: userOf(it.pid) }));
    } catch {
      // The manager is out of descriptors or memory, which says nothing about which processes are alive.
      return scan(RESCAN_AFTER);
    }
  });
  return latest;
}

/**
 * The processes of a container: those in the sessions that the manager began for it, and in the sessions that they
 * began.
 */
export class ProcessTree {
  readonly #mark: string;
  readonly #uid: number;
  readonly #leaders: Set<SessionLeader>;

  /** Give `leader` for a container that was started before the manager restarted. */
  constructor(mark: string, uid: number, leader?: SessionLeader) {
    this.#mark = mark;
    this.#uid = uid;
    this.#leaders = new Set(leader?.boot === bootId() ? [leader] : []);
  }

  /** Adds a child of the manager that has just begun a session. */
  add(pid: number): SessionLeader {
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
      // An empty session is forgotten, because an unrelated session may get its number.
      if (found.length === 0) this.#leaders.delete(leader);
      for (const it of found) members.add(it);
    }
    // The user must match too. Anyone can set the mark, such as an administrator who copies a pod's env into their own
    // shell.
    const marked = all.filter(({ mark, uid }) => mark === this.#mark && uid === this.#uid);
    for (const it of marked) members.add(it);
    for (const session of new Set(marked.map((it) => it.session))) {
      const leader = leaderOf(session);
      if (!leader || members.has(leader)) for (const it of couldBeOursIn(session)) members.add(it);
    }
    return [...members];
  }

  /** Sends the signal to every member, and gives how many got it. */
  async signal(name: NodeJS.Signals): Promise<number> {
    const members = await this.members();
    const leaders = name === "SIGKILL" ? members.filter(({ pid, session }) => pid === session) : [];
    const count = members.filter(({ pid }) => send(pid, name)).length;
    // The process groups are killed too, which catches a child that is just being forked.
    for (const { pid } of leaders) send(-pid, name);
    return count;
  }

  /** Resolves when no process is left that the manager can signal. */
  async kill(): Promise<void> {
    for (let wait = 1; (await this.signal("SIGKILL")) > 0; wait = Math.min(2 * wait, 1000)) await realDelay(wait);
  }
}

export function send(target: number, name: NodeJS.Signals): boolean {
  try {
    // To the kernel, -1 means every process.
    return Math.abs(target) > 1 && process.kill(target, name);
  } catch {
    // The process has gone, or has become another user's.
    return false;
  }
}
