import type { Clock } from "../../index.ts";
import { type GCPod, lastStatusWrite, reportedFinish } from "./pods.ts";

/** Our reading of the API server's clock can be this far behind it. */
const CLOCK_LAG = 1000;

interface Sighting {
  at: number;
  /** Whether it had finished before this process began to watch. */
  isReplay: boolean;
  /** A restore of etcd can take a pod back to before its end, and it then ends again at another time. */
  reportedAt: number;
}

/** When each pod finished, by the API server's clock. The times in a pod's status are by its node's, which can be wrong. */
export class FinishTimes {
  readonly #clock: Clock;
  /** By UID, when the pod was first seen with the end that its status reports. */
  readonly #sightings = new Map<string, Sighting>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** In epoch milliseconds. That sighting bounds it, so other writes to the status cannot put it off. */
  of(pod: GCPod, isReplay: boolean): number {
    const { uid, creationTimestamp = "" } = pod.metadata;
    const [known, reportedAt] = [this.#sightings.get(uid), reportedFinish(pod)];
    const seen = known?.reportedAt === reportedAt ? known : { at: this.#clock.now(), isReplay, reportedAt };
    this.#sightings.set(uid, seen);
    const stamp = lastStatusWrite(pod);
    if (stamp !== undefined) return Math.min(stamp, seen.at + CLOCK_LAG);
    return seen.isReplay ? Math.min(Math.max(reportedAt, Date.parse(creationTimestamp) || 0), seen.at) : seen.at;
  }

  forget(pod: GCPod): void {
    this.#sightings.delete(pod.metadata.uid);
  }
}
