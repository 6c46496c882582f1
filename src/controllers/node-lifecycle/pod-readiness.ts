import {
  type Client,
  type Controller,
  changed,
  type ExclusiveJob,
  findCondition,
  formatTime,
  type Manager,
  NotFoundError,
  type ObjectOf,
  Pod,
  tuningOf,
} from "../../index.ts";
import { failureKey, MonitoredNode, readyCondition } from "./nodes.ts";
import type { NodeLifecycleSettings } from "./settings.ts";
import { NAME } from "./settings.ts";

const ReadyPod = Pod.select({ spec: { nodeName: true }, status: { conditions: { type: true, status: true } } });
type ReadyPod = ObjectOf<typeof ReadyPod>;

/**
 * Takes the pods of a failed node out of their Services. It acts on changes and not on state: a kubelet that comes back
 * may report its pods before its node, and those pods must stay ready.
 */
export function markPodsNotReady(manager: Manager, { podQueue }: NodeLifecycleSettings, job: ExclusiveJob): Controller {
  const nodes = manager.watch(MonitoredNode);
  const podsOn = manager.watch(ReadyPod).index(({ spec }) => spec?.nodeName);
  const needsMarking = ({ spec, status }: ReadyPod): boolean =>
    !!failureKey(nodes.get(spec?.nodeName ?? "")) &&
    (findCondition(status?.conditions, "Ready")?.status ?? "False") !== "False";
  const isUnknown = (node: MonitoredNode | undefined): boolean => !!node && readyCondition(node)?.status === "Unknown";
  /**
   * The live reads under way, by node. The cache may not show a recovery yet. A node's pods are queued together, and
   * share one read.
   */
  const reads = new Map<string, Promise<MonitoredNode | undefined>>();
  const readLive = (name: string, client: Client): Promise<MonitoredNode | undefined> => {
    if (!reads.has(name)) {
      reads.set(
        name,
        client.find(MonitoredNode, { name }).finally(() => reads.delete(name)),
      );
    }
    return reads.get(name) as Promise<MonitoredNode | undefined>;
  };
  const hasArrived = changed(({ spec }: ReadyPod) => spec?.nodeName);

  return manager
    .controller(ReadyPod, {
      name: `${NAME}/pods`,
      job,
      ...tuningOf(podQueue),
      resync: 0,
      when: (pod, previous) => hasArrived(pod, previous) && needsMarking(pod),
    })
    .watches(MonitoredNode, ({ metadata }) => podsOn.get(metadata.name), {
      when: (node, previous) => isUnknown(node) && !isUnknown(previous),
    })
    .needs(ReadyPod, ["patch"], "status")
    .reconcile(async (pod, { client, clock, event, explain }) => {
      if (!needsMarking(pod) || !failureKey(await readLive(pod.spec?.nodeName ?? "", client))) return;
      const conditions = [
        {
          type: "Ready",
          status: "False",
          lastTransitionTime: formatTime(clock.now()),
        },
      ];
      try {
        // The write is not resent, since a retry needs a new live read.
        await client
          .onlyIf(() => nodes.isLive && needsMarking(pod))
          .patch(ReadyPod, pod, { strategic: { status: { conditions } } }, { subresource: "status" });
      } catch (error) {
        if (error instanceof NotFoundError) return;
        throw error;
      }
      event("Warning", "NodeNotReady", "Node is not ready");
      explain({
        action: "mark",
        reason: "NotReady",
        message: `its node, ${pod.spec?.nodeName}, is not ready, so the pod turns not ready too`,
        setting: "nodeLifecycle.nodeMonitorGracePeriod",
      });
    });
}
