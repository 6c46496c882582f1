import { type ObjectOf, Pod } from "../../index.ts";

const container = { name: true, image: true, restartPolicy: true } as const;
const containerStatus = {
  name: true,
  image: true,
  ready: true,
  started: true,
  restartCount: true,
  state: true,
  lastState: true,
} as const;

/** The fields of a pod that the controller itself reads. The fields that the provider asks for are added to them. */
export const NodePod = Pod.select({
  metadata: { deletionGracePeriodSeconds: true },
  spec: {
    nodeName: true,
    restartPolicy: true,
    terminationGracePeriodSeconds: true,
    activeDeadlineSeconds: true,
    readinessGates: true,
    containers: { name: true, image: true },
    initContainers: container,
  },
  status: {
    observedGeneration: true,
    phase: true,
    reason: true,
    message: true,
    podIP: true,
    hostIP: true,
    startTime: true,
    conditions: { type: true, status: true, observedGeneration: true },
    containerStatuses: containerStatus,
    initContainerStatuses: containerStatus,
  },
});
export type NodePod = ObjectOf<typeof NodePod>;
