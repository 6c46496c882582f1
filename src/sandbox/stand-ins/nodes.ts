import {
  changed,
  type Draft,
  formatMicroTime,
  formatTime,
  isConditionTrue,
  Lease,
  type Manager,
  NOT_READY_TAINT,
  Node,
  type ObjectOf,
  Pod,
  parseDuration,
} from "../../index.ts";

/** Only nodes with this label are run, so a test can still make a node that does nothing. */
export const SIMULATED = "trimtab.dev/simulated";
/** On a pod that may finish: how long it runs, and how it then exits. */
export const RUN_FOR = "trimtab.dev/run-for";
export const EXIT_CODE = "trimtab.dev/exit-code";

const HEARTBEAT = 10_000;

const RunNode = Node.select({ spec: { taints: true }, status: { conditions: { type: true, status: true } } }).where({
  labels: { [SIMULATED]: "true" },
});
const RunPod = Pod.select({
  metadata: { annotations: true, deletionGracePeriodSeconds: true },
  spec: { nodeName: true, restartPolicy: true, readinessGates: true, containers: { name: true, image: true } },
  status: {
    phase: true,
    startTime: true,
    conditions: { type: true, status: true },
    containerStatuses: { image: true },
  },
});
type RunPod = ObjectOf<typeof RunPod>;
const Heartbeat = Lease.select({});

export function simulatedNode(name: string, zone: string): Draft<Node> {
  const size = { cpu: "16", memory: "64Gi", pods: "110" };
  const labels = {
    [SIMULATED]: "true",
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "topology.kubernetes.io/zone": zone,
  };
  return { metadata: { name, labels }, status: { capacity: size, nodeInfo: { kubeletVersion: "v1.34.3" } as never } };
}

/** Plays the kubelet: nodes turn ready and renew their Leases, and their pods run, finish and stop. */
export function nodes(manager: Manager): void {
  const running = manager.watch(RunNode);
  const podsOn = manager.watch(RunPod).index((pod) => pod.spec?.nodeName);
  let addresses = 0;

  manager.controller(RunNode, { name: "node-heartbeat" }).reconcile(async (node, { client, clock }) => {
    const { name, uid } = node.metadata;
    const owner = { apiVersion: "v1", kind: "Node", name, uid };
    const spec = { holderIdentity: name, leaseDurationSeconds: 40, renewTime: formatMicroTime(clock.now()) };
    await client.apply(
      Heartbeat,
      { metadata: { name, namespace: "kube-node-lease", ownerReferences: [owner] }, spec },
      { force: true },
    );
    const taints = node.spec?.taints?.filter(({ key }) => key !== NOT_READY_TAINT) ?? [];
    // The node lifecycle controller's job, on a real cluster.
    if (taints.length < (node.spec?.taints?.length ?? 0)) {
      await client.patch(RunNode, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    }
    if (!isConditionTrue(node.status?.conditions, "Ready")) {
      const now = formatTime(clock.now());
      const conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map((type) => {
        const status = type === "Ready" ? "True" : "False";
        return {
          type,
          status,
          reason: "KubeletReady",
          message: "simulated",
          lastHeartbeatTime: now,
          lastTransitionTime: now,
        };
      });
      await client.patch(RunNode, node, { strategic: { status: { conditions } } }, { subresource: "status" });
      // They may have been marked not ready while it was away.
      for (const pod of podsOn.get(name).filter(({ status }) => status?.phase === "Running")) {
        await client.patch(
          RunPod,
          pod,
          { strategic: { status: statusOf(pod, now, undefined) as never } },
          { subresource: "status" },
        );
      }
    }
    return { requeueAfter: HEARTBEAT };
  });

  const hasWork = (pod: RunPod): boolean =>
    running.has(pod.spec?.nodeName ?? "") &&
    (!!pod.metadata.deletionTimestamp ||
      pod.status?.phase === "Pending" ||
      isBehind(pod) ||
      Number.isFinite(endOf(pod)));
  manager
    .controller(RunPod, { name: "node-pods", when: hasWork })
    .watches(RunNode, ({ metadata }) => podsOn.get(metadata.name), { when: changed(() => "only on arrival") })
    .reconcile(async (pod, { client, clock }) => {
      const now = clock.now();
      const report = (status: object): Promise<unknown> =>
        client.patch(RunPod, pod, { strategic: { status } }, { subresource: "status", ifUnchanged: true });
      if (!hasWork(pod)) return;
      if (pod.metadata.deletionTimestamp) {
        if (pod.metadata.deletionGracePeriodSeconds !== 0) await client.delete(RunPod, pod, { gracePeriodSeconds: 0 });
      } else if (pod.status?.phase === "Pending") {
        const address = ++addresses;
        const podIP = `10.${128 + (address >> 16)}.${(address >> 8) & 255}.${address & 255}`;
        await report({ ...statusOf(pod, formatTime(now), undefined), podIP, startTime: formatTime(now) });
      } else if (isBehind(pod)) {
        await report(statusOf(pod, formatTime(now), undefined));
      } else if (endOf(pod) <= now) {
        await report(
          statusOf(pod, formatTime(now), Number.parseInt(pod.metadata.annotations?.[EXIT_CODE] ?? "", 10) || 0),
        );
      } else {
        return { requeueAfter: endOf(pod) - now };
      }
    });
}

function passesGates({ spec, status }: RunPod): boolean {
  return spec?.readinessGates?.every(({ conditionType }) => isConditionTrue(status?.conditions, conditionType)) ?? true;
}

/** Its images or its gates have changed. Readiness is otherwise left alone, for tests to set. */
function isBehind(pod: RunPod): boolean {
  const { spec, status } = pod;
  if (status?.phase !== "Running") return false;
  const hasNewImage = status.containerStatuses?.some(({ image }) => !spec?.containers.some((it) => it.image === image));
  return hasNewImage || (!!spec?.readinessGates && passesGates(pod) !== isConditionTrue(status.conditions, "Ready"));
}

/** Epoch milliseconds, or Infinity for a pod that runs on. */
function endOf({ metadata, spec, status }: RunPod): number {
  if (status?.phase !== "Running" || spec?.restartPolicy === "Always") return Infinity;
  return Date.parse(status.startTime ?? "") + (parseDuration(metadata.annotations?.[RUN_FOR] ?? "") ?? Infinity);
}

function statusOf(pod: RunPod, now: string, exitCode: number | undefined): object {
  const { spec, status } = pod;
  const isSo = (type: string): boolean => exitCode === undefined && (type !== "Ready" || passesGates(pod));
  const isRunning = exitCode === undefined;
  const terminated = {
    exitCode,
    reason: exitCode ? "Error" : "Completed",
    startedAt: status?.startTime,
    finishedAt: now,
  };
  const types = isRunning ? ["Initialized", "ContainersReady", "Ready"] : ["ContainersReady", "Ready"];
  return {
    phase: isRunning ? "Running" : exitCode ? "Failed" : "Succeeded",
    conditions: types.map((type) => ({ type, status: isSo(type) ? "True" : "False", lastTransitionTime: now })),
    containerStatuses: spec?.containers.map(({ name, image }) => {
      return {
        name,
        image,
        ready: isRunning,
        started: isRunning,
        state: isRunning ? { running: { startedAt: now } } : { terminated },
      };
    }),
  };
}
