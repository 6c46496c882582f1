import { type CacheChange, type Clock, keyOf } from "../../index.ts";
import { describeFinished, type Policy, type Verdict } from "./finished.ts";
import { type GCPod, isFinished, isForceDeleted } from "./pods.ts";
import { Retention } from "./retention.ts";
import type { PodGCSettings } from "./settings.ts";
import { Threshold } from "./threshold.ts";

/** Keeps the limits on finished pods up to date, one change at a time. */
export class Ledger {
  readonly #policies: Policy[] = [];
  readonly #untrack = new Map<string, (() => void)[]>();
  /** UIDs of pods that we mark Failed only to delete them. Counted, each would push out a pod that should stay. */
  readonly #passing = new Set<string>();

  /** `onCondemned` hears of a pod whose verdict may have changed because of another pod. */
  constructor(settings: PodGCSettings, clock: Clock, onCondemned: (key: string) => void) {
    const { sweeps, terminatedPodGCThreshold: threshold, deleteFirstReasons, retention } = settings;
    if (sweeps.includes("terminated") && threshold > 0) {
      this.#policies.push(new Threshold(threshold, deleteFirstReasons, onCondemned));
    }
    if (retention.rules.length > 0) this.#policies.push(new Retention(retention, clock, onCondemned));
  }

  hear({ type, object: pod }: Pick<CacheChange<GCPod>, "type" | "object">): void {
    const { uid } = pod.metadata;
    for (const untrack of this.#untrack.get(uid) ?? []) untrack();
    this.#untrack.delete(uid);
    if (type === "deleted") this.#passing.delete(uid);
    else if (isFinished(pod) && !isForceDeleted(pod) && !this.#passing.has(uid)) {
      const finished = describeFinished(pod);
      this.#untrack.set(
        uid,
        this.#policies.map((policy) => policy.track(pod, finished)),
      );
    }
  }

  leaveOut(pod: GCPod): void {
    this.#passing.add(pod.metadata.uid);
  }

  isLeftOut(pod: GCPod): boolean {
    return this.#passing.has(pod.metadata.uid);
  }

  /** Counts a pod again that turned out to stay. */
  takeBack(pod: GCPod): void {
    if (this.#passing.delete(pod.metadata.uid)) this.hear({ type: "updated", object: pod });
  }

  verdicts(pod: GCPod): Verdict[] {
    return this.#policies.flatMap((policy) => policy.judge(keyOf(pod)) ?? []);
  }
}
