/** What a rollout decides on. The functions of this folder do no I/O, and change nothing that they are given. */
import type { Members } from "../members.ts";
import type { NodeLookup } from "../nodes.ts";
import type { DrainRecord, Move, Spec, StatefulRollout } from "../resource.ts";
import type { RolledPod } from "../views.ts";
import type { GroupHealth, OtherRollout } from "./group.ts";
import { type Candidate, type Ranking, rank } from "./ranking.ts";

/** One reading of the cluster, with the rollout's own records. */
export interface Observation extends GroupHealth {
  readonly rollout: StatefulRollout;
  readonly spec: Spec;
  readonly members: Members;
  /** The other rollouts of the group. */
  readonly others: readonly OtherRollout[];
  readonly nodes: NodeLookup;
  readonly drains: readonly DrainRecord[];
  readonly moves: readonly Move[];
}

/** An observation, with what most decisions need worked out once. */
export interface RolloutState extends Observation {
  readonly ranking: Ranking;
  readonly candidatesByUid: ReadonlyMap<string, Candidate>;
  /** The names of the pods that are missing, not available, or on their way out. */
  readonly unavailable: readonly string[];
  /** The StatefulSet's right size for now, with any spare pod. */
  readonly size: number;
  /** The name of the pod that a scale-down by one would remove. It is set only while the StatefulSet is too large. */
  readonly surplusPod: string | undefined;
}

export function stateOf(observation: Observation): RolloutState {
  const { spec, members, nodes, moves, drains } = observation;
  const { replicas = members.replicas, sparePod } = spec;
  const ranking = rank(members, nodes, moves, spec);
  const isRolling =
    ranking.candidates.some((it) => !it.isStuck) || drains.some((it) => it.purpose === "Replace" && !it.isStuck);
  const size = replicas + Number(sparePod && replicas > 0 && isRolling);
  return {
    ...observation,
    ranking,
    candidatesByUid: new Map(ranking.candidates.map((it) => [it.pod.metadata.uid, it])),
    unavailable: members.unavailable(),
    size,
    surplusPod: members.replicas > size ? members.nameAt(members.first + members.replicas - 1) : undefined,
  };
}

/** The pod of a drain, unless that pod has gone. */
export function podOf({ members }: RolloutState, { pod, uid }: DrainRecord): RolledPod | undefined {
  const found = members.named(pod);
  return found?.metadata.uid === uid ? found : undefined;
}

/** Whether the drain's pod is terminating or has been scaled away, so that there is nothing to do but wait. */
export function isLeaving(state: RolloutState, drain: DrainRecord): boolean {
  return !!podOf(state, drain)?.metadata.deletionTimestamp || !state.members.keeps(drain.pod);
}
