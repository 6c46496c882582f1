import { type MonitoredNode, readyCondition } from "./nodes.ts";
import type { NodeLifecycleSettings } from "./settings.ts";

/** One zone's nodes. Those labelled to be excluded from disruption are in none of the counts. */
export interface Census {
  nodes: MonitoredNode[];
  counted: number;
  down: number;
  /** Ready, but overdue. */
  inDoubt: number;
}

export type ZoneState = "Normal" | "PartialDisruption" | "FullDisruption";

export function zoneOf({ metadata: { labels = {} } }: MonitoredNode): string {
  const label = (name: string): string =>
    labels[`failure-domain.beta.kubernetes.io/${name}`] ?? labels[`topology.kubernetes.io/${name}`] ?? "";
  return `${label("region")}/${label("zone")}`;
}

export function takeCensus(
  nodes: readonly MonitoredNode[],
  isInDoubt: (node: MonitoredNode) => boolean,
): Map<string, Census> {
  const zones = new Map<string, Census>();
  for (const node of nodes) {
    const name = zoneOf(node);
    const zone = zones.get(name) ?? { nodes: [], counted: 0, down: 0, inDoubt: 0 };
    zones.set(name, zone);
    zone.nodes.push(node);
    if (node.metadata.labels?.["node.kubernetes.io/exclude-disruption"] !== undefined) continue;
    zone.counted++;
    if (readyCondition(node)?.status !== "True") zone.down++;
    else if (isInDoubt(node)) zone.inDoubt++;
  }
  return zones;
}

type Counts = Pick<Census, "counted" | "down">;

export function stateOf({ counted, down }: Counts, { unhealthyZoneThreshold }: NodeLifecycleSettings): ZoneState {
  if (counted > 0 && down === counted) return "FullDisruption";
  return down >= 3 && down / counted >= unhealthyZoneThreshold ? "PartialDisruption" : "Normal";
}

/** Nodes that may be tainted each second. */
export function rateOf(counts: Counts, settings: NodeLifecycleSettings): number {
  if (stateOf(counts, settings) !== "PartialDisruption") return settings.nodeEvictionRate;
  return counts.counted > settings.largeClusterSizeThreshold ? settings.secondaryNodeEvictionRate : 0;
}

/** Every zone is wholly down, so the fault is more likely the control plane's. `withDoubts` takes the worst case. */
export function isTotalLoss(zones: Iterable<Census>, { withDoubts = false } = {}): boolean {
  const counting = [...zones].filter(({ counted }) => counted > 0);
  return (
    counting.length > 0 && counting.every(({ counted, down, inDoubt }) => down + (withDoubts ? inDoubt : 0) === counted)
  );
}

/**
 * Whether the zone's rate could yet fall, as the nodes in doubt turn out to be down. Nodes that fail together have
 * their last heartbeats seconds apart, and the first to run out of grace must not be judged as if it were alone.
 */
export function isUndecided(census: Census, settings: NodeLifecycleSettings): boolean {
  const { counted, down, inDoubt } = census;
  // A zone that is all down has its full rate again, so the worst case is one short of that.
  const worst = Math.max(down, Math.min(down + inDoubt, counted - 1));
  return rateOf({ counted, down: worst }, settings) < rateOf(census, settings);
}
