import type { Duplex, Readable, Writable } from "node:stream";
import {
  type Client,
  type Clock,
  type ConfigMap,
  type Duration,
  type KubeObject,
  type Logger,
  type Pod,
  type Secret,
  TrimtabError,
  type View,
} from "../index.ts";
import type { NodeReport, PodReport } from "./reports.ts";

/** A provider's method may give its result at once, or as a promise. */
export type Answer<T> = T | Promise<T>;

/** All that a provider must remember of a pod. Key it by the UID: a name can be used again. */
export interface HeldPod {
  metadata: { uid: string; name: string; namespace?: string | undefined };
}

/** Comes with each call of the provider. */
export interface Call {
  /** Aborts when the call has taken too long, or the manager stops. */
  readonly signal: AbortSignal;
  /** Waits on the manager's clock. */
  sleep(duration: Duration): Promise<void>;
}

/** What a provider is given when it starts. */
export interface Host {
  client: Client;
  clock: Clock;
  log: Logger;
  /** The name of the node, or the start of the names of several. */
  nodeName: string;
  /** The nodes' InternalIP. They have none without the kubelet API. */
  address: string | undefined;
}

/**
 * Runs the pods of a virtual node somewhere. Give it to `addVirtualNodes`, and test it with `providerConformance`.
 *
 * Calls that create, update, delete or ask after one pod never overlap, unless one has timed out. The pods that it is
 * given are frozen. A method that throws is retried, unless the error is an `InvalidInputError`.
 *
 * Key pods by UID, since a name can be used again. `podStatus` must give undefined only if the pod is certainly not
 * there, because a pod that is not found is started again. Any pod that `listPods` gives and the API lacks is deleted.
 * The controller runs no probes, mounts no volumes and restarts no containers: those are the provider's work.
 *
 * @example
 * const running = new Map<string, HeldPod>();
 * const provider: Provider = {
 *   name: "in-memory",
 *   createPod: ({ metadata }) => void running.set(metadata.uid, { metadata }),
 *   deletePod: ({ metadata }) => void running.delete(metadata.uid),
 *   podStatus: ({ metadata }) => (running.has(metadata.uid) ? { phase: "Running" } : undefined),
 *   listPods: () => running.values(),
 * };
 * addVirtualNodes(manager, provider);
 */
export interface Provider<Seen extends KubeObject = Pod> {
  /** The provider's name, which is the value of the nodes' label and taint. */
  readonly name: string;
  /** The fields of pods that the provider reads. Default: whole pods. Env is resolved only for whole pods. */
  readonly pods?: View<Pod, Seen>;
  /** Pods of other namespaces are refused, and their Secrets never read. Default: all. */
  readonly namespaces?: readonly string[];
  /** The provider's own default for the `nodeName` option. */
  readonly nodeName?: string;

  /** Starts the pod, and may return before it runs. It must do nothing for a pod that the provider already has. */
  createPod(pod: Seen, call: Call): Answer<void>;
  /**
   * Sees to it that the pod stops within `gracePeriod` milliseconds, and is then forgotten. It should not wait for
   * that, since a call holds a worker. It is repeated when the grace period is shortened, and at its end.
   * A pod that left the API while the manager was away comes as `listPods` gave it.
   */
  deletePod(pod: Seen | HeldPod, call: Call & { gracePeriod: number }): Answer<void>;
  /**
   * Gives undefined if the provider has no such pod. Throw if you cannot tell: a pod that is not found is started
   * again.
   */
  podStatus(pod: Seen | HeldPod, call: Call): Answer<PodReport | undefined>;
  /**
   * Gives every pod that the provider has, finished pods included, so that those which the API has forgotten can be
   * deleted.
   */
  listPods(call: Call): Answer<Iterable<HeldPod>>;

