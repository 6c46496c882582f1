import { type KubeObject, keyOf, type ObjectOf, Pod, TrimtabError } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import type { Exit, PodReport } from "../reports.ts";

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

/** What the controller itself reads. The provider's fields are added to these. */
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

export interface Why {
  reason: string;
  message: string;
}

/** A failure that the pod's status and Events give this reason for. */
export class PodError extends TrimtabError {
  readonly reason: string;
  /** For the Event, if it has a more exact one. */
  readonly eventReason: string;

  constructor(message: string, reason: string, eventReason = reason) {
    super(message);
    this.reason = reason;
    this.eventReason = eventReason;
  }
}

/** Times are on the clock's `elapsed`. */
export interface Stopping {
  since: number;
  deadline: number;
  /** The deadline that the provider last accepted. */
  told: number | undefined;
}

/** One pod on one of our nodes, from its arrival until both the API and the provider are rid of it. */
export class Workload {
  /** As last seen. It has only its identity if the API forgot it before we saw it. */
  pod: NodePod;
  isInApi: boolean;
  /** Whether the provider has it, as far as we know. */
  stage: "unknown" | "held" | "gone" = "unknown";
  heldSince = 0;
  /** The generation of its spec that the last sync began with. Pods have one from Kubernetes 1.33. */
  generation: number | undefined;
  /** The provider has said that it is gone, or has yet to find it. */
  isInDoubt = false;
  report: PodReport | undefined;
  /** Counts pushed reports, so that a slow poll does not overwrite a newer one. */
  pushes = 0;
  /** Why the last attempt to act on it failed. */
  trouble: Why | undefined;
  /** Why the last report was not used. */
  nonsense: Why | undefined;
  /** Why the provider will not take its latest change. */
  refusedUpdate: Why | undefined;
  /** We have ended it ourselves, for this reason. */
  failure: Why | undefined;
  /** The restarts that the provider has forgotten, by container. */
  forgotten: Map<string, { restarts: number; last: Exit | undefined }> | undefined;
  /** How often in a row the provider has lost it, and when it may start again. */
  losses: { count: number; retryAt: number } | undefined;
  isOutdated = false;
  stopping: Stopping | undefined;
  /** The API object may be deleted. */
  mayLeave = false;

  constructor(pod: HeldPod, isInApi: boolean) {
    this.pod = pod as NodePod & KubeObject;
    this.isInApi = isInApi;
  }

  /** In each queue. The name is there for the log. */
  get key(): string {
    return `${keyOf(this.pod)}/${this.pod.metadata.uid}`;
  }

  get nodeName(): string {
    return this.pod.spec?.nodeName ?? "";
  }
}

export function uidIn(key: string): string {
  return key.slice(key.lastIndexOf("/") + 1);
}
