import { formatTime, Node, type ObjectOf, ZONE_LABEL } from "../../index.ts";
import type { NodeCondition, NodeReport } from "../reports.ts";
import type { Settings } from "../settings.ts";

/**
 * Marks a node as a provider's. A node without this label is never taken over, since a real kubelet may be behind it.
 */
export const PROVIDER_LABEL = "trimtab.dev/provider";
const TAINT_KEY = "virtual-kubelet.io/provider";
const USUAL_CAPACITY = { cpu: "16", memory: "64Gi", pods: "110" };
const ARCHITECTURES: Record<string, string> = { x64: "amd64", ia32: "386", ppc64: "ppc64le" };

export const ServedNode = Node.select({
  metadata: { labels: true, annotations: true },
  status: { allocatable: true, conditions: { type: true, status: true, lastTransitionTime: true } },
});
export type ServedNode = ObjectOf<typeof ServedNode>;

export interface Endpoint {
  address: string;
  port: number;
}

/** All that the controller writes to a node, except the times and the kubelet version. */
export interface Description {
  labels: Record<string, string>;
  status: Omit<NonNullable<Node["status"]>, "conditions">;
  conditions: NodeCondition[];
}

const HEALTHY: NodeCondition[] = [
  { type: "MemoryPressure", status: "False", reason: "KubeletHasSufficientMemory" },
  { type: "DiskPressure", status: "False", reason: "KubeletHasNoDiskPressure" },
  { type: "PIDPressure", status: "False", reason: "KubeletHasSufficientPID" },
  { type: "NetworkUnavailable", status: "False", reason: "RouteCreated" },
  { type: "Ready", status: "True", reason: "KubeletReady", message: "the virtual kubelet is ready" },
];

export function taintsFor(provider: string, { disableTaint }: Settings): NonNullable<Node["spec"]>["taints"] {
  return disableTaint ? [] : [{ key: TAINT_KEY, value: provider, effect: "NoSchedule" }];
}

/** Describes only the conditions and the endpoint, which is all that is written to an adopted node. */
export function describeHealth(report: NodeReport, endpoint: Endpoint | undefined): Description {
  const conditions = new Map([...HEALTHY, ...(report.conditions ?? [])].map((it) => [it.type, it]));
  const status = endpoint && {
    addresses: [{ type: "InternalIP", address: endpoint.address }],
    daemonEndpoints: { kubeletEndpoint: { Port: endpoint.port } },
  };
  return { labels: {}, status: status ?? {}, conditions: [...conditions.values()] };
}

/** Describes a node that this controller registered. The user's settings win over the provider's report. */
export function describeOwn(
  { name, index, provider }: { name: string; index: number; provider: string },
  settings: Settings,
  report: NodeReport,
  endpoint: Endpoint | undefined,
): Description {
  const { conditions, status } = describeHealth(report, endpoint);
  const zone = settings.zones[index % settings.zones.length];
  const labels = {
    type: "virtual-kubelet",
    "kubernetes.io/role": "agent",
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": ARCHITECTURES[process.arch] ?? process.arch,
    ...report.labels,
    ...(zone && { [ZONE_LABEL]: zone }),
    ...settings.labels,
    [PROVIDER_LABEL]: provider,
  };
  const capacity = { ...USUAL_CAPACITY, ...report.capacity, ...settings.capacity };
  const nodeInfo = {
    containerRuntimeVersion: `trimtab://${provider}`,
    operatingSystem: labels["kubernetes.io/os"],
    architecture: labels["kubernetes.io/arch"],
  };
  return { labels, conditions, status: { ...status, capacity, allocatable: capacity, nodeInfo: nodeInfo as never } };
}

/** Whether someone has changed what this controller last wrote, as the control plane does when a node falls silent. */
export function hasDrifted({ metadata, status }: ServedNode, { labels, conditions }: Description): boolean {
  return (
    conditions.some((ours) => !status?.conditions?.some((it) => it.type === ours.type && it.status === ours.status)) ||
    Object.entries(labels).some(([key, value]) => metadata.labels?.[key] !== value)
  );
}

export function conditionsAt(now: number, node: ServedNode, { conditions }: Description): NodeCondition[] {
  const lastHeartbeatTime = formatTime(now);
  return conditions.map((ours) => {
    const old = node.status?.conditions?.find(({ type, status }) => type === ours.type && status === ours.status);
    const lastTransitionTime = old?.lastTransitionTime ?? lastHeartbeatTime;
    return { ...ours, reason: ours.reason ?? "", message: ours.message ?? "", lastHeartbeatTime, lastTransitionTime };
  });
}
