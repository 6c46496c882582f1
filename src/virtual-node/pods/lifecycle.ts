import {
  type Context,
  controllerOf,
  isFinished,
  type KubeObject,
  keyOf,
  messageOf,
  type Outcome,
  type Pod,
  Veto,
} from "../../index.ts";
import type { Calls } from "../calls.ts";
import { type Call, InvalidInputError, type Provider, WorkloadNotFoundError } from "../provider.ts";
import { checkPodReport, shortened } from "../reports.ts";
import type { Settings } from "../settings.ts";
import type { ConfigWatches } from "./config-watches.ts";
import { stoppingOf, timeLeft } from "./deadlines.ts";
import { recordLoss, reportOfDeletion } from "./endings.ts";
import { checkContainerCount } from "./limits.ts";
import { hasStarted } from "./pod-status.ts";
import { Refusals } from "./refusals.ts";
import { PodError, type Why, type Workload } from "./workload.ts";
import type { Workloads } from "./workloads.ts";

/** Polls wait behind changes. */
const POLL_PRIORITY = -100;
const POLL_WHILE_STOPPING = 1000;
/** A provider may take this long to find a pod that it has accepted and that has yet to start. */
const TIME_TO_APPEAR = 60_000;

export interface Surroundings {
  provider: Provider<KubeObject>;
  calls: Calls;
  settings: Settings;
  workloads: Workloads;
  configs: ConfigWatches | undefined;
  /** The pod as the provider is to get it. */
  resolve(workload: Workload, context: Context): Promise<KubeObject>;
  event(workload: Workload, type: "Normal" | "Warning", reason: string, message: string): void;
}

/** Brings the provider into line with the API, one pod at a time. What it learns, it leaves on the workload. */
export class Lifecycle {
  readonly #surroundings: Surroundings;
  readonly #refusals: Refusals;

  constructor(surroundings: Surroundings, clock: Context["clock"]) {
    this.#surroundings = surroundings;
    this.#refusals = new Refusals(clock);
  }

