import {
  type Conflict,
  formatDuration,
  queueSettings,
  type SettingsOf,
  type Span,
  section,
  setting,
  values,
} from "../../declaring.ts";
import type { Declaration } from "../built-in.ts";

export const NAME = "node-lifecycle-controller";

const { duration, integer, number } = values;
/** The longest time between a healthy node's heartbeats. A kubelet renews its Lease every 10 s, plus some jitter. */
export const LONGEST_GAP = 12_000;

const rate = number({ min: 0, max: 10_000 });

const nodeLifecycleSettings = section(
  {
    nodeMonitorGracePeriod: setting(duration({ min: 1 }), {
      flag: "node-monitor-grace-period",
      default: "50s",
      live: true,
      deletesMore: "whenLower",
      help: "How long a node may be silent before it is marked Unknown.",
    }),
    nodeStartupGracePeriod: setting(duration({ min: 1 }), {
      flag: "node-startup-grace-period",
      default: "1m",
      live: true,
      deletesMore: "whenLower",
      help: "The same, for a node that has never posted its status.",
    }),
    nodeMonitorPeriod: setting(duration({ min: 10 }), {
      flag: "node-monitor-period",
      default: "5s",
      live: true,
      help: "How often the state of each zone is worked out.",
    }),
    nodeEvictionRate: setting(rate, {
      flag: "node-eviction-rate",
      alias: "deleting-pods-qps",
      default: 0.1,
      live: true,
      deletesMore: "whenHigher",
      help: "Nodes given a NoExecute taint each second, in each zone. 0 taints none.",
    }),
    nodeEvictionBurst: setting(integer({ min: 1, max: 10_000 }), {
      flag: "deleting-pods-burst",
      default: 1,
      live: true,
      deletesMore: "whenHigher",
      help: "Nodes of a zone that may be tainted at once under that rate.",
    }),
    secondaryNodeEvictionRate: setting(rate, {
      flag: "secondary-node-eviction-rate",
      default: 0.01,
      live: true,
      deletesMore: "whenHigher",
      help: "The rate in a large zone that is partly down. In a small one it is 0.",
    }),
    largeClusterSizeThreshold: setting(integer({ min: 0, max: 1_000_000 }), {
      flag: "large-cluster-size-threshold",
      default: 50,
      live: true,
      deletesMore: "whenLower",
      help: "A zone with more nodes than this is large.",
    }),
    unhealthyZoneThreshold: setting(number({ min: 0, max: 1 }), {
      flag: "unhealthy-zone-threshold",
      default: 0.55,
      live: true,
      deletesMore: "whenHigher",
      help: "A zone is partly down when this share of its nodes is, and at least 3.",
    }),
    awaitOverdueNodes: setting(values.boolean, {
      default: true,
      live: true,
      deletesMore: (awaits) => !awaits,
      help: "Taint no node while overdue ones could yet lower its zone's rate. With false, the first goes at once, as in kube-controller-manager.",
    }),
    nodeQueue: queueSettings({ workers: 64, maxBackoff: "10s" }),
    podQueue: queueSettings({ workers: 128, maxBackoff: "10s" }),
  },
  ({ nodeMonitorGracePeriod: grace, nodeMonitorPeriod: period }) => {
    const message = `${formatDuration(grace)} must not be shorter than --node-monitor-period, ${formatDuration(period)}`;
    return grace < period ? [{ key: "nodeMonitorGracePeriod", message }] : [];
  },
);

export type NodeLifecycleSettings = SettingsOf<typeof nodeLifecycleSettings>;

export const needsWhole: Span = { whole: "cluster", because: "it judges each zone against the others" };

function hazards(settings: NodeLifecycleSettings): Conflict[] {
  return (["nodeMonitorGracePeriod", "nodeStartupGracePeriod"] as const)
    .filter((key) => settings[key] < LONGEST_GAP)
    .map((key) => ({
      key,
      message: `healthy nodes would miss a grace of ${formatDuration(settings[key])}, since a kubelet renews its Lease every 10s: give at least ${formatDuration(LONGEST_GAP)}`,
    }));
}

export const declaration: Declaration<NodeLifecycleSettings> = {
  name: NAME,
  aliases: ["nodelifecycle"],
  key: "nodeLifecycle",
  settings: nodeLifecycleSettings,
  needsWhole: () => needsWhole,
  hazards,
};
