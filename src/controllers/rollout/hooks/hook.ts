import type { Client, Clock, Logger } from "../../../index.ts";
import type { RolledPod, RolledSet } from "../views.ts";

/** Not yet. The text shows in the rollout's status. */
export interface Waiting {
  waiting: string;
}

/** What every call of a hook is given. */
export interface HookCall {
  readonly namespace: string;
  readonly statefulSet: RolledSet;
  /** The set's other pods that are ready. */
  readonly peers: RolledPod[];
  /** From `spec.drain.custom`. */
  readonly parameters: Readonly<Record<string, string>>;
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** The pods that a scale-down would remove, when none of them is running and so none can be drained. */
export interface StoppedPods extends HookCall {
  /** The size that the StatefulSet would have without them. */
  readonly replicas: number;
  /** Those that exist. One that has been evicted may be missing, and still have a volume claim. */
  readonly pods: RolledPod[];
}

/** One pod's drain, as a hook sees it. */
export interface Drain extends HookCall {
  readonly name: string;
  readonly uid: string;
  /** The pod's, when the drain began. */
  readonly ip: string | undefined;
  /** Undefined once it has gone. */
  readonly pod: RolledPod | undefined;
  /** Replace: it will come back under its name. Remove: the set is shrinking. */
  readonly purpose: "Replace" | "Remove";
  /** A container of it could not run when the drain began, so it may be serving nothing. */
  readonly isStuck: boolean;
  /** What `remember` was given for this drain, by this manager or an earlier one. */
  readonly memo: Readonly<Record<string, string>>;
  /** Stores these in the rollout's status. Call it before the change that they would be needed to undo. */
  remember(values: Record<string, string>): Promise<void>;
  /** Takes a name that only one drain of any rollout has at a time, until its end. Gives undefined once it has it. */
  lock(name: string): Promise<Waiting | undefined>;
}

type Answer<T> = T | Promise<T>;

/** Empties a pod before it is deleted. Any call may be repeated, and one that throws is made again later. */
export interface DrainHook {
  /** Begins to move the pod's work away. It is called until it gives no `Waiting`. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that returns nothing must fit
  start?(drain: Drain): Answer<Waiting | undefined | void>;
  /** Only `true` lets the pod go. */
  check(drain: Drain): Answer<boolean | Waiting>;
  /**
   * Only `true` lets a scale-down remove pods that are not running. Without this step, they are kept if they may hold data.
   *
   * @example
   * checkStopped: async ({ peers }) => (await hasEveryShard(peers)) || { waiting: "a shard has no other copy" },
   */
  checkStopped?(stopped: StoppedPods): Answer<boolean | Waiting>;
  /** The drain is dropped, and the pod stays. `start` may have done all of its work, some or none. */
  undo?(drain: Drain): Answer<void>;
  /** The pod has gone. */
  cleanUp?(drain: Drain): Answer<void>;
}
