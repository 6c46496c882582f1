import type { FaultName, FaultOptions, Operator, TestCluster } from "trimtab/testing";
import type { Dice } from "./dice.ts";
import type { Pace } from "./pace.ts";
import type { Step } from "./script.ts";
import { Tally } from "./tally.ts";

export const RESTART = "API server restart";
export const KILLS = ["leader kill", "crash"];
export const FAULTS = ["429", "500", "lost-reply", "dropped-watch", "expired-watch", "stale-watch", RESTART, ...KILLS];

/** The faults of a soak, and how often each has struck. */
export class Weather {
  readonly struck = new Tally();
  readonly #cluster: TestCluster;
  readonly #dice: Dice;
  readonly #pace: Pace;
  #injected: [FaultName, ReturnType<TestCluster["inject"]>][] = [];

  constructor(cluster: TestCluster, dice: Dice, pace: Pace) {
    this.#cluster = cluster;
    this.#dice = dice;
    this.#pace = pace;
  }

  /** Faults for the round to come, each at a rate of its own, so that some rounds are mild and some are storms. */
  gather(): void {
    const upTo = (percent: number): number => (1 + this.#dice.below(percent)) / 100;
    this.#inject("429", { chance: upTo(20) });
    this.#inject("500", { chance: upTo(8) });
    this.#inject("lost-reply", { chance: upTo(15) });
    this.#inject("stale-watch", { chance: upTo(10), delay: 1 + this.#dice.below(this.#pace.staleness) });
    // Few, since each doubles a watch's backoff, and a manager that is blind all round does nothing to check.
    this.#inject("dropped-watch", { chance: upTo(3), times: 3 });
    this.#inject("expired-watch", { chance: upTo(3), times: 2 });
  }

  clear(): void {
    for (const [name, fault] of this.#injected) {
      fault.remove();
      this.struck.add(name, fault.hits);
    }
    this.#injected = [];
  }

  async restartApiServer(): Promise<void> {
    await this.#cluster.restartApiServer({ downFor: this.#dice.below(this.#pace.outage) });
    this.struck.add(RESTART);
  }

  /** One kill between writes, and one at a write. */
  killsOf(replicas: Operator[]): Step[] {
    const restartAfter = this.#dice.below(this.#pace.pause);
    const killLeader = async (): Promise<void> => {
      const { patience: timeout } = this.#pace;
      const leader = await this.#cluster.until(() => replicas.find(isAtWork), { timeout });
      leader?.crash({ restartAfter });
      this.struck.add("leader kill");
    };
    const crash = async (): Promise<void> =>
      this.#inject("crash", { verbs: ["patch", "delete"], skip: this.#dice.below(8), times: 1, delay: restartAfter });
    return [killLeader, crash];
  }

  #inject(name: FaultName, options: FaultOptions): void {
    this.#injected.push([name, this.#cluster.inject(name, options)]);
  }
}

function isAtWork({ manager }: Operator): boolean {
  return manager.isLeading && manager.ledFor > 0 && !manager.problems().includes("the manager is stopping");
}
