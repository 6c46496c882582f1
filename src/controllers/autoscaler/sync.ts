import {
  ApiError,
  formatDuration,
  messageOf,
  type ObjectContext,
  parseSelector,
  type Requirement,
  TrimtabError,
  Veto,
} from "../../index.ts";
import { toBillionths } from "./arithmetic.ts";
import type { Discovery } from "./discovery.ts";
import { type Evaluation, evaluateAll } from "./evaluate.ts";
import type { History } from "./history.ts";
import { actionFor, type Instruments, type Result } from "./instruments.ts";
import { LONGEST_SELECTOR, MOST_METRIC_WARNINGS, TIME_BEYOND_TIMEOUT } from "./limits.ts";
import { MetricsApi } from "./metrics-api.ts";
import type { Report } from "./report.ts";
import { isHpa, type Scaler, type Spec } from "./resource.ts";
import type { Chosen, Selection } from "./selection.ts";
import type { AutoscalerSettings } from "./settings.ts";
import type { Shares } from "./shares.ts";
import { Target, TargetChangedError } from "./target.ts";
import type { ForEach, TimeSlicer } from "./time-slicer.ts";

export interface Shared {
  settings: AutoscalerSettings;
  discovery: Discovery;
  selection: Selection;
  instruments: Instruments;
  slicer: TimeSlicer;
  /** Shares out the bytes that the metrics APIs' replies under way may come to. */
  replies: Shares;
  historyOf(scaler: Scaler, target: Target): History;
  /** Whether the autoscaler still exists, and has not been edited. */
  isCurrent(scaler: Scaler): boolean;
  /** An HPA that an Autoscaler must leave its target to. */
  hpaOver(scaler: Scaler): Scaler | undefined;
  /** Milliseconds for which a rescale is left to kube-controller-manager, in case it serves HPAs too. */
  waitForRival(scaler: Scaler): number;
}

/** Ends a sync whose report already says why. */
export class Stop extends TrimtabError {
  readonly fault: Result["error"];

  constructor(message: string, fault: Result["error"], cause?: unknown) {
    super(message, { cause });
    this.fault = fault;
  }
}

/**
 * Ends a sync whose rescale must wait for a possible rival. The status is still written, so that a rival shows itself
 * by rewriting it.
 */
export class Postponed extends Error {
  readonly wait: number;

  constructor(wait: number) {
    super();
    this.wait = wait;
  }
}

class DeadlineError extends TrimtabError {}

interface Desired {
  replicas: number;
  why: string;
}

/** One look at one autoscaler's metrics, and the rescale that follows from it. */
export class Sync {
  readonly #scaler: Scaler;
  readonly #spec: Spec;
  readonly #context: ObjectContext<Scaler>;
  readonly #report: Report;
  readonly #shared: Shared;
  #hasFailedMetric = false;

  constructor(scaler: Scaler, spec: Spec, context: ObjectContext<Scaler>, report: Report, shared: Shared) {
    this.#scaler = scaler;
    this.#spec = spec;
    this.#context = context;
    this.#report = report;
    this.#shared = shared;
  }

  async run(): Promise<Result> {
    const report = this.#report;
    // Every sync asks, and not only one that rescales, since a status that no one rewrites also shows that there is no
    // rival.
    const wait = this.#shared.waitForRival(this.#scaler);
    const target = await this.#readTarget();
    const { current } = target;
    const history = this.#shared.historyOf(this.#scaler, target);
    report.setCurrentReplicas(current);
    if (current > 0 && report.isScaledToZero) report.setScaledToZero(false);
    const desired = this.#desiredByBounds(current) ?? (await this.#desiredByMetrics(target, history));
    if (desired.replicas !== current) {
      if (wait > 0) throw new Postponed(wait);
      await this.#rescale(target, desired);
      history.rescaled(desired.replicas - current, this.#context.clock.elapsed());
    }
    report.desiredReplicas = desired.replicas;
    return { action: actionFor(current, desired.replicas), error: this.#hasFailedMetric ? "internal" : "none" };
  }

  async #readTarget(): Promise<Target> {
    const { namespace = "" } = this.#scaler.metadata;
    const { scaleTargetRef } = this.#spec;
    try {
      const target = await Target.read(scaleTargetRef, namespace, this.#context.client, this.#shared.discovery);
      this.#report.set("AbleToScale", true, "SucceededGetScale", "the target's scale was read");
      return target;
    } catch (error) {
      const message = `spec.scaleTargetRef: ${messageOf(error)}`;
      this.#shared.selection.release(this.#scaler.metadata.uid);
      this.#report.set("AbleToScale", false, "FailedGetScale", message);
      this.#report.warn("FailedGetScale", message);
      throw new Stop(message, "internal", error);
    }
  }

  #desiredByBounds(current: number): Desired | undefined {
    const { minReplicas, maxReplicas } = this.#spec;
    if (current === 0 && !this.#report.isScaledToZero) {
      this.#shared.selection.release(this.#scaler.metadata.uid);
      this.#report.set(
        "ScalingActive",
        false,
        "ScalingDisabled",
        "someone else set the target to 0, so it is left there",
      );
      return { replicas: 0, why: "" };
    }
    if (current > maxReplicas) return { replicas: maxReplicas, why: "it was above spec.maxReplicas" };
    return current < minReplicas ? { replicas: minReplicas, why: "it was below spec.minReplicas" } : undefined;
  }

