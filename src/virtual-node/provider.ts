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

type Answer<T> = T | Promise<T>;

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

/** What a provider runs in. */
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
 * Runs pods somewhere. Calls that create, update, delete or ask after one pod never overlap, unless one has timed out.
 * Pods are frozen. A method that throws is retried.
 */
export interface Provider<Seen extends KubeObject = Pod> {
  /** For the nodes' label and taint. */
  readonly name: string;
  /** The fields that it reads. Default: whole pods. Env is resolved only for whole pods. */
  readonly pods?: View<Pod, Seen>;
  /** Pods of other namespaces are refused, and their Secrets never read. Default: all. */
  readonly namespaces?: readonly string[];
  /** Its own default for the `nodeName` option. */
  readonly nodeName?: string;

  /** May return before the pod runs. For a pod that it already has, it does nothing. */
  createPod(pod: Seen, call: Call): Answer<void>;
  /**
   * Sees to it that the pod stops within `gracePeriod` milliseconds, and is then forgotten. It should not wait for
   * that, since a call holds a worker. It is repeated when the grace period is shortened, and at its end.
   * A pod that left the API while the manager was away comes as `listPods` gave it.
   */
  deletePod(pod: Seen | HeldPod, call: Call & { gracePeriod: number }): Answer<void>;
  /** Undefined if it has no such pod. Throw if you cannot tell: a pod that is not found is started again. */
  podStatus(pod: Seen | HeldPod, call: Call): Answer<PodReport | undefined>;
  /** Every pod that it has, so that those which the API has forgotten can be deleted. */
  listPods(call: Call): Answer<Iterable<HeldPod>>;

  start?(host: Host): Answer<void>;
  stop?(): Answer<void>;
  /** With this, statuses are not polled: call `report` at each change, with undefined for a pod that has gone. */
  watchPods?(report: (uid: string, status: PodReport | undefined) => void): void;
  /** The API says that a pod has started, and `podStatus` does not find it. Take it up again, or it counts as lost. */
  resumePod?(pod: Seen, call: Call): Answer<void>;
  /** The spec, labels or annotations have changed, or may have while the manager was away. */
  updatePod?(pod: Seen, call: Call): Answer<void>;
  /** The address that the pod will have, for env that names `status.podIP`. */
  podAddress?(pod: Seen, call: Call): Answer<string>;
  /** Hears of each ConfigMap and Secret that a running pod names: once at first, and then at each change. */
  configChanged?(pod: Seen, change: ConfigChange, call: Call): Answer<void>;

  /** Asked before each heartbeat. If it throws there is none. `"silent"` plays dead: pods are left alone too. */
  nodeStatus?(node: ProvidedNode, call: Call): Answer<NodeReport | "silent" | undefined>;
  /** Call `changed` to have `nodeStatus` asked at once. */
  watchNodes?(changed: (nodeName: string) => void): void;

  /** `formatLogs` applies the options for you. `limitBytes` is enforced in any case. */
  logs?(container: Container<Seen>, options: LogOptions): Answer<AsyncIterable<Uint8Array | string>>;
  /** Gives the exit code. */
  exec?(container: Container<Seen>, command: string[], terminal: Terminal): Answer<number>;
  /** Returns when the container ends. */
  attach?(container: Container<Seen>, terminal: Terminal): Answer<void>;
  /** Gives a connection to the pod's port. */
  portForward?(pod: Seen, port: number, signal: AbortSignal): Answer<Duplex>;
  /** By container's name. */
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
  /** Undefined once it is deleted. */
  object: ConfigMap | Secret | undefined;
}

export interface LogOptions {
  follow: boolean;
  /** The run before the last restart. */
  previous: boolean;
  timestamps: boolean;
  /** Undefined is all, and 0 is none. */
  tailLines: number | undefined;
  limitBytes: number | undefined;
  /** Epoch milliseconds. */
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
  /** Since the container started. */
  cpuSeconds: number;
  memoryBytes: number;
}

/**
 * Trying again cannot help. From `createPod` it fails the pod with this reason, and from `updatePod` it leaves the pod
 * as it is. To an API caller it is a 400.
 */
export class InvalidInputError extends TrimtabError {
  readonly reason: string;

  constructor(message: string, { reason = "ProviderRefused" }: { reason?: string } = {}) {
    super(message);
    this.reason = reason;
  }
}

/** The provider has no such pod or container. From `deletePod` it counts as success. To an API caller it is a 404. */
export class WorkloadNotFoundError extends TrimtabError {}
