/** Which pods need replacing, why, and in what order. */
import { isStuck, type Members } from "../members.ts";
import type { Move, Reason } from "../resource.ts";
import { DRAINING, type RolledPod } from "../views.ts";

/** Each outweighs all those after it together. */
const WEIGHTS: Record<Reason, number> = { PodDraining: 16, UnschedulableNode: 8, NodeSelector: 4, PodOldRevision: 2 };
const RESIZING_WEIGHT = 1;

export interface Place {
  isUnschedulable: boolean;
  isPriority: boolean;
  zone: string;
}

export interface Geography {
  /** Undefined for a node that the cache lacks. */
  placeOf(node: string | undefined): Place | undefined;
  /** Whether any priority node takes new pods. */
  hasRoom(): boolean;
}

export interface Candidate {
  pod: RolledPod;
  reasons: Reason[];
  score: number;
  /** It is outdated and will never be ready, so there is nothing to wait for. */
  isStuck: boolean;
}

/** Something that only a person can put right. */
export interface Hold {
  reason: string;
  message: string;
}

export interface Ranking {
  candidates: Candidate[];
  holds: Hold[];
  /** The earlier moves that still matter. */
  moves: Move[];
}

interface Wishes {
  replicas?: number | undefined;
  oneZoneAtATime?: boolean;
}

export function rank(
  members: Members,
  geography: Geography,
  moves: Move[],
  { replicas, oneZoneAtATime }: Wishes,
): Ranking {
  const moveOf = new Map(moves.filter(({ pod }) => members.keeps(pod)).map((it) => [it.pod, it]));
  const holds: Hold[] = [];
  const all = members.pods.flatMap((pod): Candidate | [] => {
    const { name, uid, annotations, deletionTimestamp } = pod.metadata;
    const isOutdated = members.isOutdated(pod);
    if (deletionTimestamp || !members.keeps(name) || !(pod.spec?.nodeName || isOutdated)) return [];
    const move = moveOf.get(name)?.uid === uid ? undefined : moveOf.get(name);
    const placement = placementOf(pod, geography, move);
    holds.push(...placement.holds);
    const place = geography.placeOf(pod.spec?.nodeName);
    if (move && place) {
      const open = move.reasons.filter((it) => (it === "NodeSelector" ? !place.isPriority : place.isUnschedulable));
      moveOf.set(name, { ...move, reasons: open, from: place.isUnschedulable ? move.from : [] });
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
  // One that is to go anyway is replaced only if it is in the way: of the others, or of its node's drain.
  const stays = ({ pod }: Candidate): boolean => members.keeps(pod.metadata.name, replicas);
  const isInTheWay = ({ pod, score }: Candidate): boolean =>
    members.untilAvailable(pod) === Infinity || score >= WEIGHTS.UnschedulableNode;
  // A departing pod that is stuck must run again before the data in its claims can be drained.
  const mustRun = (it: Candidate): boolean => it.isStuck && !!members.set.spec?.volumeClaimTemplates?.length;
  const candidates = all.some(stays) ? all.filter((it) => stays(it) || isInTheWay(it)) : all.filter(mustRun);
  const zoneOf = ({ pod }: Candidate): string => (oneZoneAtATime && geography.placeOf(pod.spec?.nodeName)?.zone) || "";
  const zones = new Map(candidates.map((it) => [it, zoneOf(it)]));
  const byZone = (a = "", b = ""): number => (a === b ? 0 : a.localeCompare(b, "en"));
  // The sort is stable, and the pods came in order of their ordinals.
  candidates.sort(
    (a, b) => Number(b.isStuck) - Number(a.isStuck) || b.score - a.score || byZone(zones.get(a), zones.get(b)),
  );
  return { candidates, holds, moves: [...moveOf.values()].filter(({ reasons }) => reasons.length > 0) };
}

/** The scheduler knows nothing of our wishes, so a move that would not help, or did not, is held. */
function placementOf({ metadata: { name }, spec }: RolledPod, geography: Geography, move: Move | undefined) {
  const node = spec?.nodeName;
  const place = geography.placeOf(node);
  const reasons: Reason[] = [];
  const holds: Hold[] = [];
  const hold = (reason: string, message: string): void =>
    void holds.push({ reason, message: `pod ${name} ${message}` });
  if (!node) return { reasons, holds };
  if (!place) hold("NodeUnknown", `is on node ${node}, which does not exist`);
  if (place?.isUnschedulable) {
    if (move?.reasons.includes("UnschedulableNode") && move.from.includes(node)) {
      hold("PodCameBack", `was moved, and came back on unschedulable node ${node}`);
    } else reasons.push("UnschedulableNode");
  }
  if (place && !place.isPriority) {
    if (!geography.hasRoom()) hold("NoPriorityNode", "is off the priority nodes, and none of those is schedulable");
    else if (!move?.reasons.includes("NodeSelector")) reasons.push("NodeSelector");
    else
      hold(
        "PodCameBack",
        `was moved, and came back on node ${node}, which is no priority node: give it an affinity for those`,
      );
  }
  return { reasons, holds };
}
