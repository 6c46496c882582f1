import { matchesSelector, parseSelector, type Watched, ZONE_LABEL } from "../../index.ts";
import type { RolloutSettings } from "./settings.ts";
import type { HostNode } from "./views.ts";

/** All that a rollout needs to know of a node. */
export interface NodeFacts {
  /** The node is cordoned, or has one of the drain taints. */
  isUnschedulable: boolean;
  isPriority: boolean;
  zone: string;
}

export interface NodeLookup {
  factsOf(node: HostNode): NodeFacts;
  /** Gives undefined for a node that the cache lacks. */
  named(name: string | undefined): NodeFacts | undefined;
  hasSchedulablePriorityNode(): boolean;
}

export function nodeLookupOf(
  nodes: Watched<HostNode>,
  { priorityNodeSelector, drainTaints }: RolloutSettings,
): NodeLookup {
  const priority = parseSelector({ matchLabels: priorityNodeSelector });
  const factsOf = ({ metadata, spec }: HostNode): NodeFacts => ({
    isUnschedulable: !!spec?.unschedulable || !!spec?.taints?.some(({ key }) => drainTaints.includes(key)),
    isPriority: matchesSelector(priority, metadata.labels),
    zone: metadata.labels?.[ZONE_LABEL] ?? "",
  });
  const isSchedulablePriorityNode = (node: HostNode): boolean =>
    priority.length > 0 && factsOf(node).isPriority && !factsOf(node).isUnschedulable;
  const priorityNodes = nodes.index((node) => (isSchedulablePriorityNode(node) ? "schedulable" : undefined));
  return {
    factsOf,
    hasSchedulablePriorityNode: () => priorityNodes.has("schedulable"),
    named(name) {
      const node = name && nodes.get(name);
      return node ? factsOf(node) : undefined;
    },
  };
}
