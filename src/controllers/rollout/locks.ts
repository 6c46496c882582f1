import { type Index, keyOf, type Watched } from "../../index.ts";
import type { DrainRecord, StatefulRollout } from "./resource.ts";

interface Holder {
  rollout: StatefulRollout;
  /** What the lock is held for: a drained pod's UID, the rollout's turn in its group, or the spending of a budget. */
  heldFor: string;
}

/**
 * Which of a group's two locks a drain needs. The drains of pods that are down have their own lock, since the holder
 * of the other lock may be waiting for those pods.
 */
export const groupLockFor = ({ wasDown }: Pick<DrainRecord, "wasDown">): string =>
  wasDown ? "pod-was-down" : "pod-was-up";

/**
 * Named locks, each of which one rollout has at a time, across all rollouts. A drain's lock is written in the drain's
 * record, which outlasts a restart. This class also remembers the locks just taken, which the cache does not show yet.
 */
export class Locks {
  readonly #recorded: Index<StatefulRollout>;
  readonly #taken = new Map<string, Holder>();

  constructor(rollouts: Watched<StatefulRollout>) {
    this.#recorded = rollouts.index(({ status }) => status?.drains?.flatMap(({ lock }) => lock ?? []));
    rollouts.onDelete((rollout) => this.release(rollout, () => true));
  }

  /** Gives undefined if the lock is now this rollout's, or else the key of the rollout that has the lock. */
  take(name: string, holder: Holder): string | undefined {
    const { uid } = holder.rollout.metadata;
    const recorded = this.#recorded.get(name).find(({ metadata }) => metadata.uid !== uid);
    const taken = this.#taken.get(name);
    if (taken && taken.rollout.metadata.uid !== uid) return keyOf(taken.rollout);
    if (recorded && !taken) return keyOf(recorded);
    this.#taken.set(name, holder);
    return undefined;
  }

  /** Releases the rollout's locks that `isDone` picks, and gives whether there were any. */
  release({ metadata }: StatefulRollout, isDone: (heldFor: string) => boolean): boolean {
    const done = [...this.#taken].filter(([, it]) => it.rollout.metadata.uid === metadata.uid && isDone(it.heldFor));
    for (const [name] of done) this.#taken.delete(name);
    return done.length > 0;
  }
}
