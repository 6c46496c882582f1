import { Node, Pod } from "trimtab";
import type { Backup, FaultName, FaultOptions, Operator, TestCluster } from "trimtab/testing";
import type { kcmStandIn } from "../support/kcm-stand-in.ts";
import { ANCHOR } from "./fixtures.ts";
import type { Pace } from "./pace.ts";
import type { Step } from "./script.ts";
import type { SeededRandom } from "./seeded-random.ts";
import { Tally } from "./tally.ts";

const INJECTED = ["429", "500", "lost-reply", "dropped-watch", "expired-watch", "stale-watch"];
export const RESTART = "API server restart";
const RESTORE = "etcd restore";
export const KILLS = ["leader kill", "crash"];
const CLOCK_STEP = "clock step";
export const RIVAL = "rival";
export const FAULTS = [...INJECTED, RESTART, RESTORE, CLOCK_STEP, RIVAL, ...KILLS];

type Fault = ReturnType<TestCluster["inject"]>;

/** Injects the faults of a soak, and counts how often each has happened. */
export class FaultInjector {
  readonly struck = new Tally();
  readonly #cluster: TestCluster;
  readonly #random: SeededRandom;
  readonly #pace: Pace;
  #injected: [FaultName, Fault][] = [];

  constructor(cluster: TestCluster, random: SeededRandom, pace: Pace) {
    this.#cluster = cluster;
    this.#random = random;
    this.#pace = pace;
  }

  /** Injects the faults for the next round, each at a random rate, so that some rounds are mild and some are severe. */
  injectForRound(): void {
    const upTo = (percent: number): number => (1 + this.#random.below(percent)) / 100;
    // A fault that has not happened yet is made certain to happen.
    for (const name of this.struck.lacks(INJECTED)) {
      this.#inject(name as FaultName, { skip: this.#random.below(20), times: 1, delay: this.#pace.staleness });
    }
    this.#inject("429", { chance: upTo(20) });
    this.#inject("500", { chance: upTo(8) });
    this.#inject("lost-reply", { chance: upTo(15) });
    this.#inject("stale-watch", { chance: upTo(10), delay: 1 + this.#random.below(this.#pace.staleness) });
    // Watches are cut only a few times. Each cut doubles the backoff, and a manager with no watch does nothing that
    // could be checked.
    this.#inject("dropped-watch", { chance: upTo(3), times: 2 });
    this.#inject("expired-watch", { chance: upTo(3), times: 1 });
  }

  clear(): void {
    for (const [name, fault] of this.#injected) {
      fault.remove();
      this.struck.add(name, fault.hits);
    }
    this.#injected = [];
  }

  async restartApiServer(): Promise<void> {
    await this.#cluster.restartApiServer({ downFor: this.#random.below(this.#pace.outage) });
    this.struck.add(RESTART);
  }

  /**
   * Runs the steps, and then restores etcd to before them. The records go back with it, so that they judge by what
   * the cluster again holds. A restore outlasts the leader, as a real one does, and the standby lives through it.
   */
  withRestore(steps: Step[], records: { backUp(): () => void }[]): Step[] {
    let backup: Backup;
    let rewinds: (() => void)[];
    const backUp = async (): Promise<void> => {
      rewinds = records.map((it) => it.backUp());
      backup = await this.#cluster.backUp();
    };
    const restore = async (): Promise<void> => {
      const { election, outage } = this.#pace;
      const restoring = backup.restore({ downFor: election.renewDeadline + this.#random.below(outage) });
      for (const rewind of rewinds) rewind();
      await restoring;
      this.struck.add(RESTORE);
    };
    return [backUp, ...steps, restore];
  }

  /** The worst timing: writes are refused until their reason has gone, and the news of that comes late. */
  async delayWrites([change, undo]: [Step, Step]): Promise<void> {
    const { nodeGrace, staleness, pause } = this.#pace;
    const refusals = [
      this.#inject("429", { verbs: ["delete"], chance: this.#random.pick([0, 1, 1]) }),
      this.#inject("429", { kind: Pod, verbs: ["patch"], chance: this.#random.below(2) }),
    ];
    await change();
    await this.#cluster.advance(this.#random.below(nodeGrace + 4 * pause));
    const delay = this.#inject("stale-watch", { kind: Node, delay: staleness });
    await undo();
    for (const fault of refusals) fault.remove();
    await this.#cluster.advance(staleness);
    delay.remove();
  }

  /** Sets each manager's clock wrong, by up to an hour either way. */
  async stepClocks(clocks: { offset: number }[]): Promise<void> {
    for (const clock of clocks) clock.offset = this.#random.below(7_200_000) - 3_600_000;
    this.struck.add(CLOCK_STEP);
  }

  /** KCM starts with its node lifecycle controller on, and is restarted with it off. */
  async rivalComesAndGoes(kcm: Awaited<ReturnType<typeof kcmStandIn>>): Promise<void> {
    await kcm.start();
    await kcm.event("node-controller", "RegisteredNode", { kind: "Node", name: ANCHOR });
    await this.#cluster.advance(1000 + this.#random.below(this.#pace.nodeGrace));
    await kcm.start();
    this.struck.add(RIVAL);
  }

  /** Two steps: one kills the leader between writes, and the other crashes a manager at a write. */
  killsOf(replicas: Operator[]): Step[] {
    const restartAfter = this.#random.below(this.#pace.pause);
    const killLeader = async (): Promise<void> => {
      const { patience: timeout } = this.#pace;
      const leader = await this.#cluster.until(() => replicas.find(isAtWork), { timeout });
      leader?.crash({ restartAfter });
      this.struck.add("leader kill");
    };
    const crash: Step = async () =>
      this.#inject("crash", { skip: this.#random.below(3), times: 1, delay: restartAfter });
    return [killLeader, crash];
  }

  #inject(name: FaultName, options: FaultOptions): Fault {
    const fault = this.#cluster.inject(name, options);
    this.#injected.push([name, fault]);
    return fault;
  }
}

function isAtWork({ manager }: Operator): boolean {
  return manager.isLeading && manager.ledFor > 0 && !manager.problems().includes("the manager is stopping");
}