  async sync(workload: Workload, context: Context): Promise<Outcome> {
    const { pod, isInApi } = workload;
    workload.generation = pod.metadata.generation;
    const isOver = isFinished(pod.status) || isFinished(workload.report) || workload.stage === "gone";
    const untilDeadline = timeLeft(workload, context.clock.now());
    if (!isOver && untilDeadline <= 0) {
      const message = `the pod was active for longer than its activeDeadlineSeconds, ${pod.spec?.activeDeadlineSeconds}`;
      this.fail(workload, { reason: "DeadlineExceeded", message });
    }
    const { configs } = this.#surroundings;
    try {
      if (!isInApi || pod.metadata.deletionTimestamp || (await this.#mustStop(workload, context))) {
        return await this.#stop(workload, context);
      }
      if (isOver) return configs?.release(workload);
      const wait =
        workload.stage === "held" ? await this.#tend(workload, context) : await this.#start(workload, context);
      if (isFinished(workload.report)) configs?.release(workload);
      const requeueAfter = Math.min(wait, timeLeft(workload, context.clock.now()));
      return Number.isFinite(requeueAfter) ? { requeueAfter, priority: POLL_PRIORITY } : undefined;
    } catch (error) {
      if (error instanceof Veto) throw error;
      const reason = error instanceof PodError ? error.reason : "ProviderFailed";
      workload.trouble = { reason, message: shortened(messageOf(error)) };
      if (error instanceof PodError) this.#warn(workload, error.eventReason, error);
      throw error;
    }
  }

  /** Takes a report, pushed or polled. An end is final. */
  accept(workload: Workload, report: unknown): void {
    if (isFinished(workload.report)) return;
    try {
      workload.report = checkPodReport(report);
      workload.nonsense = undefined;
    } catch (error) {
      this.distrust(workload, messageOf(error));
    }
  }

  distrust(workload: Workload, message: string): void {
    if (workload.nonsense?.message !== shortened(message)) this.#warn(workload, "ProviderStatusInvalid", message);
    workload.nonsense = { reason: "ProviderFailed", message: shortened(message) };
  }

  fail(workload: Workload, why: Why): void {
    if (!workload.failure) this.#warn(workload, why.reason, why.message);
    workload.failure ??= why;
  }

  /** Whether it has been ended, by us or in the API, and the provider may be running it still. */
  async #mustStop(workload: Workload, context: Context): Promise<boolean> {
    if (workload.stage === "gone" || isFinished(workload.report)) return false;
    if (workload.failure) return true;
    if (!isFinished(workload.pod.status)) return false;
    return workload.stage === "held" || ((await this.#look(workload, context)) && !isFinished(workload.report));
  }

  /** Each of these gives the milliseconds until the pod needs another look. */
  async #start(workload: Workload, context: Context): Promise<number> {
    const { provider, workloads, configs } = this.#surroundings;
    try {
      checkContainerCount(workload.pod);
      configs?.check(workload);
    } catch (error) {
      if (!(error instanceof InvalidInputError)) throw error;
      return this.#refuse(workload, error);
    }
    if (workloads.hasPredecessor(workload)) {
      const message = `the provider is still stopping an earlier pod named ${keyOf(workload.pod)}`;
      workload.trouble = { reason: "WaitingForEarlierPod", message };
      return Infinity;
    }
    if ((await this.#look(workload, context)) || (await this.#resume(workload, context))) {
      workload.isOutdated = true;
    } else {
      const hasRun = hasStarted(workload.pod) || workload.report?.phase === "Running";
      if (hasRun && !workload.forgotten) this.#lose(workload, context);
      if (isFinished(workload.report)) return Infinity;
      const backoff = (workload.losses?.retryAt ?? -Infinity) - context.clock.elapsed();
      if (backoff > 0) {
        workload.trouble = { reason: "CrashLoopBackOff", message: "the provider keeps losing the pod" };
        return backoff;
      }
      try {
        await this.#create(workload, context);
      } catch (error) {
        if (!(error instanceof InvalidInputError)) throw error;
        return this.#refuse(workload, error);
      }
    }
    workload.stage = "held";
    workload.heldSince = context.clock.elapsed();
    configs?.hold(workload);
    if (workload.isOutdated) await this.#update(workload, context);
    workload.trouble = undefined;
    return provider.watchPods && !workload.isInDoubt ? Infinity : this.#surroundings.settings.pollPeriod;
  }

  async #resume(workload: Workload, context: Context): Promise<boolean> {
    const { provider } = this.#surroundings;
    if (!provider.resumePod || workload.forgotten || !hasStarted(workload.pod)) return false;
    await this.#ask("resumePod", context, (call) => provider.resumePod?.(workload.pod, call));
    return this.#look(workload, context);
  }

  async #create(workload: Workload, context: Context): Promise<void> {
    const { provider, resolve } = this.#surroundings;
    const { namespace = "" } = workload.pod.metadata;
    if (provider.namespaces && !provider.namespaces.includes(namespace)) {
      const message = `node ${workload.nodeName} runs no pods of namespace ${namespace}`;
      throw new InvalidInputError(message, { reason: "NamespaceNotAllowed" });
    }
    workload.isOutdated = false;
    const pod = await resolve(workload, context);
    // Reading its env took time, in which it may have been deleted.
    if (!workload.isInApi || workload.pod.metadata.deletionTimestamp) throw new Veto();
    const { pushes } = workload;
    await this.#act("Create", workload, context, (call) => provider.createPod(pod, call));
    if (pushes !== workload.pushes || (await this.#look(workload, context))) return;
    workload.report ??= { phase: "Pending" };
    workload.isInDoubt = pushes === workload.pushes;
  }

  #refuse(workload: Workload, { reason, message }: InvalidInputError): number {
    const why = { reason, message: shortened(message) };
    const owner = controllerOf(workload.pod as Pod);
    const wait = owner ? this.#refusals.take(owner.uid) : 0;
    if (wait === 0) this.fail(workload, why);
    else if (workload.trouble?.reason !== reason) this.#warn(workload, reason, message);
    if (wait > 0) workload.trouble = why;
    return wait || Infinity;
  }

  async #tend(workload: Workload, context: Context): Promise<number> {
    const { provider, settings, configs } = this.#surroundings;
    const isPolled = !provider.watchPods;
    if ((isPolled || workload.isInDoubt) && !(await this.#look(workload, context))) {
      const isDue = context.clock.elapsed() - workload.heldSince >= TIME_TO_APPEAR;
      if (!isDue && workload.report?.phase !== "Running") return settings.pollPeriod;
      workload.stage = "unknown";
      workload.isInDoubt = false;
      this.#lose(workload, context);
      return 0;
    }
    workload.isInDoubt = false;
    if (isFinished(workload.report)) return Infinity;
    for (const change of configs?.changesFor(workload) ?? []) {
      await this.#ask("configChanged", context, (call) => provider.configChanged?.(workload.pod, change, call));
    }
    if (workload.isOutdated) await this.#update(workload, context);
    workload.trouble = undefined;
    return isPolled ? settings.pollPeriod : Infinity;
  }

  async #update(workload: Workload, context: Context): Promise<void> {
    const { provider, resolve } = this.#surroundings;
    workload.isOutdated = false;
    if (!provider.updatePod || isFinished(workload.report)) return;
    try {
      const pod = await resolve(workload, context);
      await this.#act("Update", workload, context, (call) => provider.updatePod?.(pod, call));
      workload.refusedUpdate = undefined;
    } catch (error) {
      if (error instanceof InvalidInputError) {
        workload.refusedUpdate = { reason: error.reason, message: shortened(error.message) };
        return;
      }
      workload.isOutdated = true;
      throw error;
    }
  }

