import { hostname } from "node:os";
import { resolve } from "node:path";
import {
  type Clock,
  formatDuration,
  keyOf,
  type Logger,
  limiters,
  messageOf,
  type Pod,
  type Timer,
} from "../../index.ts";
import type { ContainerReport, Exit, PodReport } from "../reports.ts";
import { inSlice } from "../slices.ts";
import { ContainerRun } from "./container.ts";
import type { ContainerSpec, PodSpec } from "./needs.ts";
import { markOf } from "./recovery.ts";
import type { PodRecord, StateFolder } from "./state-folder.ts";
import type { User } from "./user.ts";

const USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** The backoff is the kubelet's: the first restart is at once, and a run of `HEALTHY_AFTER` resets it. */
const backoff = limiters.exponential("10s", "5m");
const HEALTHY_AFTER = 600_000;

export interface PodRunContext {
  folder: StateFolder;
  user: User;
  clock: Clock;
  log: Logger;
  logCap: number;
  address: string | undefined;
  report(uid: string, status: PodReport): void;
}

/** Runs a pod's init containers in turn and then its others together, and restarts them as its policy says. */
export class PodRun {
  readonly record: PodRecord;
  /** Resolves when no container will run again. Never rejects. */
  readonly ended: Promise<void>;
  readonly #pod: Pod;
  readonly #context: PodRunContext;
  readonly #work: string;
  readonly #containers: Record<string, ContainerReport> = {};
  readonly #runs = new Map<string, ContainerRun>();
  /** Each function ends one container's wait for its restart. */
  readonly #wakers = new Set<() => void>();
  #state: "running" | "stopping" | "suspended" = "running";
  #kill: { at: number; timer: Timer } | undefined;

