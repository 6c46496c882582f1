import { type MonitoredNode, readyCondition } from "./nodes.ts";
import type { NodeLifecycleSettings } from "./settings.ts";

/** One zone's nodes, and their counts. Nodes with the exclude-disruption label are in none of the counts. */
export interface ZoneHealth {
  nodes: MonitoredNode[];
  counted: number;
  down: number;
  /** The nodes that are still Ready, but whose heartbeat is overdue. */
  overdue: number;
}

export type ZoneState = "Normal" | "PartialDisruption" | "FullDisruption";

export function zoneOf({ metadata: { labels = {} } }: MonitoredNode): string {
  const label = (name: string): string =>
    labels[`failure-domain.beta.kubernetes.io/${name}`] ?? labels[`topology.kubernetes.io/${name}`] ?? "";
  return `${label("region")}/${label("zone")}`;
}

export function healthByZone(
  nodes: readonly MonitoredNode[],
  isOverdue: (node: MonitoredNode) => boolean,
): Map<string, ZoneHealth> {
  const zones = new Map<string, ZoneHealth>();
  for (const node of nodes) {
    const name = zoneOf(node);
    const zone = zones.get(name) ?? { nodes: [], counted: 0, down: 0, overdue: 0 };
    zones.set(name, zone);
    zone.nodes.push(node);
    if (node.metadata.labels?.["node.kubernetes.io/exclude-disruption"] !== undefined) continue;
    zone.counted++;
    if (readyCondition(node)?.status !== "True") zone.down++;
    else if (isOverdue(node)) zone.overdue++;
  }
  return zones;
}

type Counts = Pick<ZoneHealth, "counted" | "down">;

export function stateOf({ counted, down }: Counts, { unhealthyZoneThreshold }: NodeLifecycleSettings): ZoneState {
  if (counted > 0 && down === counted) return "FullDisruption";
  return down >= 3 && down / counted >= unhealthyZoneThreshold ? "PartialDisruption" : "Normal";
}

/** How many of the zone's nodes may be tainted each second. */
export function rateOf(counts: Counts, settings: NodeLifecycleSettings): number {
  if (stateOf(counts, settings) !== "PartialDisruption") return settings.nodeEvictionRate;
  return counts.counted > settings.largeClusterSizeThreshold ? settings.secondaryNodeEvictionRate : 0;
}

/**
 * Whether every zone is wholly down, in which case the fault is more likely the control plane's. With `countOverdue`,
 * overdue nodes count as down.
 */
export function isTotalLoss(zones: Iterable<ZoneHealth>, { countOverdue = false } = {}): boolean {
  const counting = [...zones].filter(({ counted }) => counted > 0);
  return (
    counting.length > 0 &&
    counting.every(({ counted, down, overdue }) => down + (countOverdue ? overdue : 0) === counted)
  );
}

/**
 * Whether the zone's rate could yet fall, if its overdue nodes turn out to be down. Nodes that fail together have their
 * last heartbeats seconds apart, and the first to run out of grace must not be judged as if it were alone.
 */
export function isUndecided(health: ZoneHealth, settings: NodeLifecycleSettings): boolean {
  const { counted, down, overdue } = health;
  // A zone that is all down has its full rate again, so the worst case is that all nodes but one are down.
  const worst = Math.max(down, Math.min(down + overdue, counted - 1));
  return rateOf({ counted, down: worst }, settings) < rateOf(health, settings);
}
