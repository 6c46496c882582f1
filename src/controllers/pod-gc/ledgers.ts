import { isDeepStrictEqual } from "node:util";
import { keyOf, type Manager, type Watched } from "../../index.ts";
import { FinishTimes } from "./finish-times.ts";
import { dueAt, type Verdict } from "./finished.ts";
import { Ledger } from "./ledger.ts";
import { type GCPod, viewFor } from "./pods.ts";
import { Preview } from "./preview.ts";
import { NAME, type PodGCSettings } from "./settings.ts";

export interface LedgersOptions {
  /** The verdict of the sweeps that look at the pod's node. */
  sweep(pod: GCPod): Verdict | undefined;
  /** Hears of a pod that may have a new verdict. `isBacklog` says that the pod itself has not just changed. */
  onCondemned(key: string, isBacklog: boolean): void;
}

/**
 * The limits in force, and those of a change to the config file that is waiting. While there are both, a pod goes only
 * if both condemn it. So what a change spares is spared at once, whatever else is in it.
 */
export class Ledgers {
  readonly #manager: Manager;
  readonly #options: LedgersOptions;
  readonly #finishTimes: FinishTimes;
  #inForce: Ledger;
  #waiting: Ledger | undefined;

  constructor(manager: Manager, settings: PodGCSettings, options: LedgersOptions) {
    this.#manager = manager;
    this.#options = options;
    this.#finishTimes = new FinishTimes(manager.clock);
    this.#inForce = this.#open(settings);
    this.#inForce.pods.onDelete((pod) => this.#finishTimes.forget(pod));
    const { filled } = this.#inForce;
    // The controller starts after this, so its first look at each pod finds the limits ready.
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
    return this.#inForce.limitsOn(keyOf(pod)).length > 0;
  }

  /** The pod must come from `pods`. */
  verdicts(pod: GCPod): Verdict[] {
    const swept = this.#options.sweep(pod);
    const verdicts = this.#inForce.verdicts(pod, swept);
    const seconding = this.#waiting?.verdicts(pod, swept);
    if (!seconding) return verdicts;
    if (seconding.length === 0) return [];
    return verdicts.map((verdict) => ({
      ...verdict,
      notBefore: Math.max(verdict.notBefore ?? 0, dueAt(seconding)),
      keepsPod: [verdict, ...seconding].some(({ keepsPod }) => keepsPod),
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

  #open(settings: PodGCSettings): Ledger {
    return new Ledger({
      settings,
      pods: this.#manager.watch(viewFor(settings)),
      clock: this.#manager.clock,
      finishTimes: this.#finishTimes,
      onCondemned: (key) => this.#options.onCondemned(key, false),
    });
  }

  /** Looks at every finished pod again, once the limits in force have counted them all. */
  async #review(): Promise<void> {
    const ledger = this.#inForce;
    await ledger.filled;
    await ledger.forEachFinished((pod) => {
      if (ledger.limitsOn(keyOf(pod)).length > 0 || this.#options.sweep(pod))
        this.#options.onCondemned(keyOf(pod), true);
    });
  }
}

function hasLimitsOf({ settings }: Ledger, other: PodGCSettings): boolean {
  return isDeepStrictEqual({ ...settings, queue: undefined }, { ...other, queue: undefined });
}
