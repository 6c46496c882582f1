import { type Manager, NodeLease, type Watched } from "../../index.ts";
import { type Deadline, isFailureTaint } from "./deadline.ts";

/** Time for a node that has recovered to say so, and for its taint to be lifted. */
const TO_REPORT = 15_000;
/** Time for a lifecycle controller to see that every zone is down: its usual grace, and two periods. */
const TO_SEE_TOTAL_LOSS = 60_000;

/**
 * A failed node's countdown runs on while no manager leads, and while the API server is away. If a countdown began
 * before such an outage, the eviction must wait until it is known what happened meanwhile. This gives a function that
 * says how many milliseconds of that wait are left.
 */
export function outageDelays(manager: Manager, nodes: Pick<Watched, "outageEndedAt">): (deadline: Deadline) => number {
  const { clock } = manager;
  let renewalSeenAt = -Infinity;
  manager.watch(NodeLease).onChange(({ type, isReplay }) => {
    if (type === "updated" && !isReplay) renewalSeenAt = clock.elapsed();
  });
  return ({ at, taint }) => {
    const since = Math.min(manager.ledFor, clock.elapsed() - nodes.outageEndedAt);
    const isFromBefore = Date.parse(taint.timeAdded ?? "") + (taint.correction ?? 0) + 1000 <= clock.now() - since;
    if (!isFailureTaint(taint) || at === 0 || !isFromBefore) return 0;
    const isAnyNodeAlive = renewalSeenAt >= clock.elapsed() - since;
    return Math.max(TO_REPORT - since, isAnyNodeAlive ? 0 : Math.min(1000, TO_SEE_TOTAL_LOSS - since));
  };
}
