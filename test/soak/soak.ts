import type { Manager } from "trimtab";
import { type Operator, startCluster, type TestCluster } from "trimtab/testing";
import { kcmStandIn } from "../support/kcm-stand-in.ts";
import { metricsApi, serveInSandbox } from "../support/metrics-api.ts";
import { skewedClock } from "../support/skewed-clock.ts";
import { Auditor, CONTROLLERS } from "./auditor.ts";
import { Database } from "./database.ts";
import { workLeft } from "./end-state.ts";
import { FAULTS, FaultInjector, KILLS, RESTART, RIVAL } from "./fault-injector.ts";
import { createFixtures, ELECTION, LOAD_PER_POD } from "./fixtures.ts";
import { addEveryController, startKubelets } from "./managers.ts";
import { type Pace, REAL_PACE, VIRTUAL_PACE } from "./pace.ts";
import { Script } from "./script.ts";
import { SeededRandom } from "./seeded-random.ts";
import type { Tally } from "./tally.ts";

const STAND_INS = ["garbage-collector", "scheduler", "deployment", "replicaset", "statefulset"] as const;
/** Rounds go on until each fault has struck and each controller has worked, but for no more than this many. */
const MOST_EXTRA_ROUNDS = 10;
const MOST_STEPS_LOST = 8;
const LASTING_LEASE = { leaseDuration: 900_000, renewDeadline: 600_000, retryPeriod: 2000 };

export interface SoakOptions {
  seed: number;
  rounds: number;
  real?: boolean;
  /** The API server restarts, and etcd is restored, in every so many rounds. Default: each. */
  restartEvery?: number;
  /**
   * Avoids the waits that no setting shortens: the API server goes down only once, for a restore early in the second round,
   * no node stays deleted, and cordons are lifted at the end.
   */
  isBrief?: boolean;
  /** One manager that is never killed and never loses the lead, so that nothing hides a leak. */
  isLongLived?: boolean;
  afterRound?(round: number): unknown;
}

export interface SoakReport {
  /** Wrong writes, missed work, and whatever the run failed to exercise. */
  violations: string[];
  struck: Tally;
  work: Tally;
  entitled: Tally;
  /** Milliseconds on the cluster's clock. */
  lasted: number;
}

/** Every built-in controller, on seeded work and under seeded faults. The same on the sandbox and a real control plane. */
export async function runSoak(options: SoakOptions): Promise<SoakReport> {
  const { seed, real } = options;
  const pace = real ? REAL_PACE : VIRTUAL_PACE;
  const cluster = await startCluster({ seed, real, standIns: STAND_INS });
  let kubelets: Manager | undefined;
  try {
    kubelets = await startKubelets(cluster, pace);
    return await runRounds(cluster, pace, options);
  } finally {
    kubelets?.abort(new Error("the soak is over"));
    await cluster.stop();
  }
}

async function runRounds(cluster: TestCluster, pace: Pace, options: SoakOptions): Promise<SoakReport> {
  const { seed, rounds, real = false, restartEvery = 1, isBrief = false, isLongLived, afterRound } = options;
  const { client, clock } = cluster;
  const began = clock.elapsed();
  const random = new SeededRandom(seed);
  const db = new Database(pace.drain);
  const script = new Script(client, random, pace, isBrief);
  const injector = new FaultInjector(cluster, random, pace);
  const auditor = new Auditor(client, { pace, script, db }, real);
  const metrics = metricsApi(() => clock.now());
  Object.defineProperty(metrics.values, "load", { get: () => [`${script.wanted.size * LOAD_PER_POD}`] });
  serveInSandbox(cluster, metrics);
  await createFixtures(cluster, pace);
  await script.begin();

  const setup = (manager: Manager): void => {
    auditor.follow(manager);
    addEveryController(manager, pace, db);
  };
  const leaderElection = { ...ELECTION, ...(isLongLived ? LASTING_LEASE : pace.election) };
  const clocks = Array.from({ length: isLongLived ? 1 : 2 }, () => skewedClock(clock, 0));
  const replicas: Operator[] = [];
  for (const clock of clocks) {
    replicas.push(await cluster.run(setup, { leaderElection, clock, checkRights: real, enforceRights: true }));
  }
  // Each of KCM's restarts takes half a minute to judge, which only virtual time can afford.
  const kcm = real ? undefined : await kcmStandIn(cluster);

  const spared = [...(isLongLived ? KILLS : []), ...(isBrief ? [RESTART] : []), ...(kcm ? [] : [RIVAL])];
  const faults = FAULTS.filter((name) => !spared.includes(name));
  const untried = (): string[] => [
    ...injector.struck.lacks(faults).map((name) => `${name} never struck`),
    ...auditor.work.lacks(Object.keys(CONTROLLERS)).map((name) => `${name} did no work`),
  ];
  const restart = (): Promise<void> => injector.restartApiServer();
  for (let round = 0; round < rounds || (untried().length > 0 && round < rounds + MOST_EXTRA_ROUNDS); round++) {
    const kills = round < rounds || injector.struck.lacks(KILLS).length > 0;
    const steps = random.shuffle([
      ...script.nextRound(),
      ...(isBrief && round > 0 ? [] : [() => injector.delayWrites(script.changeAndUndo())]),
      () => injector.stepClocks(clocks),
      ...(kcm ? [() => injector.rivalComesAndGoes(kcm)] : []),
      ...(kills && !isLongLived ? injector.killsOf(replicas) : []),
      ...(!isBrief && round % restartEvery === 0 ? [restart] : []),
    ]);
    if (isBrief ? round === 1 : round % restartEvery === 0) {
      const at = isBrief ? 0 : random.below(steps.length);
      const lost = steps.slice(at, at + 1 + random.below(MOST_STEPS_LOST));
      steps.splice(at, lost.length, ...injector.withRestore(lost, [script, db]));
    }
    injector.injectForRound();
    for (const step of steps) {
      await step();
      await cluster.advance(random.below(pace.pause));
    }
    injector.clear();
    metrics.asked.length = 0;
    if (isLongLived) await script.expireEvents();
    await afterRound?.(round);
  }

  await script.end();
  const missed = await converge(cluster, pace, async () => [
    ...(await workLeft(client, script, db)),
    ...replicas.flatMap(({ manager }) => (isBrief ? [] : manager.problems())),
  ]);
  const restarted = isLongLived && replicas.some(({ restarts }) => restarts > 0) ? ["the manager was restarted"] : [];
  return {
    violations: [...auditor.violations, ...missed.map((it) => `missed work: ${it}`), ...untried(), ...restarted],
    struck: injector.struck,
    work: auditor.work,
    entitled: auditor.entitled,
    lasted: clock.elapsed() - began,
  };
}

/** Returns the work that is still left when the time runs out. */
async function converge(cluster: TestCluster, pace: Pace, look: () => Promise<string[]>): Promise<string[]> {
  const deadline = cluster.clock.elapsed() + pace.patience;
  for (;;) {
    await cluster.advance(pace.poll);
    const left = await look();
    if (left.length === 0 || cluster.clock.elapsed() >= deadline) return left;
  }
}
