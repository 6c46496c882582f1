/** What the charts show, as counts that follow a cache or a manager. */
import {
  isConditionTrue,
  isFinished,
  type KubeObject,
  type Manager,
  Node,
  type ObjectOf,
  Pod,
  type Watched,
} from "../index.ts";
import type { SeriesName, Timeline } from "./timeline.ts";

export const ChartedPod = Pod.select({ status: { phase: true, conditions: { type: true, status: true } } });
export type ChartedPod = ObjectOf<typeof ChartedPod>;

const ChartedNode = Node.select({
  spec: { taints: true, unschedulable: true },
  status: { conditions: { type: true, status: true } },
});

/** Whether Services send traffic to the pod. */
export const isReady = ({ metadata, status }: ChartedPod): boolean =>
  !metadata.deletionTimestamp && isConditionTrue(status?.conditions, "Ready");

export const isEvicted = ({ metadata, status }: ChartedPod): boolean =>
  !!metadata.deletionTimestamp && isConditionTrue(status?.conditions, "DisruptionTarget");

function trackCounts<T extends KubeObject>(
  timeline: Timeline,
  watched: Watched<T>,
  tests: Partial<Record<SeriesName, (object: T) => boolean>>,
): void {
  for (const [name, test] of Object.entries(tests)) {
    const members = new Set<string>();
    watched.onChange(({ type, object }) => {
      if (type !== "deleted" && test(object)) members.add(object.metadata.uid);
      else members.delete(object.metadata.uid);
    });
    timeline.track(name as SeriesName, () => members.size);
  }
}

export function trackPods(timeline: Timeline, manager: Manager): void {
  const pods = manager.watch(ChartedPod);
  trackCounts(timeline, pods, {
    readyPods: isReady,
    pendingPods: ({ metadata, status }) => !metadata.deletionTimestamp && status?.phase === "Pending",
    terminatingPods: (pod) => !!pod.metadata.deletionTimestamp && !isFinished(pod.status),
    finishedPods: (pod) => isFinished(pod.status),
  });
  let evictions = 0;
  onEviction(pods, () => evictions++);
  timeline.track("evictions", () => evictions);
}

/** A pod that was already gone with its node was not evicted. */
export function onEviction(pods: Watched<ChartedPod>, listener: () => void): void {
  pods.onChange(({ object, previous }) => {
    if (previous && isEvicted(object) && !isEvicted(previous) && !isFinished(previous.status)) listener();
  });
}

export function trackNodes(timeline: Timeline, manager: Manager): void {
  trackCounts(timeline, manager.watch(ChartedNode), {
    readyNodes: ({ status }) => isConditionTrue(status?.conditions, "Ready"),
    notReadyNodes: ({ status }) => !isConditionTrue(status?.conditions, "Ready"),
    taintedNodes: ({ spec }) => !!spec?.taints?.some(({ effect }) => effect === "NoExecute"),
    cordonedNodes: ({ spec }) => !!spec?.unschedulable,
  });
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
