import { Cap } from "./cap.ts";
import { type Finished, firstReportedFirst, isKept, type Policy, type Verdict } from "./finished.ts";
import { type GCPod, isLeaving } from "./pods.ts";

/** Why a pod was chosen, by rank. Pods of a lower rank are deleted first. */
const RANKS = [
  "it was already being deleted",
  "its reason is in deleteFirstReasons",
  "it is among the first to have finished",
];

type Ranked = Finished & { rank: number };

const CLUSTER = "";

/** The terminated sweep: one limit on the finished pods of the whole cluster. */
export class Threshold implements Policy {
  readonly #cap: Cap<Ranked>;
  readonly #tracked = new Map<string, Ranked>();
  readonly #firstReasons: Set<string>;

  constructor(limit: number, deleteFirstReasons: readonly string[], onDeletable: (key: string) => void) {
    this.#firstReasons = new Set(deleteFirstReasons.map((reason) => reason.toLowerCase()));
    this.#cap = new Cap<Ranked>(
      limit,
      (a, b) => a.rank - b.rank || firstReportedFirst(a, b),
      ({ key }, isExcess) => isExcess && onDeletable(key),
    );
  }

  track(pod: GCPod, finished: Finished): () => void {
    // A kept pod is not counted, or a flood of kept pods would push out every other pod as soon as it finished.
    if (isKept(pod, finished.rule)) return () => {};
    const goesFirst = finished.hasFailed && this.#firstReasons.has(pod.status?.reason?.toLowerCase() ?? "");
    const ranked = { ...finished, rank: isLeaving(pod) ? 0 : goesFirst ? 1 : 2 };
    this.#tracked.set(ranked.key, ranked);
    this.#cap.add(CLUSTER, ranked);
    return () => {
      this.#tracked.delete(ranked.key);
      this.#cap.remove(CLUSTER, ranked);
    };
  }

  judge(key: string): Verdict | undefined {
    const ranked = this.#tracked.get(key);
    if (!ranked || !this.#cap.isExcess(CLUSTER, ranked)) return undefined;
    const count = `${this.#cap.size(CLUSTER)} finished pods are more than the ${this.#cap.limit} of terminatedPodGCThreshold`;
    return { reason: "terminated", message: `${count}, and ${RANKS[ranked.rank]}` };
  }
}
