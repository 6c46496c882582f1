import {
  findCondition,
  formatTime,
  NOT_READY_TAINT,
  Node,
  type ObjectOf,
  type Taint,
  UNREACHABLE_TAINT,
} from "../../index.ts";

export const MonitoredNode = Node.select({
  metadata: { labels: true, creationTimestamp: true },
  spec: { taints: true, unschedulable: true },
  status: { conditions: { type: true, status: true, lastHeartbeatTime: true } },
});
export type MonitoredNode = ObjectOf<typeof MonitoredNode>;

/** The NoSchedule taint that each condition causes while it is True. */
const CONDITION_TAINTS = new Map([
  ["MemoryPressure", "node.kubernetes.io/memory-pressure"],
  ["DiskPressure", "node.kubernetes.io/disk-pressure"],
  ["PIDPressure", "node.kubernetes.io/pid-pressure"],
  ["NetworkUnavailable", "node.kubernetes.io/network-unavailable"],
]);
const CORDON_TAINT = "node.kubernetes.io/unschedulable";
const OUR_NO_SCHEDULE = [NOT_READY_TAINT, UNREACHABLE_TAINT, CORDON_TAINT, ...CONDITION_TAINTS.values()];

export function readyCondition({ status }: MonitoredNode): { status: string; lastHeartbeatTime?: string } | undefined {
  return findCondition(status?.conditions, "Ready");
}

/** The key of the taints that the node's Ready condition calls for, if it calls for any. */
export function failureKey(node: MonitoredNode | undefined): string | undefined {
  const ready = node && readyCondition(node)?.status;
  return ready === "False" ? NOT_READY_TAINT : ready === "Unknown" ? UNREACHABLE_TAINT : undefined;
}

export function isEvictionTaint({ key, effect }: Taint): boolean {
  return effect === "NoExecute" && (key === NOT_READY_TAINT || key === UNREACHABLE_TAINT);
}

/** The conditions to merge into a silent node's status. */
export function unknownConditions({ metadata, status }: MonitoredNode, now: number): object[] {
  return ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"].flatMap((type) => {
    const old = findCondition(status?.conditions, type);
    const why = old
      ? { reason: "NodeStatusUnknown", message: "Kubelet stopped posting node status." }
      : {
          reason: "NodeStatusNeverUpdated",
          message: "Kubelet never posted node status.",
          lastHeartbeatTime: metadata.creationTimestamp,
        };
    return old?.status === "Unknown" ? [] : [{ type, status: "Unknown", lastTransitionTime: formatTime(now), ...why }];
  });
}

/**
 * The taints that the node should have, or undefined if it has them. A first NoExecute taint is never added here, since
 * that is the zone's decision. A NoExecute taint that replaces the other keeps its time, so that countdowns run on.
 */
export function correctedTaints(node: MonitoredNode, isEvictionOff: boolean, now: number): Taint[] | undefined {
  const taints = node.spec?.taints ?? [];
  const failure = failureKey(node);
  const causes = (node.status?.conditions ?? []).map(
    ({ type, status }) => status === "True" && CONDITION_TAINTS.get(type),
  );
  const wanted = [failure, ...causes, node.spec?.unschedulable && CORDON_TAINT].filter(
    (key) => typeof key === "string",
  );
  const evictions = taints.filter(isEvictionTaint);
  const isWaived = isEvictionOff || readyCondition(node)?.status === "True";
  const kept = taints.filter((taint) => {
    if (isEvictionTaint(taint)) return !isWaived && taint.key === (failure ?? taint.key);
    return taint.effect !== "NoSchedule" || !OUR_NO_SCHEDULE.includes(taint.key) || wanted.includes(taint.key);
  });
  const timeAdded = formatTime(now);
  const added: Taint[] = wanted
    .filter((key) => !kept.some((taint) => taint.key === key && taint.effect === "NoSchedule"))
    .map((key) => ({ key, effect: "NoSchedule", timeAdded }));
  if (failure && !isWaived && evictions[0] && !kept.some(isEvictionTaint)) {
    added.push({ key: failure, effect: "NoExecute", timeAdded: evictions[0].timeAdded ?? timeAdded });
  }
  return kept.length < taints.length || added.length > 0 ? [...kept, ...added] : undefined;
}

/** The old `beta.` labels that are missing, or differ from the stable labels of the same name. */
export function correctedLabels({ metadata: { labels = {} } }: MonitoredNode): Record<string, string> | undefined {
  const stale = ["kubernetes.io/os", "kubernetes.io/arch"].filter(
    (key) => key in labels && labels[key] !== labels[`beta.${key}`],
  );
  return stale.length > 0 ? Object.fromEntries(stale.map((key) => [`beta.${key}`, labels[key] as string])) : undefined;
}
