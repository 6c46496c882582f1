import { type CacheChange, type Clock, isFinished, keyOf, type Watched } from "../../index.ts";
import type { FinishTimes } from "./finish-times.ts";
import { describeFinished, isKept, type Policy, type Verdict } from "./finished.ts";
import { type GCPod, isForceDeleted } from "./pods.ts";
import { Retention } from "./retention.ts";
import { ruleFinder } from "./rules.ts";
import { hasThreshold, type PodGCSettings } from "./settings.ts";
import { Threshold } from "./threshold.ts";

export interface LimitTrackerOptions {
  settings: PodGCSettings;
  pods: Watched<GCPod>;
  clock: Clock;
  finishTimes: FinishTimes;
  /**
   * Called for a pod that may have become deletable through a change to it or to another pod. It is not called before
   * `filled` resolves.
   */
  onDeletable(key: string): void;
}

/** Keeps one set of limits on finished pods up to date, one change at a time. */
export class LimitTracker {
  readonly settings: PodGCSettings;
  readonly pods: Watched<GCPod>;
  /** Resolves once the pods that were already there have been counted, or the tracker is closed. */
  readonly filled: Promise<void>;
  readonly #options: LimitTrackerOptions;
  readonly #ruleFor: ReturnType<typeof ruleFinder>;
  readonly #policies: Policy[] = [];
  /** The functions that take a pod out of each policy, by the pod's key. */
  readonly #untrack = new Map<string, (() => void)[]>();
  /** The finished pods that were already there, by key, until each has been counted. */
  readonly #backlog = new Map<string, GCPod>();
  readonly #unsubscribe: () => void;
  #stopWaiting = (): void => {};
  #state: "filling" | "filled" | "closed" = "filling";

  constructor(options: LimitTrackerOptions) {
    const { settings, pods, clock } = options;
    const { terminatedPodGCThreshold, deleteFirstReasons, retention } = settings;
    const onDeletable = (key: string): void => this.#announce(key);
    this.settings = settings;
    this.pods = pods;
    this.#options = options;
    this.#ruleFor = ruleFinder(retention.rules);
    if (hasThreshold(settings))
      this.#policies.push(new Threshold(terminatedPodGCThreshold, deleteFirstReasons, onDeletable));
    if (retention.rules.length > 0) this.#policies.push(new Retention(retention, clock, onDeletable));
    this.#unsubscribe = pods.onChange((change) => this.#onChange(change));
    this.filled = this.#fill();
  }

  /** No verdict can be trusted while this is false, since counting only some of the pods gives a wrong count. */
  get isCurrent(): boolean {
    return this.#state === "filled" && this.pods.isLive;
  }

  /** The verdicts of the threshold and the retention rules. */
  limitsOn(key: string): Verdict[] {
    return this.#policies.flatMap((policy) => policy.judge(key) ?? []);
  }

  /**
   * All the verdicts on a pod. `swept` is the verdict of the sweeps that look at the pod's node, and a `keep` rule
   * overrules it.
   */
  verdicts(pod: GCPod, swept: Verdict | undefined): Verdict[] {
    if (isFinished(pod.status)) {
      const limited = this.limitsOn(keyOf(pod));
      return swept && !this.#keeps(pod) ? [...limited, swept] : limited;
    }
    // A pod whose node is gone must still be failed, or its owner would wait for it for ever.
    return swept ? [{ ...swept, keepsPod: this.#keeps({ ...pod, status: { ...pod.status, phase: "Failed" } }) }] : [];
  }

  /**
   * Visits each finished pod, and yields to the event loop when that is busy. It stops early if the tracker is closed.
   */
  async forEachFinished(visit: (pod: GCPod) => void): Promise<void> {
    for (const key of [...this.#untrack.keys()]) {
      if (this.#state === "closed") return;
      const pod = this.pods.get(key);
      if (pod) visit(pod);
      await this.#options.clock.yieldIfBusy?.();
    }
  }

  close(): void {
    this.#state = "closed";
    this.#unsubscribe();
    this.#stopWaiting();
    this.#backlog.clear();
  }

  async #fill(): Promise<void> {
    // The watch may be listing again, because the first retention rule needs more of each pod's fields.
    if (!this.pods.isLive) {
      await new Promise<void>((resolve) => {
        const stopObserving = this.pods.observe(() => this.pods.isLive && this.#stopWaiting());
        this.#stopWaiting = () => resolve(stopObserving());
      });
    }
    for (const [key, pod] of this.#backlog) {
      this.#backlog.delete(key);
      this.#track(pod, true);
      await this.#options.clock.yieldIfBusy?.();
    }
    if (this.#state === "filling") this.#state = "filled";
  }

  #onChange({ type, object: pod, isReplay }: CacheChange<GCPod>): void {
    // A new list found the pod unchanged.
    if (isReplay && type === "updated") return;
    // Most pods are running when they are first seen, and there is then nothing to forget or to count.
    if (type === "added" && !isFinished(pod.status)) return;
    const key = keyOf(pod);
    for (const untrack of this.#untrack.get(key) ?? []) untrack();
    this.#untrack.delete(key);
    this.#backlog.delete(key);
    if (type === "deleted" || !isFinished(pod.status) || isForceDeleted(pod)) return;
    if (isReplay) {
      this.#backlog.set(key, pod);
      return;
    }
    this.#track(pod, false);
    if (this.limitsOn(key).length > 0) this.#announce(key);
  }

  #track(pod: GCPod, isReplay: boolean): void {
    const finished = describeFinished(pod, this.#options.finishTimes.of(pod, isReplay), this.#ruleFor(pod));
    this.#untrack.set(
      finished.key,
      this.#policies.map((policy) => policy.track(pod, finished)),
    );
  }

  #announce(key: string): void {
    if (this.#state === "filled") this.#options.onDeletable(key);
  }

  #keeps(pod: GCPod): boolean {
    return isKept(pod, this.#ruleFor(pod));
  }
}
