import { DecisionLog, type Decisions } from "../charts/decisions.ts";
import type { Samples } from "../charts/timeline.ts";
import type { Cap } from "../client/flows.ts";
import { createManager, InputError, type Manager, messageOf, TrimtabError } from "../index.ts";
import { Operator } from "../testing/operator.ts";
import { waitForOutsideWork } from "../testing/outside-work.ts";
import { Scope } from "../time/scope.ts";
import { faultAtRest } from "./at-rest.ts";
import type { Role } from "./cast.ts";
import type { World } from "./cluster/world.ts";
import { type Cue, type Props, WatchedJob } from "./events/acts.ts";
import { Hands } from "./events/hands.ts";
import { Loads } from "./loads.ts";
import type { Measures } from "./measures.ts";
import type { Scenario } from "./scenario.ts";
import { Scoreboard } from "./scoreboard.ts";
import { Kubelets } from "./stage/kubelets.ts";
import { polling } from "./stage/polling.ts";
import type { Stage } from "./stage/stage.ts";
import { Workloads } from "./workloads.ts";

/** The managers run for this long before the scenario's start, and so have heard from every node. */
const LEAD_IN = 20_000;
const LONGEST_WARM_UP = 3_600_000;
const STEP = 1000;

export interface Outcome {
  measures: Measures;
  timeline: Samples;
  decisions: Decisions;
  /** The failed reconciles of each controller that had any. A conflict is no failure. */
  failures: Record<string, number>;
  /** Pods when it began, and those that workloads lacked even then. */
  atStart: { pods: number; missing: number };
}

interface Cast {
  roles: Role[];
  /** Users' own controllers, which may wait for things outside the cluster. */
  guest?: Role | undefined;
  /** For the workload controllers. */
  cap: Cap;
}

/** One run of a scenario. */
export class Play {
  readonly #stage: Stage;
  readonly #scenario: Scenario;
  readonly #world: World;
  readonly #cluster: Manager;
  readonly #parts: Pick<Props, "kubelets" | "workloads" | "jobs" | "scoreboard">;
  readonly #operators: Operator[] = [];
  readonly #guests: Operator[] = [];
  /** Every one that has run, crashed ones too. */
  readonly #managers: Manager[] = [];
  readonly #decisions = new DecisionLog();
  readonly #life = new Scope();

