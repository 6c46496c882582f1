import { isDeepStrictEqual } from "node:util";
import { isFinished, keyOf, type Manager, type Watched } from "../../index.ts";
import { FinishTimes } from "./finish-times.ts";
import { dueAt, type Verdict } from "./finished.ts";
import { LimitTracker } from "./limit-tracker.ts";
import { type GCPod, viewFor } from "./pods.ts";
import { Preview } from "./preview.ts";
import { NAME, type PodGCSettings } from "./settings.ts";

export interface ActiveLimitsOptions {
  /** The verdict of the sweeps that look at the pod's node. */
  sweep(pod: GCPod): Verdict | undefined;
  /** Called for a pod that may have a new verdict. `isBacklog` says that the pod itself has not just changed. */
  onDeletable(key: string, isBacklog: boolean): void;
}

/**
 * The limits in force, and those of a change to the config file that is waiting. While there are both, a pod is deleted
 * only if both would delete it. So the pods that a change spares are spared at once, whatever else is in the change.
 */
export class ActiveLimits {
  readonly #manager: Manager;
  readonly #options: ActiveLimitsOptions;
  readonly #finishTimes: FinishTimes;
  #inForce: LimitTracker;
  #waiting: LimitTracker | undefined;

  constructor(manager: Manager, settings: PodGCSettings, options: ActiveLimitsOptions) {
    this.#manager = manager;
    this.#options = options;
    this.#finishTimes = new FinishTimes(manager.clock);
    this.#inForce = this.#open(settings);
    this.#inForce.pods.onDelete((pod) => this.#finishTimes.forget(pod));
    const { filled } = this.#inForce;
    // The controller starts after this runnable, so its first reconcile of each pod finds the limits ready.
    manager.add({ name: "pod GC's count of finished pods", start: () => filled });
  }

  get isCurrent(): boolean {
    return this.#inForce.isCurrent && (this.#waiting?.isCurrent ?? true);
  }

  /** The pods, with every field that either set of limits reads. */
  get pods(): Watched<GCPod> {
    return this.#waiting?.settings.retention.rules.length ? this.#waiting.pods : this.#inForce.pods;
  }

  isOverLimit(pod: GCPod): boolean {
    return isFinished(pod.status) && this.#inForce.limitsOn(keyOf(pod)).length > 0;
  }

  /** All the verdicts on a pod, which must come from `pods`. */
  verdicts(pod: GCPod): Verdict[] {
    const swept = this.#options.sweep(pod);
    const verdicts = this.#inForce.verdicts(pod, swept);
    const waitingVerdicts = this.#waiting?.verdicts(pod, swept);
    if (!waitingVerdicts) return verdicts;
    if (waitingVerdicts.length === 0) return [];
    return verdicts.map((verdict) => ({
      ...verdict,
      notBefore: Math.max(verdict.notBefore ?? 0, dueAt(waitingVerdicts)),
      keepsPod: [verdict, ...waitingVerdicts].some(({ keepsPod }) => keepsPod),
    }));
  }

  configure(settings: PodGCSettings): void {
    if (hasLimitsOf(this.#inForce, settings)) return;
    const waiting = this.#waiting;
    this.#inForce.close();
    if (waiting && hasLimitsOf(waiting, settings)) [this.#inForce, this.#waiting] = [waiting, undefined];
    else this.#inForce = this.#open(settings);
    void this.#review();
  }

  /** Logs what these settings would delete, and spares what they spare until the signal aborts. */
  async preview(settings: PodGCSettings, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#manager;
    const waiting = this.#open(settings);
    this.#waiting = waiting;
    signal.addEventListener("abort", () => {
      if (this.#waiting !== waiting) return;
      waiting.close();
      this.#waiting = undefined;
      void this.#review();
    });
    await Promise.all([this.#inForce.filled, waiting.filled]);
    const preview = new Preview(clock.now());
    await waiting.forEachFinished(({ metadata }) => {
      const pod = this.pods.get(metadata);
      if (!pod) return;
      const swept = this.#options.sweep(pod);
      preview.add(pod, this.#inForce.verdicts(pod, swept), waiting.verdicts(pod, swept));
    });
    if (!signal.aborted) log.warn({ controller: NAME, ...preview.fields() }, preview.message());
  }

  #open(settings: PodGCSettings): LimitTracker {
    return new LimitTracker({
      settings,
      pods: this.#manager.watch(viewFor(settings)),
      clock: this.#manager.clock,
      finishTimes: this.#finishTimes,
      onDeletable: (key) => this.#options.onDeletable(key, false),
    });
  }

  /** Looks at every finished pod again, once the limits in force have counted them all. */
  async #review(): Promise<void> {
    const tracker = this.#inForce;
    await tracker.filled;
    await tracker.forEachFinished((pod) => {
      if (tracker.limitsOn(keyOf(pod)).length > 0 || this.#options.sweep(pod))
        this.#options.onDeletable(keyOf(pod), true);
    });
  }
}

function hasLimitsOf({ settings }: LimitTracker, other: PodGCSettings): boolean {
  return isDeepStrictEqual({ ...settings, queue: undefined }, { ...other, queue: undefined });
}
