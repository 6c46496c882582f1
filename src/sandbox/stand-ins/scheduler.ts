import { ConflictError, formatTime, isFinished, keyOf, type Manager, NotFoundError } from "../../index.ts";
import { type Amounts, addTo, Host, misfit, needsOf, PlacedPod, unknownRule } from "./fit.ts";

function isWaiting({ metadata, spec }: PlacedPod): boolean {
  return (
    !spec?.nodeName &&
    !spec?.schedulingGates &&
    !metadata.deletionTimestamp &&
    spec?.schedulerName === "default-scheduler"
  );
}

/** What is taken on each node. A pod is counted from the moment it is bound, before the cache shows it. */
class Usage {
  readonly byNode = new Map<string, Amounts>();
  readonly #placed = new Map<string, { node: string; needs: Amounts }>();

  place(pod: PlacedPod, node: string, needs?: Amounts): void {
    if (this.#placed.get(pod.metadata.uid)?.node === node) return;
    this.release(pod);
    const placement = { node, needs: needs ?? needsOf(pod) };
    this.#placed.set(pod.metadata.uid, placement);
    this.byNode.set(node, addTo(this.byNode.get(node) ?? new Map(), placement.needs));
  }

  release({ metadata: { uid } }: PlacedPod): boolean {
    const placement = this.#placed.get(uid);
    if (placement) addTo(this.byNode.get(placement.node) as Amounts, placement.needs, -1n);
    return this.#placed.delete(uid);
  }
}

/** Takes nodes in turn, and gives each pod the next one that it fits. That spreads pods, at a constant cost for each. */
export function scheduler(manager: Manager): void {
  const nodes = manager.watch(Host);
  const usage = new Usage();
  const refused = new Set<string>();
  let ring: Host[] | undefined;
  let turn = 0;

  const controller = manager
    .controller(PlacedPod, { name: "scheduler", workers: 16, when: isWaiting })
    .reads(Host)
    .reconcile(async (pod, { client, clock, event }) => {
      if (!isWaiting(pod)) return;
      ring ??= nodes.list();
      usage.release(pod);
      const needs = needsOf(pod);
      const rule = unknownRule(pod);
      const reasons = new Map<string, number>();
      for (let tried = 0; !rule && tried < ring.length; tried++) {
        const node = ring[turn++ % ring.length] as Host;
        const { name } = node.metadata;
        const reason = misfit(pod, needs, node, usage.byNode.get(name));
        if (reason) {
          reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
          continue;
        }
        usage.place(pod, name, needs);
        const body = {
          apiVersion: "v1",
          kind: "Binding",
          metadata: { name: pod.metadata.name, uid: pod.metadata.uid },
          target: { name },
        };
        await client.subresource(PlacedPod, pod, "binding", { method: "POST", body }).catch((error) => {
          usage.release(pod);
          if (!(error instanceof ConflictError || error instanceof NotFoundError)) throw error;
        });
        return;
      }

      refused.add(keyOf(pod));
      const counted = Array.from(reasons, ([reason, count]) => `${count} ${reason}`).sort();
      const message = rule
        ? `The sandbox's scheduler does not support ${rule}.`
        : `0/${ring.length} nodes are available: ${counted.join(", ")}.`;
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
    for (const key of refused) controller.enqueue(key);
    refused.clear();
  };
  nodes.onChange(() => {
    ring = undefined;
    tryAgain();
  });
  manager.watch(PlacedPod).onChange(({ type, object: pod }) => {
    const hasLeft = type === "deleted" || isFinished(pod.status);
    if (hasLeft && usage.release(pod)) tryAgain();
    if (!hasLeft && pod.spec?.nodeName) usage.place(pod, pod.spec.nodeName);
  });
}
