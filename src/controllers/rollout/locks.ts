import { type Index, keyOf, type Watched } from "../../index.ts";
import type { StatefulRollout } from "./resource.ts";

interface Holder {
  rollout: StatefulRollout;
  /** What it is held for: a pod's UID, or the rollout's turn in its group. */
  id: string;
}

/**
 * Names that one rollout has at a time, across all rollouts. A drain's lock is written in its record, which outlasts a
 * restart. This also remembers those just taken, which the cache does not show yet.
 */
export class Locks {
  readonly #recorded: Index<StatefulRollout>;
  readonly #taken = new Map<string, Holder>();

  constructor(rollouts: Watched<StatefulRollout>) {
    this.#recorded = rollouts.index(({ status }) => status?.drains?.flatMap(({ lock }) => lock ?? []));
    rollouts.onDelete((rollout) => this.release(rollout, () => true));
  }

  /** Gives undefined if it is now this rollout's, or else the key of the rollout that has it. */
  take(name: string, holder: Holder): string | undefined {
    const { uid } = holder.rollout.metadata;
    const recorded = this.#recorded.get(name).find(({ metadata }) => metadata.uid !== uid);
    const taken = this.#taken.get(name);
    if (taken && taken.rollout.metadata.uid !== uid) return keyOf(taken.rollout);
    if (recorded && !taken) return keyOf(recorded);
    this.#taken.set(name, holder);
    return undefined;
  }

  /** Gives whether it had any such. */
  release({ metadata }: StatefulRollout, isDone: (id: string) => boolean): boolean {
    const held = [...this.#taken].filter(([, { rollout, id }]) => rollout.metadata.uid === metadata.uid && isDone(id));
    return held.filter(([name]) => this.#taken.delete(name)).length > 0;
  }
}
