import type { Clock } from "../../index.ts";
import { type GCPod, lastStatusWrite, reportedFinish } from "./pods.ts";

/** This process's estimate of the API server's clock can be this far behind that clock. */
const CLOCK_LAG = 1000;

interface FirstSeen {
  at: number;
  /** Whether the pod had finished before this process began to watch. */
  isReplay: boolean;
  /**
   * The finish time in the pod's status. A restore of etcd can take a pod back to before its end, and it then ends
   * again at another time.
   */
  reportedAt: number;
}

/** When each pod finished, by the API server's clock. The times in a pod's status are by its node's, which can be wrong. */
export class FinishTimes {
  readonly #clock: Clock;
  /** By UID, when the pod was first seen with the end that its status reports. */
  readonly #firstSeen = new Map<string, FirstSeen>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * When the pod finished, in epoch milliseconds. The time that it was first seen finished is an upper bound, so later
   * writes to its status cannot put the finish off.
   */
  of(pod: GCPod, isReplay: boolean): number {
    const { uid, creationTimestamp = "" } = pod.metadata;
    const [known, reportedAt] = [this.#firstSeen.get(uid), reportedFinish(pod)];
    const seen = known?.reportedAt === reportedAt ? known : { at: this.#clock.now(), isReplay, reportedAt };
    this.#firstSeen.set(uid, seen);
    const stamp = lastStatusWrite(pod);
    if (stamp !== undefined) return Math.min(stamp, seen.at + CLOCK_LAG);
    return seen.isReplay ? Math.min(Math.max(reportedAt, Date.parse(creationTimestamp) || 0), seen.at) : seen.at;
  }

  forget(pod: GCPod): void {
    this.#firstSeen.delete(pod.metadata.uid);
  }
}
