import { ConflictError, formatTime, isFinished, keyOf, type Manager, NotFoundError } from "../../index.ts";
import { Host, needsOf, PlacedPod } from "./fit.ts";
import { Placement } from "./placement.ts";

function isWaiting({ metadata, spec }: PlacedPod): boolean {
  return (
    !spec?.nodeName &&
    !spec?.schedulingGates &&
    !metadata.deletionTimestamp &&
    spec?.schedulerName === "default-scheduler"
  );
}

/** Binds each waiting pod to the node that `Placement` chooses, or marks the pod Unschedulable. */
export function scheduler(manager: Manager): void {
  const nodes = manager.watch(Host);
  const placement = new Placement();
  const unschedulable = new Set<string>();
  let nodeList: Host[] | undefined;

  const controller = manager
    .controller(PlacedPod, { name: "scheduler", workers: 16, when: isWaiting })
    .reads(Host)
    .reconcile(async (pod, { client, clock, event }) => {
      if (!isWaiting(pod)) return;
      nodeList ??= nodes.list();
      placement.release(pod);
      const needs = needsOf(pod);
      const { nodeName, message } = placement.findNode(pod, needs, nodeList);
      if (nodeName !== undefined) {
        placement.reserve(pod, nodeName, needs);
        const body = {
          apiVersion: "v1",
          kind: "Binding",
          metadata: { name: pod.metadata.name, uid: pod.metadata.uid },
          target: { name: nodeName },
        };
        await client.subresource(PlacedPod, pod, "binding", { method: "POST", body }).catch((error) => {
          placement.release(pod);
          if (!(error instanceof ConflictError || error instanceof NotFoundError)) throw error;
        });
        return;
      }

      unschedulable.add(keyOf(pod));
      if (pod.status?.conditions?.some((it) => it.type === "PodScheduled" && it.message === message)) return;
      const condition = {
        type: "PodScheduled",
        status: "False",
        reason: "Unschedulable",
        message,
        lastTransitionTime: formatTime(clock.now()),
      };
      event("Warning", "FailedScheduling", message);
      await client.patch(
        PlacedPod,
        pod,
        { strategic: { status: { conditions: [condition] } } },
        { subresource: "status", ifUnchanged: true },
      );
    });

  const tryAgain = (): void => {
    for (const key of unschedulable) controller.enqueue(key);
    unschedulable.clear();
  };
  nodes.onChange(() => {
    nodeList = undefined;
    tryAgain();
  });
  manager.watch(PlacedPod).onChange(({ type, object: pod }) => {
    const hasLeft = type === "deleted" || isFinished(pod.status);
    if (hasLeft && placement.release(pod)) tryAgain();
    if (!hasLeft && pod.spec?.nodeName) placement.reserve(pod, pod.spec.nodeName);
  });
}