  async #desiredByMetrics(target: Target, history: History): Promise<Desired> {
    const { replicas: proposal, why: metric } = await this.#proposeInTime(target);
    const { downscaleStabilization } = this.#shared.settings;
    const now = this.#context.clock.elapsed();
    const { replicas, stabilized, limited } = history.decide(
      proposal,
      target.current,
      this.#spec,
      downscaleStabilization,
      now,
    );
    const damping = stabilized ? "a recent proposal outweighs the present one" : "the present proposal stands";
    this.#report.set("ScalingActive", true, "ValidMetricFound", `the size follows ${metric}`);
    this.#report.set("AbleToScale", true, stabilized ?? "ReadyForNewScale", damping);
    this.#report.set("ScalingLimited", !!limited, limited ?? "DesiredWithinRange", LIMITS[limited ?? "none"]);
    const why = replicas < target.current ? "every metric is below its target" : `${metric} asks for ${proposal}`;
    return { replicas, why };
  }

  /** The deadline bounds what a timeout for each try does not: retries, many slow metrics, and the work on many pods. */
  async #proposeInTime(target: Target): Promise<Desired> {
    const { settings, slicer } = this.#shared;
    const limit = settings.metricsTimeout + TIME_BEYOND_TIMEOUT;
    const deadline = new AbortController();
    const timer = this.#context.clock.after(limit, () =>
      deadline.abort(new DeadlineError(`the sync ran past its limit of ${formatDuration(limit)}`)),
    );
    try {
      const forEach = slicer.loopFor(this.#scaler.metadata.namespace ?? "", deadline.signal, this.#context.signal);
      const chosen = await this.#choosePods(target, forEach);
      return await this.#propose(this.#evaluationOf(target, chosen, forEach, deadline.signal));
    } finally {
      timer.cancel();
    }
  }

  async #choosePods(target: Target, forEach: ForEach): Promise<Chosen> {
    const { kind, metadata } = this.#scaler;
    const claim = {
      holder: `${kind} ${metadata.name}`,
      namespace: metadata.namespace ?? "",
      selector: this.#selectorOf(target),
      targetUid: target.uid,
      isByOwnership: this.#spec.podSelection === "Ownership",
    };
    const chosen = await this.#shared.selection.claim(metadata.uid, claim, this.#context, forEach).catch((error) => {
      const reason = error instanceof DeadlineError ? "FailedSelectPods" : "FailedGetOwners";
      throw this.#stopComputing(reason, messageOf(error), "internal", error);
    });
    if (chosen.overlapping.length === 0) return chosen;
    const holders = chosen.overlapping.map(({ holder }) => holder).sort();
    const message = `its pods are also read by ${holders.join(", ")}`;
    this.#report.warn("AmbiguousSelector", message);
    throw this.#stopComputing("AmbiguousSelector", message, "spec");
  }

  #selectorOf({ selector }: Target): Requirement[] {
    try {
      if (!selector.trim()) throw new SyntaxError("it is empty");
      if (selector.length > LONGEST_SELECTOR) {
        throw new RangeError(`it has ${selector.length} characters, and the limit is ${LONGEST_SELECTOR}`);
      }
      return parseSelector(selector);
    } catch (error) {
      const message = `the status.selector of the target's scale cannot be used: ${messageOf(error)}`;
      this.#report.warn(selector ? "InvalidSelector" : "SelectorRequired", message);
      throw this.#stopComputing("InvalidSelector", message, "spec");
    }
  }

  #evaluationOf(target: Target, { pods, ready, matching }: Chosen, forEach: ForEach, signal: AbortSignal): Evaluation {
    const { settings, discovery, replies, instruments } = this.#shared;
    const { clock } = this.#context;
    const { behavior, tolerance = settings.tolerance } = this.#spec;
    const [up, down] = [behavior?.scaleUp, behavior?.scaleDown].map((it) => it?.tolerance ?? toBillionths(tolerance));
    const { current, existing, selector: podSelector } = target;
    const client = this.#context.client.with({ unpaced: true, timeout: settings.metricsTimeout, signal });
    const { namespace = "" } = this.#scaler.metadata;
    return {
      workload: { current, existing, pods, ready, tolerance: { up: up as bigint, down: down as bigint } },
      api: new MetricsApi({ client, discovery, replies, forEach, namespace, podSelector, matching }),
      warmUp: { ...settings, now: clock.now() },
      forEach,
      clock,
      instruments,
    };
  }

  /** Gives the largest of the metrics' proposals. While a metric fails, the others can only raise the size. */
  async #propose(evaluation: Evaluation): Promise<Desired> {
    const { metrics } = this.#spec;
    const outcomes = await evaluateAll(metrics, evaluation);
    const proposals = outcomes.map((it) => ("error" in it ? undefined : it));
    this.#report.setMetrics(metrics, proposals);
    const [largest] = proposals.filter((it) => it !== undefined).sort((a, b) => b.replicas - a.replicas);
    const failures = outcomes.filter((it) => "error" in it);
    for (const { reason, message } of failures.slice(0, MOST_METRIC_WARNINGS)) this.#report.warn(reason, message);
    const [first] = failures;
    this.#hasFailedMetric = !!first;
    if (!first || (largest && largest.replicas >= evaluation.workload.current)) return largest as Desired;
    const held = largest ? "scale-down is held while a metric fails: " : "";
    throw this.#stopComputing(first.reason, held + first.message, "internal", first.error);
  }

  async #rescale(target: Target, { replicas, why }: Desired): Promise<void> {
    const { client, explain, sleep } = this.#context;
    const { isCurrent, hpaOver } = this.#shared;
    const mayStillScale = (): boolean => isCurrent(this.#scaler) && (isHpa(this.#scaler) || !hpaOver(this.#scaler));
    // The condition is written before the scale, or a failure between the two writes would leave the target at 0 for
    // good.
    if (replicas === 0) {
      this.#report.setScaledToZero(true);
      await this.#report.write();
    }
    try {
      await target.resize(replicas, client.onlyIf(mayStillScale, { resend: true }), sleep);
    } catch (error) {
      if (error instanceof Veto) throw error;
      const wasRefused = error instanceof TargetChangedError || (error instanceof ApiError && error.code < 500);
      if (replicas === 0 && wasRefused) this.#report.setScaledToZero(false);
      const message = `the target could not be scaled to ${replicas}: ${messageOf(error)}`;
      this.#report.set("AbleToScale", false, "FailedUpdateScale", message);
      this.#report.warn("FailedRescale", message);
      throw new Stop(message, "internal", error);
    }
    this.#report.set("AbleToScale", true, "SucceededRescale", `the target was scaled to ${replicas}`);
    this.#report.setScaledToZero(replicas === 0);
    this.#report.rescaled(`New size: ${replicas}; reason: ${why}`);
    const { kind, name } = this.#spec.scaleTargetRef;
    explain({
      action: "rescale",
      part: "the target",
      reason: replicas > target.current ? "ScaleUp" : "ScaleDown",
      message: `${kind} ${name} goes from ${target.current} to ${replicas} replicas, because ${why}`,
      setting: replicas > target.current ? "spec.metrics" : "horizontalPodAutoscaler.downscaleStabilization",
    });
  }

  #stopComputing(reason: string, message: string, fault: Result["error"], cause?: unknown): Stop {
    this.#report.set("ScalingActive", false, reason, message);
    this.#report.warn("FailedComputeMetricsReplicas", message);
    return new Stop(message, fault, cause);
  }
}

const LIMITS = {
  none: "no bound or policy holds it back",
  ScaleUpLimit: "it grows as fast as it may",
  ScaleDownLimit: "it shrinks as fast as it may",
  TooManyReplicas: "it is held at spec.maxReplicas",
  TooFewReplicas: "it is held at spec.minReplicas",
};
