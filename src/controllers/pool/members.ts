/** The nodes that pools are made of, with what was seen to happen to each. */
import { type CacheChange, isConditionTrue, Node, type ObjectOf } from "../../index.ts";
import { idOf, isOfThePool } from "./taints.ts";

/** A node may register first, and be given its labels and taints afterwards. */
const SET_UP_TIME = 600_000;
/** A node that is first heard of later than this, as after a broken watch, may have been tainted since it registered. */
const LONGEST_LAG = 30_000;

export const PooledNode = Node.select({
  metadata: { labels: true, creationTimestamp: true },
  spec: { taints: true },
  status: { conditions: { type: true, status: true } },
});
export type PooledNode = ObjectOf<typeof PooledNode>;

/** Taints are as `idOf` gives them, and times are epoch milliseconds. */
export interface Member {
  labels: Record<string, string>;
  taints: string[];
  /** The taints that it was seen to register with, and has had ever since. */
  registeredTaints: string[];
  isReady: boolean;
  createdAt: number;
  /** Until then, a label or taint that it lacks may be yet to come. */
  setUpAt: number;
}

/** A node as it is now. `known` is the same node as it was last seen. */
export function memberOf(node: PooledNode, known?: Member): Member {
  const { labels = {}, creationTimestamp = "" } = node.metadata;
  const taints = node.spec?.taints?.filter(isOfThePool).map(idOf) ?? [];
  const createdAt = Date.parse(creationTimestamp) || 0;
  const hasLostSome =
    known?.taints.some((it) => !taints.includes(it)) ||
    Object.entries(known?.labels ?? {}).some(([key, value]) => labels[key] !== value);
  return {
    labels,
    taints,
    registeredTaints: known?.registeredTaints.filter((it) => taints.includes(it)) ?? [],
    isReady: isConditionTrue(node.status?.conditions, "Ready"),
    createdAt,
    setUpAt: hasLostSome ? createdAt : (known?.setUpAt ?? createdAt + SET_UP_TIME),
  };
}

/** Undefined once the node is deleted. */
export function memberAfter(
  change: CacheChange<PooledNode>,
  known: Member | undefined,
  now: number,
): Member | undefined {
  if (change.type === "deleted") return undefined;
  const member = memberOf(change.object, known);
  const isRegistering = !known && !change.isReplay && now - member.createdAt < LONGEST_LAG;
  return isRegistering ? { ...member, registeredTaints: member.taints } : member;
}
