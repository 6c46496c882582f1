import { matchesSelector, parseSelector, type Watched, ZONE_LABEL } from "../../index.ts";
import type { Geography, Place } from "./decisions/ranking.ts";
import type { RolloutSettings } from "./settings.ts";
import type { HostNode } from "./views.ts";

export interface NodeFacts extends Geography {
  factsOf(node: HostNode): Place;
}

export function geographyOf(
  nodes: Watched<HostNode>,
  { priorityNodeSelector, drainTaints }: RolloutSettings,
): NodeFacts {
  const priority = parseSelector({ matchLabels: priorityNodeSelector });
  const factsOf = ({ metadata, spec }: HostNode): Place => ({
    isUnschedulable: !!spec?.unschedulable || !!spec?.taints?.some(({ key }) => drainTaints.includes(key)),
    isPriority: matchesSelector(priority, metadata.labels),
    zone: metadata.labels?.[ZONE_LABEL] ?? "",
  });
  const isRoom = (node: HostNode): boolean =>
    priority.length > 0 && factsOf(node).isPriority && !factsOf(node).isUnschedulable;
  const rooms = nodes.index((node) => (isRoom(node) ? "room" : undefined));
  return {
    factsOf,
    hasRoom: () => rooms.has("room"),
    placeOf(name) {
      const node = name && nodes.get(name);
      return node ? factsOf(node) : undefined;
    },
  };
}
