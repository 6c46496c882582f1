import { isIP } from "node:net";
import {
  type Conflict,
  type Duration,
  type QueueTuning,
  queueSettings,
  type SettingsOf,
  section,
  setting,
  values,
} from "../declaring.ts";
import type { RetryOptions } from "../index.ts";

const { address, boolean, custom, duration, integer, labels, mapOf, objectName, oneOf, quantity, list, text } = values;

export const QUEUES = ["syncPodsFromKubernetes", "deletePodsFromKubernetes", "syncPodStatusFromProvider"] as const;
export type QueueName = (typeof QUEUES)[number];

export const USUAL_NODE_NAME = "virtual-node";

/** What `addVirtualNodes` takes. The keys and defaults are those of `virtualNode` in the config file. */
export interface VirtualNodeOptions {
  /** The node's name, or the start of the names of several. Default: the provider's, or `virtual-node`. */
  nodeName?: string | undefined;
  /** How many nodes to register. Default: 1. */
  nodes?: number;
  /** The zones that the nodes are spread over, round robin. Default: none. */
  zones?: string[];
  /** More labels for each node. */
  labels?: Record<string, string>;
  /** Each node's resources. A resource that is left out has the provider's value, or 16 CPUs, 64Gi and 110 pods. */
  capacity?: Record<string, string | number>;
  /** Registers the nodes with no taint, so that any pod may be scheduled there. Default: false. */
  disableTaint?: boolean;
  /** Gives the provider each container's env as plain names and values. Default: true. */
  resolveEnv?: boolean;
  /** The Events that are recorded for pods. Default: all. */
  events?: "all" | "warnings";
  /** How often a provider without `watchPods` is asked for each pod's status. Default: 5 s. */
  pollPeriod?: Duration;
  /** How long a call of the provider may take. Default: 1 min. */
  callTimeout?: Duration;
  /** A node's Lease is renewed four times in this long. Default: 40 s. */
  leaseDuration?: Duration;
  /** How often a node's status is written when nothing has changed. Default: 1 min. */
  statusPeriod?: Duration;
  /** The HTTPS API behind `kubectl logs` and `exec`. By default it listens on a free port of 127.0.0.1. */
  kubelet?: Partial<KubeletSettings>;
  /** The settings of the three pod queues. By default each has 128 workers, and backs off for up to 1 min. */
  queues?: Partial<Record<QueueName, QueueTuning & RetryOptions>>;
  /** Also serves the existing nodes that have these labels, and leaves their labels and capacity alone. */
  adopt?: Record<string, string> | undefined;
}

const ip = custom("an IP address", (input) => (typeof input === "string" && isIP(input) ? input : undefined));
const file = text("a file's path");

const listenAddress = custom('an IP address and a port, such as "10.0.0.5:10250" or ":10250"', (input) => {
  const { data } = address.safeParse(input);
  return data && (data.host === undefined || isIP(data.host)) ? String(input) : undefined;
});

/** The one address that the kubelet API listens on. Undefined if it listens on all. */
export function listenHostOf(listen: string): string | undefined {
  const { host } = address.parse(listen);
  return host === undefined || /^[0.:]+$/.test(host) ? undefined : host;
}

const kubelet = section(
  {
    enabled: setting(boolean, {
      flag: "kubelet-api",
      default: true,
      help: "Serve logs, exec, attach, port-forward and stats over HTTPS.",
    }),
    address: setting(listenAddress, {
      flag: "kubelet-address",
      default: "127.0.0.1:0",
      help: "Where that API listens. Port 0 is any free one. Further nodes take the ports after it.",
    }),
    advertiseAddress: setting(ip, {
      flag: "kubelet-advertise-address",
      help: "The address by which the API server reaches it, if not the one that it listens on.",
    }),
    certFile: setting(file, { flag: "kubelet-cert-file", help: "Its certificate. Without it: a self-signed one." }),
    keyFile: setting(file, { flag: "kubelet-key-file", help: "That certificate's key." }),
    clientCAFile: setting(file, {
      flag: "kubelet-client-ca-file",
      help: "The CA of callers' certificates. Without it: the cluster's client CA.",
    }),
    allowAnonymous: setting(boolean, {
      default: false,
      help: "Treat a caller with no credentials as system:anonymous, who still needs rights.",
    }),
  },
  ({ address, advertiseAddress, certFile, keyFile }) => [
    ...((listenHostOf(address) ?? advertiseAddress)
      ? []
      : [{ key: "address", message: "listening on every address needs --kubelet-advertise-address" }]),
    ...(!certFile === !keyFile
      ? []
      : [{ key: certFile ? "certFile" : "keyFile", message: "give both the certificate and its key" }]),
  ],
);

