/** Which pods need replacing, why, and in what order. */
import { isStuck, type Members } from "../members.ts";
import type { NodeLookup } from "../nodes.ts";
import type { Cause, DrainRecord, Move, Reason } from "../resource.ts";
import { DRAINING, type RolledPod } from "../views.ts";

/** Each reason outweighs all the later reasons together. */
const WEIGHTS: Record<Reason, number> = { PodDraining: 16, UnschedulableNode: 8, NodeSelector: 4, PodOldRevision: 2 };
const RESIZING_WEIGHT = 1;
const MOST_FORMER_NODES = 10;

export interface Candidate {
  pod: RolledPod;
  reasons: Reason[];
  score: number;
  /** The pod is outdated and will never be ready, so there is nothing to wait for. */
  isStuck: boolean;
}

export interface Ranking {
  candidates: Candidate[];
  /** The pods that are not moved, for a cause that only a person can put right. */
  stalls: Cause[];
  /** The earlier moves that still matter. */
  moves: Move[];
}

interface RankingOptions {
  replicas?: number | undefined;
  oneZoneAtATime?: boolean;
}

export function rank(
  members: Members,
  nodes: NodeLookup,
  moves: readonly Move[],
  { replicas, oneZoneAtATime }: RankingOptions,
): Ranking {
  const moveOf = new Map(moves.filter(({ pod }) => members.keeps(pod)).map((it) => [it.pod, it]));
  const stalls: Cause[] = [];
  const all = members.pods.flatMap((pod): Candidate | [] => {
    const { name, uid, annotations, deletionTimestamp } = pod.metadata;
    const isOutdated = members.isOutdated(pod);
    if (deletionTimestamp || !members.keeps(name) || !(pod.spec?.nodeName || isOutdated)) return [];
    const move = moveOf.get(name)?.uid === uid ? undefined : moveOf.get(name);
    const placement = placementOf(pod, nodes, move);
    stalls.push(...placement.stalls);
    const facts = nodes.named(pod.spec?.nodeName);
    if (move && facts) {
      const open = move.reasons.filter((it) => (it === "NodeSelector" ? !facts.isPriority : facts.isUnschedulable));
      moveOf.set(name, { ...move, reasons: open, from: facts.isUnschedulable ? move.from : [] });
    }
    const reasons: Reason[] = [
      ...(annotations?.[DRAINING] === undefined ? [] : (["PodDraining"] as const)),
      ...placement.reasons,
      ...(isOutdated ? (["PodOldRevision"] as const) : []),
    ];
    const resizing = (replicas ?? members.replicas) === members.replicas ? 0 : RESIZING_WEIGHT;
    const score = reasons.reduce((sum, it) => sum + WEIGHTS[it], resizing);
    return reasons.length > 0 ? { pod, reasons, score, isStuck: isOutdated && isStuck(pod) } : [];
  });
  // A pod that a scale-down will remove anyway is replaced only if it holds up the other pods, or its node's drain.
  const stays = ({ pod }: Candidate): boolean => members.keeps(pod.metadata.name, replicas);
  const isInTheWay = ({ pod, score }: Candidate): boolean =>
    members.untilAvailable(pod) === Infinity || score >= WEIGHTS.UnschedulableNode;
  // A departing pod that is stuck must run again before the data in its claims can be drained.
  const mustRun = (it: Candidate): boolean => it.isStuck && !!members.set.spec?.volumeClaimTemplates?.length;
  const candidates = all.some(stays) ? all.filter((it) => stays(it) || isInTheWay(it)) : all.filter(mustRun);
  const zoneOf = ({ pod }: Candidate): string => (oneZoneAtATime && nodes.named(pod.spec?.nodeName)?.zone) || "";
  const zones = new Map(candidates.map((it) => [it, zoneOf(it)]));
  const byZone = (a = "", b = ""): number => (a === b ? 0 : a.localeCompare(b, "en"));
  // The sort is stable, and the pods came in order of their ordinals.
  candidates.sort(
    (a, b) => Number(b.isStuck) - Number(a.isStuck) || b.score - a.score || byZone(zones.get(a), zones.get(b)),
  );
  return { candidates, stalls, moves: [...moveOf.values()].filter(({ reasons }) => reasons.length > 0) };
}

/**
 * The reasons to move a pod off its node. The scheduler does not know which nodes we prefer, so a move that would not
 * help, or has not helped, is reported as a stall and is not made.
 */
function placementOf(
  { metadata: { name }, spec }: RolledPod,
  nodes: NodeLookup,
  move: Move | undefined,
): { reasons: Reason[]; stalls: Cause[] } {
  const node = spec?.nodeName;
  const facts = nodes.named(node);
  const reasons: Reason[] = [];
  const stalls: Cause[] = [];
  const stall = (reason: string, message: string): void =>
    void stalls.push({ reason, message: `pod ${name} ${message}` });
  if (!node) return { reasons, stalls };
  if (!facts) stall("NodeUnknown", `is on node ${node}, which does not exist`);
  if (facts?.isUnschedulable) {
    if (move?.reasons.includes("UnschedulableNode") && move.from.includes(node)) {
      stall("PodCameBack", `was moved, and came back on unschedulable node ${node}`);
    } else reasons.push("UnschedulableNode");
  }
  if (facts && !facts.isPriority) {
    if (!nodes.hasSchedulablePriorityNode())
      stall("NoPriorityNode", "is off the priority nodes, and none of those is schedulable");
    else if (!move?.reasons.includes("NodeSelector")) reasons.push("NodeSelector");
    else
      stall(
        "PodCameBack",
        `was moved, and came back on node ${node}, which is no priority node: give it an affinity for those`,
      );
  }
  return { reasons, stalls };
}

/** The moves once the drain's pod is deleted. They change only if the pod is deleted because of its node. */
export function withMoveOf({ pod, uid, node = "", reasons }: DrainRecord, moves: readonly Move[]): readonly Move[] {
  const placement = reasons.filter((it) => it === "UnschedulableNode" || it === "NodeSelector");
  if (placement.length === 0) return moves;
  const earlier = moves.find((it) => it.pod === pod);
  const from = [...new Set([...(earlier?.from ?? []), node])].slice(-MOST_FORMER_NODES);
  const move = { pod, uid, from, reasons: [...new Set([...(earlier?.reasons ?? []), ...placement])] };
  return [...moves.filter((it) => it !== earlier), move];
}
