import { type CacheChange, type Clock, isFinished, keyOf } from "../../index.ts";
import { describeFinished, type Policy, type Verdict } from "./finished.ts";
import { type GCPod, isForceDeleted } from "./pods.ts";
import { Retention } from "./retention.ts";
import type { PodGCSettings } from "./settings.ts";
import { Threshold } from "./threshold.ts";

/** Keeps the limits on finished pods up to date, one change at a time. */
export class Ledger {
  readonly #policies: Policy[] = [];
  readonly #untrack = new Map<string, (() => void)[]>();

  /** `onCondemned` hears of a pod whose verdict may have changed because of another pod. */
  constructor(settings: PodGCSettings, clock: Clock, onCondemned: (key: string) => void) {
    const { sweeps, terminatedPodGCThreshold: threshold, deleteFirstReasons, retention } = settings;
    if (sweeps.includes("terminated") && threshold > 0) {
      this.#policies.push(new Threshold(threshold, deleteFirstReasons, onCondemned));
    }
    if (retention.rules.length > 0) this.#policies.push(new Retention(retention, clock, onCondemned));
  }

  hear({ type, object: pod }: CacheChange<GCPod>): void {
    const { uid } = pod.metadata;
    for (const untrack of this.#untrack.get(uid) ?? []) untrack();
    this.#untrack.delete(uid);
    if (type !== "deleted" && isFinished(pod.status) && !isForceDeleted(pod)) {
      const finished = describeFinished(pod);
      this.#untrack.set(
        uid,
        this.#policies.map((policy) => policy.track(pod, finished)),
      );
    }
  }

  verdicts(pod: GCPod): Verdict[] {
    return this.#policies.flatMap((policy) => policy.judge(keyOf(pod)) ?? []);
  }
}