  #lose(workload: Workload, { clock }: Context): void {
    recordLoss(workload, clock.elapsed());
    const fate = isFinished(workload.report) ? "its restartPolicy is Never" : "it will be started again";
    this.#warn(workload, "ProviderLostPod", `the provider no longer has the pod, and ${fate}`);
  }

  async #stop(workload: Workload, context: Context): Promise<Outcome> {
    const { provider, configs, workloads } = this.#surroundings;
    const { clock } = context;
    configs?.release(workload);
    if (workload.stage !== "gone") {
      const mayHaveMissedEnd = workload.isInApi && (workload.stage === "unknown" || !provider.watchPods);
      // Deleting it loses its last word, which may be that its work was done.
      const mayRun = !workload.stopping && mayHaveMissedEnd && (await this.#mayRun(workload, context));
      if (mayRun && hasStarted(workload.pod)) workload.stage = "held";
      const stopping = stoppingOf(workload, clock.elapsed());
      const gracePeriod = Math.max(0, stopping.deadline - clock.elapsed());
      if (stopping.told !== stopping.deadline || gracePeriod === 0) {
        const ask = (call: Call) => provider.deletePod(workload.pod, Object.assign(call, { gracePeriod }));
        await this.#act("Delete", workload, context, ask);
        stopping.told = stopping.deadline;
      }
      const isStillThere = await this.#mayRun(workload, context);
      workload.trouble = undefined;
      if (isStillThere) {
        workload.mayLeave = gracePeriod === 0;
        const left = gracePeriod > 0 ? stopping.deadline - clock.elapsed() : this.#surroundings.settings.pollPeriod;
        return { requeueAfter: provider.watchPods ? left : Math.min(left, POLL_WHILE_STOPPING) };
      }
      if (!isFinished(workload.report)) workload.report = workload.failure ? undefined : reportOfDeletion(workload.pod);
      workload.stage = "gone";
    }
    workload.mayLeave = true;
    if (!workload.isInApi) workloads.release(workload);
  }

  /** A provider that cannot tell must not hold a deletion up. */
  async #mayRun(workload: Workload, context: Context): Promise<boolean> {
    if (isFinished(workload.report)) return false;
    return (await this.#look(workload, context).catch(() => true)) && !isFinished(workload.report);
  }

  /** Asks for the status, and gives whether the provider has the pod. */
  async #look(workload: Workload, context: Context): Promise<boolean> {
    const { pushes } = workload;
    const report = await this.#ask("podStatus", context, (call) =>
      this.#surroundings.provider.podStatus(workload.pod, call),
    ).catch((error) => {
      if (error instanceof WorkloadNotFoundError) return undefined;
      this.#warn(workload, "ProviderStatusFailed", error);
      throw error;
    });
    if (report === undefined || report === null) return false;
    if (pushes === workload.pushes) this.accept(workload, report);
    return true;
  }

  async #act(
    verb: "Create" | "Update" | "Delete",
    workload: Workload,
    context: Context,
    invoke: (call: Call) => unknown,
  ): Promise<void> {
    const method = `${verb.toLowerCase()}Pod`;
    try {
      await this.#ask(method, context, invoke);
    } catch (error) {
      if (verb === "Delete" && error instanceof WorkloadNotFoundError) return;
      if (verb === "Create" && error instanceof InvalidInputError) throw error;
      this.#warn(workload, `Provider${verb}Failed`, error);
      throw error;
    }
    this.#surroundings.event(workload, "Normal", `Provider${verb}Success`, `the provider's ${method} succeeded`);
  }

  #ask<T>(method: string, { sleep }: Context, invoke: (call: Call) => T | Promise<T>): Promise<T> {
    return this.#surroundings.calls.make({ method, sleep }, invoke);
  }

  #warn(workload: Workload, reason: string, cause: unknown): void {
    this.#surroundings.event(workload, "Warning", reason, shortened(messageOf(cause)));
  }
}