  /** Gives a cluster that has come to rest, with no manager on it yet. */
  static async prepare(stage: Stage, scenario: Scenario, world: World): Promise<Play> {
    const { transport, clock, random } = stage;
    const cluster = await createManager({
      name: "cluster",
      keepsMetrics: false,
      transport,
      clock,
      random,
      leaderElection: false,
      checkRights: false,
      log: "silent",
    });
    await stage.addControlPlane(cluster);
    const play = new Play(stage, scenario, world, cluster);
    await play.#waitFor(cluster.start());
    await play.#warmUp();
    const fault = faultAtRest(world, scenario, play.#parts.workloads);
    if (!fault) return play;
    await play.stop();
    throw new InputError(fault);
  }

  private constructor(stage: Stage, scenario: Scenario, world: World, cluster: Manager) {
    this.#stage = stage;
    this.#scenario = scenario;
    this.#world = world;
    this.#cluster = cluster;
    const nodes = world.manifests.filter(({ kind }) => kind === "Node");
    const kubelets = new Kubelets(cluster, nodes, scenario.cluster, stage.renewLease);
    const workloads = new Workloads(cluster, kubelets);
    const scoreboard = new Scoreboard(cluster, workloads, () => this.#managers);
    this.#parts = { kubelets, workloads, scoreboard, jobs: cluster.watch(WatchedJob) };
  }

  /** `onProgress` hears the share of the scenario that has been played. */
  async run({ roles, guest, cap }: Cast, cues: Cue[], onProgress?: (share: number) => void): Promise<Outcome> {
    const { kubelets, workloads, scoreboard } = this.#parts;
    const { duration, cluster } = this.#scenario;
    const { clock } = this.#stage;
    const zero = clock.elapsed() + LEAD_IN;
    const atStart = { pods: workloads.pods.size, missing: workloads.excuse() };
    const loads = new Loads(this.#world.manifests, workloads, clock);
    const hands = new Hands(this.#cluster.client, this.#life, workloads);
    let downUntil = 0;
    const restartManagers = (downFor: number): void => {
      downUntil = Math.max(downUntil, clock.elapsed() + downFor);
      for (const operator of this.#operators) operator.crash({ restartAfter: downUntil - clock.elapsed() });
    };
    const props = {
      ...this.#parts,
      stage: this.#stage,
      hands,
      loads,
      images: new Map<string, string>(),
      restartManagers,
    };
    try {
      this.#stage.open({ controllers: cap, scheduler: cluster.scheduler }, (pod) => loads.coresOf(pod));
      kubelets.beat();
      scoreboard.start(zero, duration, loads, [...new Set(cues.flatMap((cue) => cue.loads ?? []))]);
      for (const { at, play, text } of cues) {
        hands
          .sleep(zero + at - clock.elapsed())
          .then(() => play(props))
          .catch((cause) =>
            this.#life.abort(new TrimtabError(`cannot play "${text}": ${messageOf(cause)}`, { cause })),
          );
      }
      this.#operators.push(...roles.map((role) => this.#operatorFor(role)));
      if (guest) this.#guests.push(this.#operatorFor(guest));
      this.#operators.push(...this.#guests);
      for (const operator of this.#operators) operator.start().catch((error) => this.#life.abort(error));
      for (let left = duration + LEAD_IN; left > 0; left = zero + duration - clock.elapsed()) {
        await this.#step(left);
        this.#life.throwIfAborted();
        onProgress?.(Math.max(0, 1 - left / duration));
      }
      return { ...scoreboard.finish(), decisions: this.#decisions.since(zero), failures: this.#failures(), atStart };
    } finally {
      await this.stop();
    }
  }

  async stop(): Promise<void> {
    this.#life.abort();
    this.#parts.kubelets.stop();
    for (const operator of this.#operators) operator.crash();
    this.#cluster.abort(new TrimtabError("the rehearsal is over"));
    await this.#waitFor(Promise.allSettled([this.#cluster, ...this.#managers].map((manager) => manager.stop())));
  }

  #operatorFor({ options, setup, polls }: Role): Operator {
    const { clock, random, transport } = this.#stage;
    const watched = (manager: Manager): unknown => {
      this.#managers.push(manager);
      manager.onDecision((decision) => this.#decisions.add(decision, clock.elapsed()));
      return setup(manager);
    };
    return new Operator(
      watched,
      { clock, random, checkRights: false, log: "silent", ...options },
      {
        clock,
        transport: () => (polls ? polling(transport, clock, polls.period, polls.paths) : transport),
        waitFor: (work) => this.#waitFor(work),
      },
    );
  }

  #failures(): Record<string, number> {
    const counts = new Map<string, number>();
    for (const { name, totals } of this.#managers.flatMap((manager) => manager.status().controllers)) {
      const failed = totals.errors - totals.conflicts;
      if (failed > 0) counts.set(name, (counts.get(name) ?? 0) + failed);
    }
    return Object.fromEntries(counts);
  }

  /** Until pods have stopped starting, so that what never will start is known. */
  async #warmUp(): Promise<void> {
    const { clock } = this.#stage;
    const { workloads } = this.#parts;
    const deadline = clock.elapsed() + LONGEST_WARM_UP;
    let changedAt = clock.elapsed();
    workloads.onChange(() => {
      changedAt = clock.elapsed();
    });
    const patience = (): number => (workloads.missing > 0 ? this.#scenario.cluster.podStart + 5 * STEP : STEP);
    while (clock.elapsed() < Math.min(deadline, changedAt + patience())) await this.#step(STEP);
  }

  async #waitFor<T>(work: Promise<T>): Promise<T> {
    let hasSettled = false;
    void Promise.allSettled([work]).then(() => {
      hasSettled = true;
    });
    for (await this.#step(0); !hasSettled; ) await this.#step(STEP);
    return work;
  }

  /** With a guest, time moves a timer at a time, and stands still while the guest waits for something outside. */
  async #step(limit: number): Promise<void> {
    do await this.#stage.step(0, true);
    while (await waitForOutsideWork(this.#guests));
    await this.#stage.step(Math.min(limit, STEP), this.#guests.length > 0);
  }
}