  /** `completed` has the containers that succeeded under an earlier manager, and must not run again. */
  constructor(pod: Pod, context: PodRunContext, completed: Record<string, ContainerReport>) {
    const { uid, name, namespace } = pod.metadata;
    const spec = pod.spec as PodSpec;
    const { initContainers = [], containers, restartPolicy = "Always", terminationGracePeriodSeconds = 30 } = spec;
    this.#pod = pod;
    this.#context = context;
    this.#work = context.folder.prepare(uid, context.user);
    for (const { name } of [...initContainers, ...containers]) {
      const reason = initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
      this.#containers[name] = Object.hasOwn(completed, name)
        ? (completed[name] as ContainerReport)
        : { state: "waiting", reason };
    }
    this.record = {
      version: 1,
      metadata: { uid, name, namespace },
      userId: context.user.uid,
      restartPolicy,
      gracePeriod: Number(terminationGracePeriodSeconds) * 1000,
      report: { phase: "Pending", podIP: context.address, containers: this.#containers },
      leaders: {},
    };
    // The record is saved before any process exists, so that the next manager knows of every process.
    context.folder.save(this.record);
    this.ended = this.#runAll(initContainers, containers);
  }

  /** The container's current run, or its last. */
  runOf(container: string): ContainerRun | undefined {
    return this.#runs.get(container);
  }

  /** Sends SIGTERM now, and SIGKILL after the grace period. A later call can bring the SIGKILL forward. */
  stop(gracePeriod: number): void {
    const { clock } = this.#context;
    const signalAll = (name: NodeJS.Signals): void => {
      for (const run of this.#runs.values()) void run.signal(name);
    };
    if (!this.#kill) signalAll("SIGTERM");
    if (this.#state === "running") this.#state = "stopping";
    for (const wake of this.#wakers) wake();
    const at = clock.elapsed() + gracePeriod;
    if (at >= (this.#kill?.at ?? Infinity)) return;
    this.#kill?.timer.cancel();
    const timer = clock.after(gracePeriod, () => signalAll("SIGKILL"));
    this.#kill = { at, timer };
    if (gracePeriod === 0) signalAll("SIGKILL");
    void this.ended.then(() => timer.cancel());
  }

  /**
   * Stops the pod because the manager is stopping. The exits are not recorded, since they say nothing about the pod's
   * work.
   */
  suspend(gracePeriod: number): void {
    if (this.#state === "running") this.#state = "suspended";
    this.stop(gracePeriod);
  }

  async #runAll(inits: ContainerSpec[], mains: ContainerSpec[]): Promise<void> {
    const { restartPolicy } = this.record;
    let hasSucceeded = true;
    for (const init of inits) {
      hasSucceeded &&= await this.#supervise(init, (exit) => restartPolicy !== "Never" && exit.exitCode !== 0);
    }
    if (hasSucceeded && this.#state === "running") {
      const restarts = (exit: Exit): boolean =>
        restartPolicy === "Always" || (restartPolicy === "OnFailure" && exit.exitCode !== 0);
      hasSucceeded = (await Promise.all(mains.map((main) => this.#supervise(main, restarts)))).every(Boolean);
    } else {
      hasSucceeded = false;
    }
    if (this.#state === "suspended") return;
    this.record.report.phase = hasSucceeded ? "Succeeded" : "Failed";
    this.#publish();
  }

  /** Runs a container, and restarts it for as long as it should be. Gives whether its last run succeeded. */
  async #supervise(container: ContainerSpec, shouldRestart: (exit: Exit) => boolean): Promise<boolean> {
    const { name } = container;
    if (this.#containers[name]?.state === "terminated") return true;
    const { clock } = this.#context;
    const set = (report: ContainerReport): Promise<void> => inSlice(clock, () => this.#set(name, report));
    let [last, before]: (Exit | undefined)[] = [];
    for (let restarts = 0, failures = 0; ; restarts++) {
      // Each start and each report takes milliseconds, and a pod's many containers start and end together. So each
      // waits for a turn of the event loop that has time left.
      const exit = await inSlice(
        clock,
        () => this.#state === "running" && this.#runOnce(container, { restarts, last }),
      );
      if (!exit) {
        if (last) await set({ state: "terminated", ...last, restarts: restarts - 1, last: before });
        break;
      }
      const isFinal = this.#state !== "running" || !shouldRestart(exit);
      if (isFinal) {
        await set({ state: "terminated", ...exit, restarts, last });
        return exit.exitCode === 0;
      }
      if ((exit.finishedAt ?? 0) - (exit.startedAt ?? 0) >= HEALTHY_AFTER) failures = 0;
      const wait = failures++ === 0 ? 0 : backoff(failures - 1, name);
      [before, last] = [last, exit];
      if (wait === 0) continue;
      const message = `it will be restarted after ${formatDuration(wait)}`;
      await set({ state: "waiting", reason: "CrashLoopBackOff", message, restarts, last });
      if (this.#state === "running") await this.#sleep(wait);
    }
    return last?.exitCode === 0;
  }

  #runOnce(container: ContainerSpec, history: Pick<ContainerReport, "restarts" | "last">): Promise<Exit> {
    const { folder, user, clock, log, logCap } = this.#context;
    const { name, command = [], args = [], env = [], workingDir = ".", stdin = false, stdinOnce = false } = container;
    const { uid } = this.#pod.metadata;
    const logPath = folder.logPath(uid, name);
    const usual = { PATH: USUAL_PATH, HOME: this.#work, HOSTNAME: hostname() };
    const launch = {
      command: [...command, ...args],
      env: { ...usual, ...Object.fromEntries(env.map(({ name, value = "" }) => [name, value])) },
      folder: resolve(this.#work, workingDir),
      user,
      hasStdin: stdin,
      pipePath: logPath,
    };
    const setup = { launch, mark: markOf(uid, name), logPath, closesStdinOnce: stdinOnce };
    const run = new ContainerRun({ ...setup, logCap, clock, log }, () => {
      this.record.leaders[name] = run.leader;
      this.#set(name, { state: "running", startedAt: clock.now(), ...history });
    });
    this.#runs.set(name, run);
    return run.ended;
  }

  #sleep(delay: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        this.#wakers.delete(wake);
        resolve();
      };
      const timer = this.#context.clock.after(delay, wake);
      this.#wakers.add(wake);
    });
  }

  #set(name: string, report: ContainerReport): void {
    if (this.#state === "suspended") return;
    this.#containers[name] = report;
    if (this.#pod.spec?.containers.some((it) => it.name === name)) this.record.report.phase = "Running";
    this.#publish();
  }

  #publish(): void {
    const { folder, log, report } = this.#context;
    const { metadata } = this.record;
    try {
      folder.save(this.record);
    } catch (error) {
      log.error({ pod: metadata.name, error: messageOf(error) }, `could not save the record of pod ${keyOf(metadata)}`);
    }
    report(metadata.uid, this.record.report);
  }
}
