import {
  type Context,
  controllerOf,
  type Failure,
  type InvalidError,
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
import { checkPodReport, type PodReport, shortened } from "../reports.ts";
import type { Settings } from "../settings.ts";
import type { ConfigWatches } from "./config-watches.ts";
import {
  gracePeriodOf,
  hasEnded,
  isDeleted,
  isLostAtStart,
  isLostWhileHeld,
  timeToActiveDeadline,
} from "./decisions.ts";
import { lossOf, reportOfDeletion } from "./endings.ts";
import { checkContainerCount } from "./limits.ts";
import { hasStarted } from "./pod-status.ts";
import { PodError, type Problem } from "./problem.ts";
import { Refusals } from "./refusals.ts";
import type { TrackedPod } from "./tracked-pod.ts";
import type { TrackedPods } from "./tracked-pods.ts";

/** Polls wait behind changes. */
const POLL_PRIORITY = -100;
const POLL_WHILE_STOPPING = 1000;

interface LifecycleOptions {
  provider: Provider<KubeObject>;
  calls: Calls;
  settings: Settings;
  trackedPods: TrackedPods;
  configs: ConfigWatches | undefined;
  /** Gives the pod as the provider is to get it, with its env resolved. */
  resolve(tracked: TrackedPod, context: Context): Promise<KubeObject>;
  event(tracked: TrackedPod, type: "Normal" | "Warning", reason: string, message: string): void;
}

/**
 * Brings the provider into line with the API, one pod at a time. It writes no pod itself.
 * It records what it learns in the pod's `reported` and `state`, from which the status is worked out.
 */
export class Lifecycle {
  readonly #options: LifecycleOptions;
  readonly #refusals: Refusals;

  constructor(options: LifecycleOptions, clock: Context["clock"]) {
    this.#options = options;
    this.#refusals = new Refusals(clock);
  }

  async sync(tracked: TrackedPod, context: Context): Promise<Outcome> {
    const { pod, reported, state } = tracked;
    state.beginSync(pod.metadata.generation);
    const hadEnded = hasEnded(tracked);
    if (!hadEnded && timeToActiveDeadline(pod, context.clock.now()) <= 0) {
      const message = `the pod was active for longer than its activeDeadlineSeconds, ${pod.spec?.activeDeadlineSeconds}`;
      this.#fail(tracked, { reason: "DeadlineExceeded", message });
    }
    const { configs } = this.#options;
    try {
      if (isDeleted(tracked) || (await this.#mustStop(tracked, context))) return await this.#stop(tracked, context);
      if (hadEnded) return configs?.release(tracked);
      const wait = state.stage === "held" ? await this.#follow(tracked, context) : await this.#start(tracked, context);
      if (reported.isFinished) configs?.release(tracked);
      const requeueAfter = Math.min(wait, timeToActiveDeadline(tracked.pod, context.clock.now()));
      return Number.isFinite(requeueAfter) ? { requeueAfter, priority: POLL_PRIORITY } : undefined;
    } catch (error) {
      if (error instanceof Veto) throw error;
      const reason = error instanceof PodError ? error.reason : "ProviderFailed";
      state.setSyncProblem({ reason, message: shortened(messageOf(error)) });
      if (error instanceof PodError) this.#warn(tracked, error.eventReason, error);
      throw error;
    }
  }

  /** The pod's spec, labels or annotations have changed in the API. */
  onEdit(tracked: TrackedPod): void {
    tracked.state.markOutdated();
  }

  /** The provider has pushed a report, or undefined for a pod that has gone. */
  onPush(tracked: TrackedPod, report: PodReport | undefined): void {
    tracked.reported.countPush({ isGone: report === undefined });
    if (report !== undefined) this.#accept(tracked, report);
  }

  /** The API server has refused the status that was worked out from the provider's current report. */
  onStatusRefused(tracked: TrackedPod, { status }: InvalidError): void {
    tracked.reported.discard();
    this.#reject(tracked, `the API server refused the provider's status: ${status.message}`);
  }

  /** Fails a pod whose syncs have used up their attempts. */
  giveUp(tracked: TrackedPod, { error, attempts }: Failure): void {
    const reason = tracked.state.syncProblem?.reason ?? "ProviderFailed";
    this.#fail(tracked, { reason, message: `gave up after attempt ${attempts}: ${messageOf(error)}` });
  }

  /** Takes a report, pushed or polled. A report that the pod has finished is final. */
  #accept(tracked: TrackedPod, report: unknown): void {
    if (tracked.reported.isFinished) return;
    try {
      tracked.reported.accept(checkPodReport(report));
    } catch (error) {
      this.#reject(tracked, messageOf(error));
    }
  }

  #reject(tracked: TrackedPod, why: string): void {
    const message = shortened(why);
    if (tracked.reported.invalidReport?.message !== message) this.#warn(tracked, "ProviderStatusInvalid", message);
    tracked.reported.reject({ reason: "ProviderFailed", message });
  }

  #fail(tracked: TrackedPod, problem: Problem): void {
    if (!tracked.state.failure) this.#warn(tracked, problem.reason, problem.message);
    tracked.state.fail(problem);
  }

  /** Whether the pod has been ended, by this controller or in the API, while the provider may still be running it. */
  async #mustStop(tracked: TrackedPod, context: Context): Promise<boolean> {
    const { reported, state } = tracked;
    if (state.stage === "gone" || reported.isFinished) return false;
    if (state.failure) return true;
    if (!isFinished(tracked.pod.status)) return false;
    return state.stage === "held" || ((await this.#poll(tracked, context)) && !reported.isFinished);
  }

  /** Sees to it that the provider has the pod. Gives the milliseconds until the pod needs another sync. */
  async #start(tracked: TrackedPod, context: Context): Promise<number> {
    const { provider, trackedPods, configs, settings } = this.#options;
    const { reported, state } = tracked;
    try {
      checkContainerCount(tracked.pod);
      configs?.check(tracked);
    } catch (error) {
      if (!(error instanceof InvalidInputError)) throw error;
      return this.#refuse(tracked, error);
    }
    if (trackedPods.hasPredecessor(tracked)) {
      const message = `the provider is still stopping an earlier pod named ${keyOf(tracked.pod)}`;
      state.setSyncProblem({ reason: "WaitingForEarlierPod", message });
      return Infinity;
    }
    if ((await this.#poll(tracked, context)) || (await this.#resume(tracked, context))) {
      state.markOutdated();
    } else {
      if (isLostAtStart(tracked)) this.#recordLoss(tracked, context);
      if (reported.isFinished) return Infinity;
      const backoff = state.restartAt - context.clock.elapsed();
      if (backoff > 0) {
        state.setSyncProblem({ reason: "CrashLoopBackOff", message: "the provider keeps losing the pod" });
        return backoff;
      }
      try {
        await this.#create(tracked, context);
      } catch (error) {
        if (!(error instanceof InvalidInputError)) throw error;
        return this.#refuse(tracked, error);
      }
    }
    state.markHeld(context.clock.elapsed());
    configs?.hold(tracked);
    if (state.needsUpdate) await this.#update(tracked, context);
    state.clearSyncProblem();
    return provider.watchPods && !reported.needsPoll ? Infinity : settings.pollPeriod;
  }

  /** Asks the provider to take up a pod that had started before. Gives whether the provider then has the pod. */
  async #resume(tracked: TrackedPod, context: Context): Promise<boolean> {
    const { provider } = this.#options;
    if (!provider.resumePod || tracked.reported.lostRuns || !hasStarted(tracked.pod)) return false;
    await this.#call("resumePod", context, (call) => provider.resumePod?.(tracked.pod, call));
    return this.#poll(tracked, context);
  }

  async #create(tracked: TrackedPod, context: Context): Promise<void> {
    const { provider, resolve } = this.#options;
    const { reported, state } = tracked;
    const { namespace = "" } = tracked.pod.metadata;
    if (provider.namespaces && !provider.namespaces.includes(namespace)) {
      const message = `node ${tracked.nodeName} runs no pods of namespace ${namespace}`;
      throw new InvalidInputError(message, { reason: "NamespaceNotAllowed" });
    }
    state.markUpToDate();
    const pod = await resolve(tracked, context);
    // Reading the pod's env took time, in which the pod may have been deleted.
    if (isDeleted(tracked)) throw new Veto();
    const { pushCount } = reported;
    await this.#callWithEvent("Create", tracked, context, (call) => provider.createPod(pod, call));
    if (pushCount !== reported.pushCount || (await this.#poll(tracked, context))) return;
    reported.assumePending(pushCount);
  }

  /** Fails a pod that cannot run, as soon as its owner's backoff allows. Gives the milliseconds until then. */
  #refuse(tracked: TrackedPod, { reason, message }: InvalidInputError): number {
    const problem = { reason, message: shortened(message) };
    const owner = controllerOf(tracked.pod as Pod);
    const wait = owner ? this.#refusals.take(owner.uid) : 0;
    if (wait === 0) {
      this.#fail(tracked, problem);
      return Infinity;
    }
    if (tracked.state.syncProblem?.reason !== reason) this.#warn(tracked, reason, message);
    tracked.state.setSyncProblem(problem);
    return wait;
  }

  /** Polls a pod that the provider has, and passes changes on. Gives the milliseconds until the pod needs another sync. */
  async #follow(tracked: TrackedPod, context: Context): Promise<number> {
    const { provider, settings, configs } = this.#options;
    const { reported, state } = tracked;
    const isPolled = !provider.watchPods;
    if ((isPolled || reported.needsPoll) && !(await this.#poll(tracked, context))) {
      if (!isLostWhileHeld(tracked, context.clock.elapsed())) return settings.pollPeriod;
      state.markNotFound();
      reported.stopPolling();
      this.#recordLoss(tracked, context);
      return 0;
    }
    reported.stopPolling();
    if (reported.isFinished) return Infinity;
    for (const change of configs?.changesFor(tracked) ?? []) {
      await this.#call("configChanged", context, (call) => provider.configChanged?.(tracked.pod, change, call));
    }
    if (state.needsUpdate) await this.#update(tracked, context);
    state.clearSyncProblem();
    return isPolled ? settings.pollPeriod : Infinity;
  }

  async #update(tracked: TrackedPod, context: Context): Promise<void> {
    const { provider, resolve } = this.#options;
    const { reported, state } = tracked;
    state.markUpToDate();
    if (!provider.updatePod || reported.isFinished) return;
    try {
      const pod = await resolve(tracked, context);
      await this.#callWithEvent("Update", tracked, context, (call) => provider.updatePod?.(pod, call));
      state.markUpdateAccepted();
    } catch (error) {
      if (error instanceof InvalidInputError) {
        state.markUpdateRefused({ reason: error.reason, message: shortened(error.message) });
        return;
      }
      state.markOutdated();
      throw error;
    }
  }

  #recordLoss(tracked: TrackedPod, { clock }: Context): void {
    const { reported, state } = tracked;
    reported.recordLoss(lossOf(tracked.pod));
    if (!reported.isFinished) state.backOff(clock.elapsed(), tracked.key);
    const outcome = reported.isFinished ? "its restartPolicy is Never" : "it will be started again";
    this.#warn(tracked, "ProviderLostPod", `the provider no longer has the pod, and ${outcome}`);
  }

  async #stop(tracked: TrackedPod, context: Context): Promise<Outcome> {
    const { provider, configs, trackedPods, settings } = this.#options;
    const { reported, state } = tracked;
    const { clock } = context;
    configs?.release(tracked);
    if (state.stage !== "gone") {
      const mayHaveMissedEnd = tracked.isInApi && (state.stage === "unknown" || !provider.watchPods);
      // The provider forgets a deleted pod's last status, which may say that the pod's work was done. So it is read first.
      const mayRun = !state.isStopping && mayHaveMissedEnd && (await this.#mayRun(tracked, context));
      if (mayRun && hasStarted(tracked.pod)) state.markHeld(clock.elapsed());
      state.stopWithin(gracePeriodOf(tracked.pod), clock.elapsed());
      const gracePeriod = Math.max(0, state.stopDeadline - clock.elapsed());
      if (!state.hasSentStopDeadline || gracePeriod === 0) {
        const deletePod = (call: Call) => provider.deletePod(tracked.pod, Object.assign(call, { gracePeriod }));
        await this.#callWithEvent("Delete", tracked, context, deletePod);
        state.markStopDeadlineSent();
      }
      const isStillThere = await this.#mayRun(tracked, context);
      state.clearSyncProblem();
      if (isStillThere) {
        if (gracePeriod === 0) state.markGracePeriodOver();
        const left = gracePeriod > 0 ? state.stopDeadline - clock.elapsed() : settings.pollPeriod;
        return { requeueAfter: provider.watchPods ? left : Math.min(left, POLL_WHILE_STOPPING) };
      }
      reported.recordRemoval(state.failure ? undefined : reportOfDeletion(tracked.pod));
      state.markGone();
    }
    if (!tracked.isInApi) trackedPods.forget(tracked);
  }

  /** A failed poll counts as "may be running" and is not thrown, since it must not hold a deletion up. */
  async #mayRun(tracked: TrackedPod, context: Context): Promise<boolean> {
    if (tracked.reported.isFinished) return false;
    return (await this.#poll(tracked, context).catch(() => true)) && !tracked.reported.isFinished;
  }

  /** Asks for the pod's status, and gives whether the provider has the pod. */
  async #poll(tracked: TrackedPod, context: Context): Promise<boolean> {
    const { pushCount } = tracked.reported;
    const report = await this.#call("podStatus", context, (call) =>
      this.#options.provider.podStatus(tracked.pod, call),
    ).catch((error) => {
      if (error instanceof WorkloadNotFoundError) return undefined;
      this.#warn(tracked, "ProviderStatusFailed", error);
      throw error;
    });
    if (report === undefined || report === null) return false;
    if (pushCount === tracked.reported.pushCount) this.#accept(tracked, report);
    return true;
  }

  async #callWithEvent(
    verb: "Create" | "Update" | "Delete",
    tracked: TrackedPod,
    context: Context,
    invoke: (call: Call) => unknown,
  ): Promise<void> {
    const method = `${verb.toLowerCase()}Pod`;
    try {
      await this.#call(method, context, invoke);
    } catch (error) {
      if (verb === "Delete" && error instanceof WorkloadNotFoundError) return;
      if (verb === "Create" && error instanceof InvalidInputError) throw error;
      this.#warn(tracked, `Provider${verb}Failed`, error);
      throw error;
    }
    this.#options.event(tracked, "Normal", `Provider${verb}Success`, `the provider's ${method} succeeded`);
  }

  #call<T>(method: string, { sleep }: Context, invoke: (call: Call) => T | Promise<T>): Promise<T> {
    return this.#options.calls.make({ method, sleep }, invoke);
  }

  #warn(tracked: TrackedPod, reason: string, cause: unknown): void {
    this.#options.event(tracked, "Warning", reason, shortened(messageOf(cause)));
  }
}
