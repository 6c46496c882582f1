import {
  type Context,
  controllerOf,
  type KubeObject,
  keyOf,
  messageOf,
  type Outcome,
  type Pod,
  Veto,
} from "../../index.ts";
import type { Calls } from "../calls.ts";
import { type Call, InvalidInputError, type Provider, WorkloadNotFoundError } from "../provider.ts";
import { checkPodReport, isFinished, shortened } from "../reports.ts";
import type { Settings } from "../settings.ts";
import type { ConfigWatches } from "./config-watches.ts";
import { recordLoss, reportOfDeletion } from "./endings.ts";
import { hasStarted } from "./pod-status.ts";
import { Refusals } from "./refusals.ts";
import { PodError, type Stopping, type Why, type Workload } from "./workload.ts";
import type { Workloads } from "./workloads.ts";

/** Polls wait behind changes. */
const POLL_PRIORITY = -100;
const POLL_WHILE_STOPPING = 1000;
/** Even a forced deletion gives a process this long, as the kubelet does. */
const SHORTEST_GRACE = 2000;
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
    const isOver = isFinished(pod.status) || isFinished(workload.report) || workload.stage === "gone";
    const untilDeadline = timeLeft(workload, context.clock.now());
    if (!isOver && untilDeadline <= 0) {
      const message = `the pod was active for longer than its activeDeadlineSeconds, ${pod.spec?.activeDeadlineSeconds}`;
      this.fail(workload, { reason: "DeadlineExceeded", message });
    }
    const isRunning = workload.stage !== "gone" && !isFinished(workload.report);
    const mustStop = isRunning && (workload.failure ?? (isFinished(pod.status) && workload.stage === "held"));
    try {
      if (!isInApi || pod.metadata.deletionTimestamp || mustStop) return await this.#stop(workload, context);
      if (isOver) return this.#surroundings.configs?.release(workload);
      const wait =
        workload.stage === "held" ? await this.#tend(workload, context) : await this.#start(workload, context);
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

  /** Each of these gives the milliseconds until the pod needs another look. */
  async #start(workload: Workload, context: Context): Promise<number> {
    const { provider, workloads, configs } = this.#surroundings;
    if (workloads.hasPredecessor(workload)) {
      const message = `the provider is still stopping an earlier pod named ${keyOf(workload.pod)}`;
      workload.trouble = { reason: "WaitingForEarlierPod", message };
      return Infinity;
    }
    if ((await this.#look(workload, context)) || (await this.#resume(workload, context))) {
      workload.isOutdated = true;
    } else {
      if (!workload.forgotten && (hasStarted(workload.pod) || workload.report?.phase === "Running"))
        this.#lose(workload);
      if (isFinished(workload.report)) return Infinity;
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
    return provider.watchPods ? Infinity : this.#surroundings.settings.pollPeriod;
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
    if (pushes === workload.pushes && !(await this.#look(workload, context))) workload.report ??= { phase: "Pending" };
  }

  #refuse(workload: Workload, { reason, message }: InvalidInputError): number {
    const why = { reason, message: shortened(message) };
    const owner = controllerOf(workload.pod as Pod);
    const wait = owner ? this.#refusals.take(owner.uid) : 0;
    if (wait > 0) workload.trouble = why;
    else this.fail(workload, why);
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
      this.#lose(workload);
      return 0;
    }
    workload.isInDoubt = false;
    if (isFinished(workload.report)) return Infinity;
    if (workload.isOutdated) await this.#update(workload, context);
    for (const change of configs?.changesFor(workload) ?? []) {
      await this.#ask("configChanged", context, (call) => provider.configChanged?.(workload.pod, change, call));
    }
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

  #lose(workload: Workload): void {
    recordLoss(workload);
    const fate = isFinished(workload.report) ? "its restartPolicy is Never" : "it will be started again";
    this.#warn(workload, "ProviderLostPod", `the provider no longer has the pod, and ${fate}`);
  }

  async #stop(workload: Workload, context: Context): Promise<Outcome> {
    const { provider, configs, workloads } = this.#surroundings;
    const { clock } = context;
    configs?.release(workload);
    if (workload.stage !== "gone") {
      const stopping = stoppingOf(workload, clock.elapsed());
      const gracePeriod = Math.max(0, stopping.deadline - clock.elapsed());
      if (stopping.told !== stopping.deadline || gracePeriod === 0) {
        const ask = (call: Call) => provider.deletePod(workload.pod, Object.assign(call, { gracePeriod }));
        await this.#act("Delete", workload, context, ask, gracePeriod);
        stopping.told = stopping.deadline;
      }
      const isStillThere = !isFinished(workload.report) && (await this.#look(workload, context));
      workload.trouble = undefined;
      if (isStillThere && !isFinished(workload.report)) {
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
    extraTime?: number,
  ): Promise<void> {
    const method = `${verb.toLowerCase()}Pod`;
    try {
      await this.#ask(method, context, invoke, extraTime);
    } catch (error) {
      if (verb === "Delete" && error instanceof WorkloadNotFoundError) return;
      if (verb === "Create" && error instanceof InvalidInputError) throw error;
      this.#warn(workload, `Provider${verb}Failed`, error);
      throw error;
    }
    this.#surroundings.event(workload, "Normal", `Provider${verb}Success`, `the provider's ${method} succeeded`);
  }

  #ask<T>(method: string, { sleep }: Context, invoke: (call: Call) => T | Promise<T>, extraTime = 0): Promise<T> {
    const { calls, settings } = this.#surroundings;
    return calls.make({ method, sleep, limit: settings.callTimeout + extraTime }, invoke);
  }

  #warn(workload: Workload, reason: string, cause: unknown): void {
    this.#surroundings.event(workload, "Warning", reason, shortened(messageOf(cause)));
  }
}

/** Milliseconds until its `activeDeadlineSeconds` have passed. */
function timeLeft({ pod: { spec, status } }: Workload, now: number): number {
  if (spec?.activeDeadlineSeconds === undefined) return Infinity;
  return (Date.parse(status?.startTime ?? "") || now) + spec.activeDeadlineSeconds * 1000 - now;
}

/** The grace period counts from when we began, and can only be shortened. */
function stoppingOf(workload: Workload, now: number): Stopping {
  const { metadata, spec } = workload.pod;
  const seconds = metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30;
  const stopping = workload.stopping ?? { since: now, deadline: Infinity, told: undefined };
  stopping.deadline = Math.min(stopping.deadline, stopping.since + (seconds * 1000 || SHORTEST_GRACE));
  workload.stopping = stopping;
  return stopping;
}