export type KubeletSettings = SettingsOf<typeof kubelet>;

const podQueue = () =>
  queueSettings({ workers: 128, maxBackoff: "1m" }, { workers: "pod-sync-workers", retryRate: "workqueue-retry-qps" });

export const nodeSettings = {
  nodeName: setting(objectName, {
    flag: "nodename",
    help: `The node's name, or the start of the names of several. Without it: ${USUAL_NODE_NAME}, or process- and the host's name.`,
  }),
  nodes: setting(integer({ min: 0, max: 10_000 }), {
    flag: "virtual-nodes",
    default: 1,
    help: "The number of nodes to register.",
  }),
  zones: setting(list(values.labelValue), {
    flag: "virtual-node-zones",
    default: [],
    help: "Zones that the nodes are dealt into, by turns.",
  }),
  labels: setting(labels, { flag: "virtual-node-labels", default: {}, help: "More labels for each node." }),
  capacity: setting(mapOf(values.labelKey, quantity), {
    flag: "virtual-node-capacity",
    default: {},
    help: "Each node's resources, such as cpu=8,memory=32Gi,pods=250. Others are the provider's.",
  }),
  disableTaint: setting(boolean, {
    flag: "disable-taint",
    default: false,
    help: "Register nodes with no taint, so that any pod may be scheduled there.",
  }),
  resolveEnv: setting(boolean, { default: true, help: "Give the provider env as plain names and values." }),
  events: setting(oneOf(["all", "warnings"]), {
    default: "all",
    live: true,
    help: "The Events that are recorded for pods.",
  }),
  pollPeriod: setting(duration({ min: 10 }), {
    default: "5s",
    live: true,
    help: "How often a provider that does not push statuses is asked for them.",
  }),
  callTimeout: setting(duration({ min: 10 }), { default: "1m", help: "How long a call of the provider may take." }),
  leaseDuration: setting(duration({ min: 1000, max: 86_400_000 }), {
    default: "40s",
    help: "A node's Lease is renewed four times in this long.",
  }),
  statusPeriod: setting(duration({ min: 1000 }), {
    default: "1m",
    live: true,
    help: "How often a node's status is written when nothing has changed.",
  }),
  kubelet,
  queues: section({
    syncPodsFromKubernetes: podQueue(),
    deletePodsFromKubernetes: podQueue(),
    syncPodStatusFromProvider: podQueue(),
  }),
};

/** The longest value of a label. A node's name must fit, since it is the value of the hostname label. */
const LONGEST_NAME = 63;

export function checkNodeSettings({
  nodeName = "",
  nodes,
  kubelet,
}: {
  nodeName: string | undefined;
  nodes: number;
  kubelet: KubeletSettings;
}): Conflict[] {
  if ((nodeNamesOf(nodeName, nodes).at(-1) ?? "").length > LONGEST_NAME) {
    return [{ key: "nodeName", message: `a node's name, with its number, can have ${LONGEST_NAME} characters` }];
  }
  return address.parse(kubelet.address).port + nodes - 1 > 65_535
    ? [{ key: "nodes", message: "each node needs a port, and they would run past 65535: lower --kubelet-address" }]
    : [];
}

export function nodeNamesOf(nodeName: string, count: number): string[] {
  return count === 1 ? [nodeName] : Array.from({ length: count }, (_, index) => `${nodeName}-${index + 1}`);
}

export const virtualNodeSettings = section(
  {
    ...nodeSettings,
    adopt: setting(
      labels.refine((given) => Object.keys(given).length > 0, "at least one label: none would match every node"),
      { help: "" },
    ),
  },
  checkNodeSettings,
);

export type Settings = SettingsOf<typeof virtualNodeSettings> & { nodeName: string };
