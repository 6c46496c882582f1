/**
 * Field numbers for the parts of Pods, Nodes and Leases that controllers select.
 * A selection that reaches outside this table is read as JSON instead.
 * The sandbox also reads `kubectl create`'s requests with it. For those, it lists every field that is always sent.
 */

export type Scalar = "string" | "bytes" | "int" | "bool" | "time" | "microTime" | "quantity" | "json";

export interface Field {
  readonly number: number;
  readonly type: Scalar | Message;
  readonly shape?: "list" | "map";
  /** Protobuf always carries "", 0 and false. JSON does only for required and nullable fields, which have this set. */
  readonly keepsZero?: true;
}

export interface Message {
  readonly fields: Readonly<Record<string, Field>>;
  /** Every field of the type is listed, so it can be selected whole. */
  readonly isComplete: boolean;
}

const complete = (fields: Message["fields"]): Message => ({ fields, isComplete: true });
const partOf = (fields: Message["fields"]): Message => ({ fields, isComplete: false });
const one = (number: number, type: Field["type"] = "string"): Field => ({ number, type });
const kept = (number: number, type: Scalar = "string"): Field => ({ number, type, keepsZero: true });
const list = (number: number, type: Field["type"] = "string"): Field => ({ number, type, shape: "list" });
const map = (number: number, type: Scalar = "string"): Field => ({ number, type, shape: "map" });

const ObjectMeta = partOf({
  name: one(1),
  generateName: one(2),
  namespace: one(3),
  selfLink: one(4),
  uid: one(5),
  resourceVersion: one(6),
  generation: one(7, "int"),
  creationTimestamp: one(8, "time"),
  deletionTimestamp: one(9, "time"),
  deletionGracePeriodSeconds: kept(10, "int"),
  labels: map(11),
  annotations: map(12),
  ownerReferences: list(
    13,
    complete({
      kind: kept(1),
      name: kept(3),
      uid: kept(4),
      apiVersion: kept(5),
      controller: kept(6, "bool"),
      blockOwnerDeletion: kept(7, "bool"),
    }),
  ),
  finalizers: list(14),
  managedFields: list(
    17,
    partOf({
      manager: one(1),
      operation: one(2),
      apiVersion: one(3),
      time: one(4, "time"),
      fieldsV1: one(7, "json"),
      subresource: one(8),
    }),
  ),
});

const Resources = partOf({ limits: map(1, "quantity"), requests: map(2, "quantity") });

const Container = partOf({
  name: kept(1),
  image: one(2),
  command: list(3),
  args: list(4),
  workingDir: one(5),
  ports: list(
    6,
    complete({
      name: one(1),
      hostPort: one(2, "int"),
      containerPort: kept(3, "int"),
      protocol: one(4),
      hostIP: one(5),
    }),
  ),
  resources: one(8, Resources),
  terminationMessagePath: one(13),
  imagePullPolicy: one(14),
  stdin: one(16, "bool"),
  stdinOnce: one(17, "bool"),
  tty: one(18, "bool"),
  terminationMessagePolicy: one(20),
  restartPolicy: kept(24),
});

const ContainerState = complete({
  waiting: one(1, complete({ reason: one(1), message: one(2) })),
  running: one(2, complete({ startedAt: one(1, "time") })),
  terminated: one(
    3,
    complete({
      exitCode: kept(1, "int"),
      signal: one(2, "int"),
      reason: one(3),
      message: one(4),
      startedAt: one(5, "time"),
      finishedAt: one(6, "time"),
      containerID: one(7),
    }),
  ),
});

const ContainerStatus = partOf({
  name: kept(1),
  state: one(2, ContainerState),
  lastState: one(3, ContainerState),
  ready: kept(4, "bool"),
  restartCount: kept(5, "int"),
  image: kept(6),
  started: kept(9, "bool"),
});

const condition = {
  type: kept(1),
  status: kept(2),
  lastTransitionTime: one(4, "time"),
  reason: one(5),
  message: one(6),
};

const PodSpec = partOf({
  containers: list(2, Container),
  restartPolicy: one(3),
  terminationGracePeriodSeconds: kept(4, "int"),
  activeDeadlineSeconds: kept(5, "int"),
  dnsPolicy: one(6),
  nodeSelector: map(7),
  serviceAccountName: one(8),
  serviceAccount: one(9),
  nodeName: one(10),
  hostNetwork: one(11, "bool"),
  hostPID: one(12, "bool"),
  hostIPC: one(13, "bool"),
  hostname: one(16),
  subdomain: one(17),
  schedulerName: one(19),
  initContainers: list(20, Container),
  tolerations: list(
    22,
    complete({ key: one(1), operator: one(2), value: one(3), effect: one(4), tolerationSeconds: kept(5, "int") }),
  ),
  priorityClassName: one(24),
  priority: kept(25, "int"),
  readinessGates: list(28, complete({ conditionType: kept(1) })),
  overhead: map(32, "quantity"),
  resources: one(40, Resources),
});

