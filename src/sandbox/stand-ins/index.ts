import { type Client, type Manager, Node } from "../../index.ts";
import { deployments } from "./deployment.ts";
import { disruptionBudgets } from "./disruption-budget.ts";
import { garbageCollector } from "./garbage-collector.ts";
import { namespaces } from "./namespaces.ts";
import { nodes, simulatedNode } from "./nodes.ts";
import { replicaSets } from "./replica-set.ts";
import { scheduler } from "./scheduler.ts";
import { statefulSets } from "./stateful-set.ts";

/** Small controllers that play the parts of a real cluster. */
const STAND_INS = {
  "garbage-collector": garbageCollector,
  namespace: namespaces,
  scheduler,
  deployment: deployments,
  replicaset: replicaSets,
  statefulset: statefulSets,
  disruption: disruptionBudgets,
  nodes,
} satisfies Record<string, (manager: Manager) => Promise<void> | void>;

export type StandIn = keyof typeof STAND_INS;
export const STAND_IN_NAMES = Object.keys(STAND_INS) as StandIn[];

export async function addStandIns(manager: Manager, names: readonly StandIn[]): Promise<void> {
  for (const name of new Set(names)) await STAND_INS[name](manager);
}

/** Registers `node-1`, `node-2` and so on, in `zone-a`, `zone-b` and `zone-c` by turns. */
export async function createNodes(client: Client, count: number): Promise<void> {
  const identities = Node.select({});
  for (let index = 0; index < count; index++) {
    await client.create(identities, simulatedNode(`node-${index + 1}`, `zone-${"abc"[index % 3]}`));
  }
}
