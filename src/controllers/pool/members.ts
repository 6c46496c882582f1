/** The nodes that pools are made of, with what was seen to happen to each node. */
import { type CacheChange, isConditionTrue, Node, type ObjectOf } from "../../index.ts";
import { idOf, isOfThePool } from "./taints.ts";

/** A node may register first, and be given its labels and taints afterwards. */
const SET_UP_TIME = 600_000;
/** `kubectl label` and `kubectl taint` are two commands, and no maintenance begins this soon after the first command. */
const JOINING_TIME = 60_000;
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
  /** When the node was given each label, by key, and each taint. A label or taint whose arrival was not seen is left out. */
  labelledAt: Map<string, number>;
  taintedAt: Map<string, number>;
  isReady: boolean;
  createdAt: number;
  /** Until this time, a label or taint that the node lacks may be yet to come. */
  setUpAt: number;
}

/** A node as it is now, with nothing known of its past. */
export function memberOf(node: PooledNode): Member {
  const { labels = {}, creationTimestamp = "" } = node.metadata;
  const createdAt = Date.parse(creationTimestamp) || 0;
  return {
    labels,
    taints: node.spec?.taints?.filter(isOfThePool).map(idOf) ?? [],
    labelledAt: new Map(),
    taintedAt: new Map(),
    isReady: isConditionTrue(node.status?.conditions, "Ready"),
    createdAt,
    setUpAt: createdAt + SET_UP_TIME,
  };
}

/** `known` is the same node as it was last seen. Gives undefined once the node is deleted. */
export function memberAfter(
  change: CacheChange<PooledNode>,
  known: Member | undefined,
  now: number,
): Member | undefined {
  if (change.type === "deleted") return undefined;
  const member = memberOf(change.object);
  const { labels, taints, createdAt } = member;
  if (!known && (change.isReplay || now - createdAt >= LONGEST_LAG)) return member;
  for (const [key, value] of Object.entries(labels)) {
    const at = known?.labels[key] === value ? known.labelledAt.get(key) : now;
    if (at !== undefined) member.labelledAt.set(key, at);
  }
  for (const taint of taints) {
    const at = known?.taints.includes(taint) ? known.taintedAt.get(taint) : now;
    if (at !== undefined) member.taintedAt.set(taint, at);
  }
  const hasLostSome =
    known?.taints.some((it) => !taints.includes(it)) ||
    Object.entries(known?.labels ?? {}).some(([key, value]) => labels[key] !== value);
  return { ...member, setUpAt: hasLostSome ? createdAt : (known ?? member).setUpAt };
}

/** Whether the node already had this taint when it was seen to get the pool's label, or was given the taint just after. */
export function hasJoinedWith({ labelledAt, taintedAt }: Member, key: string, taint: string): boolean {
  const joinedAt = labelledAt.get(key);
  return joinedAt !== undefined && (taintedAt.get(taint) ?? joinedAt) < joinedAt + JOINING_TIME;
}
