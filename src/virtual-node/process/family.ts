import { setTimeout as waitForKernel } from "node:timers/promises";
import { liveProcesses, type Process, processOf, variableOf } from "./proc.ts";

/** In the env of every process of a container. It finds those that leave their session, or outlive us. */
export const MARK = "TRIMTAB_CONTAINER";

/** The first process of a session. */
export type Leader = Pick<Process, "pid" | "startedAt">;

type Marked = Process & { mark: string | undefined };

let latest: Promise<Marked[]> | undefined;

/** Those who ask in one turn share a scan, so that many pods ending together cost no more than one. */
function scan(): Promise<Marked[]> {
  latest ??= waitForKernel(0).then(() => {
    latest = undefined;
    const own = processOf(process.pid)?.session;
    return liveProcesses().flatMap((it) => (it.session === own ? [] : { ...it, mark: variableOf(it.pid, MARK) }));
  });
  return latest;
}

/** All that a container has started: its session, and the session of any process that has its mark. */
export class Family {
  readonly #mark: string;
  readonly #sessions = new Set<number>();

  constructor(mark: string) {
    this.#mark = mark;
  }

  /** One from before a restart. Its leader counts only if that number still belongs to the same process. */
  static recovered(mark: string, leader: Leader | undefined): Family {
    const family = new Family(mark);
    if (leader && processOf(leader.pid)?.startedAt === leader.startedAt) family.add(leader.pid);
    return family;
  }

  add(session: number): void {
    this.#sessions.add(session);
  }

  /** Call this once its leader has ended, since a stranger's session may then get its number. */
  drop(session: number): void {
    this.#sessions.delete(session);
  }

  async members(): Promise<Process[]> {
    const all = await scan();
    const marked = new Set(all.filter(({ mark }) => mark === this.#mark).map(({ session }) => session));
    return all.filter(({ session }) => this.#sessions.has(session) || marked.has(session));
  }

  /** Gives how many got it. */
  async signal(name: NodeJS.Signals): Promise<number> {
    return (await this.members()).filter(({ pid }) => send(pid, name)).length;
  }

  /** Resolves when none is left that we can signal. */
  async kill(): Promise<void> {
    // By group too, which catches a child that is being born.
    for (const { session } of await this.members()) send(-session, "SIGKILL");
    for (let wait = 1; (await this.signal("SIGKILL")) > 0; wait = Math.min(2 * wait, 1000)) await waitForKernel(wait);
  }
}

export function send(target: number, name: NodeJS.Signals): boolean {
  try {
    return process.kill(target, name);
  } catch {
    // It has gone, or has become another user's.
    return false;
  }
}
