import type { Client, Clock, Logger } from "../../../index.ts";
import type { RolledPod, RolledSet } from "../views.ts";

/** A hook's answer that a step is not done yet. The text shows in the rollout's status. */
export interface Waiting {
  waiting: string;
}

/** What every call of a hook is given. */
export interface HookCall {
  readonly namespace: string;
  readonly statefulSet: RolledSet;
  /** The set's other pods that are ready. */
  readonly peers: RolledPod[];
  /** The rollout's `spec.drain.custom.parameters`. */
  readonly parameters: Readonly<Record<string, string>>;
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  /** Aborts when the call has taken 2 minutes, or the reconcile is cancelled. */
  readonly signal: AbortSignal;
}

/** The pods that a scale-down would remove, when none of them is running and so none can be drained. */
export interface StoppedPods extends HookCall {
  /** The size that the StatefulSet would have without these pods. */
  readonly replicas: number;
  /** The departing pods that exist. A pod that has been evicted may be missing, and still have a volume claim. */
  readonly pods: RolledPod[];
}

/** One pod's drain, as a hook sees it. */
export interface Drain extends HookCall {
  readonly name: string;
  readonly uid: string;
  /** The pod's address when the drain began. */
  readonly ip: string | undefined;
  /** Undefined once the pod has gone. */
  readonly pod: RolledPod | undefined;
  /** `Replace` if the pod will come back under its name, and `Remove` if the set is shrinking. */
  readonly purpose: "Replace" | "Remove";
  /** A container of the pod could not run before the hook had started, so the pod may be serving nothing. */
  readonly isStuck: boolean;
  /** What `remember` was given for this drain, by this manager or an earlier one. */
  readonly memo: Readonly<Record<string, string>>;
  /** Stores the values in the rollout's status. Store what an undo needs before you make the change. */
  remember(values: Record<string, string>): Promise<void>;
  /**
   * Takes a named lock, which one drain of any rollout has at a time, and keeps it until the drain ends.
   * Gives undefined once this drain has the lock, and until then a `Waiting` for the hook to return.
   */
  lock(name: string): Promise<Waiting | undefined>;
}

/**
 * Empties a pod before a rollout deletes it. Give hooks to `addRollouts` by name, and pick one in `spec.drain.custom`.
 *
 * A drain calls `start` until that step is done, and then `check`, at least every `spec.drain.checkPeriod`, until the
 * pod goes. The drain ends with `cleanUp` once the pod has gone, or with `undo` if the drain is called off.
 *
 * - Any call may be repeated, also by another manager after a restart. So keep a drain's state with `remember`, and
 *   not in variables. `start` is called again if a container of the pod restarts.
 * - A call that throws, or takes over 2 minutes, keeps the pod. The rollout is then stalled with the reason
 *   `HookFailed`, and the call is made again later.
 * - An outdated pod that is stuck and runs no container is as a rule replaced with no call of `start` or `check`.
 * - A dry run calls no hook.
 *
 * @example
 * const handOver: DrainHook = {
 *   async start({ ip, signal }) {
 *     const reply = await fetch(`http://${ip}:8080/drain`, { method: "POST", signal });
 *     if (!reply.ok) throw new Error(`POST /drain answered ${reply.status}`);
 *   },
 *   async check({ ip, signal }) {
 *     const reply = await fetch(`http://${ip}:8080/drain`, { signal });
 *     return reply.status === 204 || { waiting: "the pod still has clients" };
 *   },
 * };
 * addRollouts(manager, { hooks: { handOver } });
 */
export interface DrainHook {
  /** Begins to move the pod's work away. This step is called again for as long as it returns a `Waiting`. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that returns nothing must fit
  start?(drain: Drain): Waiting | undefined | void | Promise<Waiting | undefined | void>;
  /** Only `true` lets the pod go. */
  check(drain: Drain): boolean | Waiting | Promise<boolean | Waiting>;
  /**
   * Only `true` lets a scale-down remove pods that are not running. Without this step, such pods are kept if
   * they may hold data.
   *
   * @example
   * const replicated: DrainHook = {
   *   check: ({ peers }) => peers.length >= 2,
   *   checkStopped: ({ peers }) => peers.length >= 2 || { waiting: "fewer than two other copies are ready" },
   * };
   */
  checkStopped?(stopped: StoppedPods): boolean | Waiting | Promise<boolean | Waiting>;
  /** Called when the drain is dropped and the pod stays. `start` may have done all of its work, some or none. */
  undo?(drain: Drain): void | Promise<void>;
  /** Called once the pod has gone. */
  cleanUp?(drain: Drain): void | Promise<void>;
}