  start?(host: Host): Answer<void>;
  stop?(): Answer<void>;
  /**
   * With this method, statuses are not polled. Call `report` at each change, with undefined for a pod that has gone.
   */
  watchPods?(report: (uid: string, status: PodReport | undefined) => void): void;
  /**
   * Called if the API says that a pod has started, and `podStatus` does not find it. Take the pod up again, or it
   * counts as lost.
   */
  resumePod?(pod: Seen, call: Call): Answer<void>;
  /** Called when the spec, labels or annotations have changed, or may have while the manager was away. */
  updatePod?(pod: Seen, call: Call): Answer<void>;
  /** The address that the pod will have, for env that names `status.podIP`. */
  podAddress?(pod: Seen, call: Call): Answer<string>;
  /** Called for each ConfigMap and Secret that a running pod names: once at first, and then at each change. */
  configChanged?(pod: Seen, change: ConfigChange, call: Call): Answer<void>;

  /**
   * Called before each heartbeat. If it throws, the node sends no heartbeat. With `"silent"` the node acts as if it
   * were dead: it sends no heartbeat, and its pods are left alone.
   */
  nodeStatus?(node: ProvidedNode, call: Call): Answer<NodeReport | "silent" | undefined>;
  /** Call `changed` to have `nodeStatus` asked at once. */
  watchNodes?(changed: (nodeName: string) => void): void;

  /** `formatLogs` applies the options for you. `limitBytes` is enforced in any case. */
  logs?(container: Container<Seen>, options: LogOptions): Answer<AsyncIterable<Uint8Array | string>>;
  /** Runs the command in the container, and gives its exit code. */
  exec?(container: Container<Seen>, command: string[], terminal: Terminal): Answer<number>;
  /** Returns when the container ends. */
  attach?(container: Container<Seen>, terminal: Terminal): Answer<void>;
  /** Gives a connection to the pod's port. */
  portForward?(pod: Seen, port: number, signal: AbortSignal): Answer<Duplex>;
  /** Gives each container's use of CPU and memory, by the container's name. */
  usage?(pod: Seen, call: Call): Answer<Record<string, Usage> | undefined>;
}

export interface Container<Seen = Pod> {
  pod: Seen;
  name: string;
}

export interface ProvidedNode {
  name: string;
  annotations: Readonly<Record<string, string>>;
}

export interface ConfigChange {
  kind: "ConfigMap" | "Secret";
  name: string;
  /** Undefined once the object is deleted. */
  object: ConfigMap | Secret | undefined;
}

export interface LogOptions {
  follow: boolean;
  /** Whether to read the run before the last restart. */
  previous: boolean;
  timestamps: boolean;
  /** How many of the last lines to give. Undefined is all, and 0 is none. */
  tailLines: number | undefined;
  limitBytes: number | undefined;
  /** The earliest output to give, in epoch milliseconds. */
  since: number | undefined;
  /** Aborts when the reader leaves. */
  signal: AbortSignal;
}

/** The streams that the caller asked for. Do not end them. */
export interface Terminal {
  stdin: Readable | undefined;
  stdout: Writable | undefined;
  stderr: Writable | undefined;
  tty: boolean;
  resizes: AsyncIterable<{ width: number; height: number }>;
  /** Aborts when the caller leaves. */
  signal: AbortSignal;
}

export interface Usage {
  /** The CPU time used since the container started. */
  cpuSeconds: number;
  memoryBytes: number;
}

/**
 * Throw this when trying again cannot help. From `createPod` it fails the pod with this reason, and from `updatePod` it
 * leaves the pod as it is. A caller of the kubelet API gets a 400.
 */
export class InvalidInputError extends TrimtabError {
  readonly reason: string;

  constructor(message: string, { reason = "ProviderRefused" }: { reason?: string } = {}) {
    super(message);
    this.reason = reason;
  }
}

/**
 * Throw this if the provider has no such pod or container. From `deletePod` it counts as success. A caller of the
 * kubelet API gets a 404.
 */
export class WorkloadNotFoundError extends TrimtabError {}