const Pod = partOf({
  metadata: one(1, ObjectMeta),
  spec: one(2, PodSpec),
  status: one(
    3,
    partOf({
      phase: one(1),
      conditions: list(2, complete({ ...condition, lastProbeTime: one(3, "time"), observedGeneration: one(7, "int") })),
      message: one(3),
      reason: one(4),
      hostIP: one(5),
      podIP: one(6),
      startTime: one(7, "time"),
      containerStatuses: list(8, ContainerStatus),
      qosClass: one(9),
      initContainerStatuses: list(10, ContainerStatus),
      nominatedNodeName: one(11),
      podIPs: list(12, complete({ ip: kept(1) })),
      ephemeralContainerStatuses: list(13, ContainerStatus),
      observedGeneration: one(17, "int"),
    }),
  ),
});

const Node = partOf({
  metadata: one(1, ObjectMeta),
  spec: one(
    2,
    partOf({
      podCIDR: one(1),
      providerID: one(3),
      unschedulable: one(4, "bool"),
      taints: list(5, complete({ key: kept(1), value: one(2), effect: kept(3), timeAdded: one(4, "time") })),
      podCIDRs: list(7),
    }),
  ),
  status: one(
    3,
    partOf({
      capacity: map(1, "quantity"),
      allocatable: map(2, "quantity"),
      conditions: list(4, complete({ ...condition, lastHeartbeatTime: one(3, "time") })),
      addresses: list(5, complete({ type: kept(1), address: kept(2) })),
      nodeInfo: one(7, partOf({ kubeletVersion: kept(7), operatingSystem: kept(9), architecture: kept(10) })),
    }),
  ),
});

const Lease = partOf({
  metadata: one(1, ObjectMeta),
  spec: one(
    2,
    complete({
      holderIdentity: kept(1),
      leaseDurationSeconds: kept(2, "int"),
      acquireTime: one(3, "microTime"),
      renewTime: one(4, "microTime"),
      leaseTransitions: kept(5, "int"),
      strategy: kept(6),
      preferredHolder: kept(7),
    }),
  ),
});

/** By `apiVersion/kind`. */
export const KINDS: Readonly<Record<string, Message>> = {
  "v1/Pod": Pod,
  "v1/Node": Node,
  "coordination.k8s.io/v1/Lease": Lease,
};

const metadata = one(1, ObjectMeta);
const PodTemplate = complete({ metadata, spec: one(2, PodSpec) });
const counters = (...numbers: number[]): Message =>
  partOf(Object.fromEntries(numbers.map((it) => [`counter${it}`, one(it, "int")])));

const DeleteOptions = partOf({
  gracePeriodSeconds: kept(1, "int"),
  preconditions: one(2, complete({ uid: kept(1), resourceVersion: kept(2) })),
  orphanDependents: kept(3, "bool"),
  propagationPolicy: kept(4),
  dryRun: list(5),
});

/** What the sandbox takes as protobuf, by kind. A create ignores the status, so its counters need no names. */
export const REQUESTS: Readonly<Record<string, Message>> = {
  Namespace: partOf({
    metadata,
    spec: one(2, complete({ finalizers: list(1) })),
    status: one(3, partOf({ phase: one(1) })),
  }),
  ConfigMap: complete({ metadata, data: map(2), binaryData: map(3, "bytes"), immutable: kept(4, "bool") }),
  Secret: complete({ metadata, data: map(2, "bytes"), type: one(3), stringData: map(4), immutable: kept(5, "bool") }),
  Deployment: partOf({
    metadata,
    spec: one(
      2,
      partOf({
        replicas: kept(1, "int"),
        selector: one(2, partOf({ matchLabels: map(1) })),
        template: one(3, PodTemplate),
        strategy: one(4, partOf({ type: one(1) })),
        minReadySeconds: one(5, "int"),
        paused: one(7, "bool"),
      }),
    ),
    status: one(3, counters(1, 2, 3, 4, 5, 7)),
  }),
  Job: partOf({
    metadata,
    spec: one(2, partOf({ template: one(6, PodTemplate) })),
    status: one(3, counters(4, 5, 6, 7)),
  }),
  DeleteOptions,
  Eviction: complete({ metadata, deleteOptions: one(2, DeleteOptions) }),
  Scale: complete({
    metadata,
    spec: one(2, complete({ replicas: one(1, "int") })),
    status: one(3, complete({ replicas: kept(1, "int"), selector: one(2) })),
  }),
};

export const ListMeta = partOf({ resourceVersion: one(2), continue: one(3) });

export const Bookmark = partOf({ metadata: one(1, partOf({ resourceVersion: one(6), annotations: map(12) })) });

export const Status = partOf({
  message: one(3),
  reason: one(4),
  details: one(
    5,
    partOf({
      name: one(1),
      kind: one(3),
      causes: list(4, complete({ reason: one(1), message: one(2), field: one(3) })),
      retryAfterSeconds: one(5, "int"),
      uid: one(6),
    }),
  ),
  code: one(6, "int"),
});
