import type { Clock } from "../../index.ts";
import { type GCPod, lastStatusWrite, reportedFinish } from "./pods.ts";

/** When each pod finished, by the API server's clock. The times in a pod's status are by its node's, which can be wrong. */
export class FinishTimes {
  readonly #clock: Clock;
  /** By UID, when the pod was first seen finished, and whether it had finished before this process began to watch. */
  readonly #sightings = new Map<string, { at: number; isReplay: boolean }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** In epoch milliseconds. It is never later than the first call for the pod, so nothing can put it off for ever. */
  of(pod: GCPod, isReplay: boolean): number {
    const { uid, creationTimestamp = "" } = pod.metadata;
    const seen = this.#sightings.get(uid) ?? { at: this.#clock.now(), isReplay };
    this.#sightings.set(uid, seen);
    const withoutStamp = (): number =>
      seen.isReplay ? Math.max(reportedFinish(pod), Date.parse(creationTimestamp) || 0) : seen.at;
    return Math.min(lastStatusWrite(pod) ?? withoutStamp(), seen.at);
  }

  forget(pod: GCPod): void {
    this.#sightings.delete(pod.metadata.uid);
  }
}
