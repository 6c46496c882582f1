import { Node, type ObjectOf, Pod, StatefulSet } from "../../index.ts";

/** On a pod: it is being drained, or someone has asked for that. */
export const DRAINING = "trimtab.dev/draining";

/** A label on a drained pod, which takes it out of our budget. */
export const EVICTABLE = "trimtab.dev/evictable";

export const RolledSet = StatefulSet.select({
  spec: {
    replicas: true,
    ordinals: true,
    selector: true,
    serviceName: true,
    minReadySeconds: true,
    podManagementPolicy: true,
    updateStrategy: { type: true },
    template: { metadata: { labels: true } },
  },
  status: { observedGeneration: true, updateRevision: true },
});
export type RolledSet = ObjectOf<typeof RolledSet>;

const containerStatus = {
  name: true,
  restartCount: true,
  state: { waiting: { reason: true }, running: { startedAt: true } },
} as const;

export const RolledPod = Pod.select({
  metadata: { labels: true, annotations: true, ownerReferences: true },
  spec: { nodeName: true, containers: { name: true, ports: true } },
  status: {
    phase: true,
    podIP: true,
    podIPs: true,
    conditions: { type: true, status: true, message: true, lastTransitionTime: true },
    containerStatuses: containerStatus,
    initContainerStatuses: containerStatus,
  },
}).where({ labels: "statefulset.kubernetes.io/pod-name" });
export type RolledPod = ObjectOf<typeof RolledPod>;

export const HostNode = Node.select({ metadata: { labels: true }, spec: { unschedulable: true, taints: true } });
export type HostNode = ObjectOf<typeof HostNode>;
