import { keyOf } from "../../index.ts";
import { MOST_CALLERS } from "./limits.ts";
import type { StatefulRollout } from "./resource.ts";

/** The keys of one namespace's rollouts. `waiting` is in order of arrival. */
interface Line {
  calling: Set<string>;
  waiting: Set<string>;
}

/**
 * Limits how many rollouts of a namespace call their hooks at once. A hook's call holds no worker, so nothing else
 * bounds the connections and memory that one namespace can take.
 */
export class HookLimiter {
  /** By namespace. */
  readonly #lines = new Map<string | undefined, Line>();

  /** Whether the rollout may call its hook until `leave`. If not, the rollout now waits in line. */
  enter(rollout: StatefulRollout): boolean {
    const { namespace } = rollout.metadata;
    const line = this.#lines.get(namespace) ?? { calling: new Set(), waiting: new Set() };
    const key = keyOf(rollout);
    const mayCall = line.calling.has(key) || line.calling.size < MOST_CALLERS;
    this.#lines.set(namespace, line);
    (mayCall ? line.calling : line.waiting).add(key);
    return mayCall;
  }

  /** Ends the rollout's turn, if it has one. Gives the key of the next rollout in line, which the caller must queue. */
  leave(rollout: StatefulRollout): string | undefined {
    const line = this.#lines.get(rollout.metadata.namespace);
    if (!line?.calling.delete(keyOf(rollout))) return undefined;
    const [next] = line.waiting;
    if (next) {
      line.waiting.delete(next);
      line.calling.add(next);
    }
    if (line.calling.size === 0) this.#lines.delete(rollout.metadata.namespace);
    return next;
  }

  /** As `leave`, for a rollout that has been deleted. */
  forget(rollout: StatefulRollout): string | undefined {
    this.#lines.get(rollout.metadata.namespace)?.waiting.delete(keyOf(rollout));
    return this.leave(rollout);
  }
}
