/** What the charts show, as counts that follow a cache or a manager. */
import {
  type CacheChange,
  isConditionTrue,
  isFinished,
  type KubeObject,
  type Manager,
  Node,
  type ObjectOf,
  Pod,
} from "../index.ts";
import type { SeriesName, Timeline } from "./timeline.ts";

const ChartedPod = Pod.select({ status: { phase: true, conditions: { type: true, status: true } } });
type ChartedPod = ObjectOf<typeof ChartedPod>;

const ChartedNode = Node.select({
  spec: { taints: true, unschedulable: true },
  status: { conditions: { type: true, status: true } },
});

/** Whether Services send traffic to the pod. */
export const isReady = ({ metadata, status }: ChartedPod): boolean =>
  !metadata.deletionTimestamp && isConditionTrue(status?.conditions, "Ready");

export const isEvicted = ({ metadata, status }: ChartedPod): boolean =>
  !!metadata.deletionTimestamp && isConditionTrue(status?.conditions, "DisruptionTarget");

/** A pod that was already gone with its node was not evicted. */
export const isEviction = ({ object, previous }: CacheChange<ChartedPod>): boolean =>
  !!previous && isEvicted(object) && !isEvicted(previous) && !isFinished(previous.status);

/**
 * Charts how many objects pass each test, and gives the handler that keeps those counts. One handler serves them all,
 * since the cache selects an object's fields anew for each handler.
 */
function trackCounts<T extends KubeObject>(
  timeline: Timeline,
  tests: Partial<Record<SeriesName, (object: T) => boolean>>,
): (change: CacheChange<T>) => void {
  const series = Object.entries(tests).map(([name, test]) => ({ name, test, members: new Set<string>() }));
  for (const { name, members } of series) timeline.track(name as SeriesName, () => members.size);
  return ({ type, object }) => {
    for (const { test, members } of series) {
      if (type !== "deleted" && test(object)) members.add(object.metadata.uid);
      else members.delete(object.metadata.uid);
    }
  };
}

export function trackPods(timeline: Timeline, manager: Manager): void {
  const count = trackCounts<ChartedPod>(timeline, {
    readyPods: isReady,
    pendingPods: ({ metadata, status }) => !metadata.deletionTimestamp && status?.phase === "Pending",
    terminatingPods: (pod) => !!pod.metadata.deletionTimestamp && !isFinished(pod.status),
    finishedPods: (pod) => isFinished(pod.status),
  });
  let evictions = 0;
  timeline.track("evictions", () => evictions);
  manager.watch(ChartedPod).onChange((change) => {
    count(change);
    if (isEviction(change)) evictions++;
  });
}

export function trackNodes(timeline: Timeline, manager: Manager): void {
  const count = trackCounts<ObjectOf<typeof ChartedNode>>(timeline, {
    readyNodes: ({ status }) => isConditionTrue(status?.conditions, "Ready"),
    notReadyNodes: ({ status }) => !isConditionTrue(status?.conditions, "Ready"),
    taintedNodes: ({ spec }) => !!spec?.taints?.some(({ effect }) => effect === "NoExecute"),
    cordonedNodes: ({ spec }) => !!spec?.unschedulable,
  });
  manager.watch(ChartedNode).onChange(count);
}

export function trackWork(timeline: Timeline, managers: () => Manager[]): void {
  const counted = new WeakMap<Manager, number>();
  const sum = (read: (manager: Manager) => number) => (): number =>
    managers().reduce((total, it) => total + read(it), 0);
  const newRequests = (manager: Manager): number => {
    const before = counted.get(manager) ?? 0;
    const sent = manager.diagnostics.requestsSent;
    counted.set(manager, sent);
    return sent - before;
  };
  timeline.track(
    "queueDepth",
    sum((manager) => manager.diagnostics.takePeakBacklog()),
    "peak",
  );
  timeline.track("requestRate", sum(newRequests), "mean");
}
