import {
  ConflictError,
  type Context,
  type ExclusiveJob,
  formatDuration,
  keyOf,
  type Manager,
  messageOf,
  type ObjectContext,
  TrimtabError,
  Veto,
} from "../../index.ts";
import { isSuperseded, isUntouched, recordedSpecOf, risksData } from "./decisions/open-drain.ts";
import type { DrainStore } from "./drain-store.ts";
import type { HookLimiter } from "./hook-limiter.ts";
import type { Drain, DrainHook, HookCall, StoppedPods, Waiting } from "./hooks/hook.ts";
import { type CustomHooks, hookFor } from "./hooks/index.ts";
import { asStopped, checkHoldsNothing } from "./hooks/stopped-pods.ts";
import type { Locks } from "./locks.ts";
import { isRunning, type Members, restartsOf } from "./members.ts";
import type { Cause, DrainRecord, DrainSpec, StatefulRollout } from "./resource.ts";

const LONGEST_MESSAGE = 500;
const LONGEST_CALL = 120_000;
const TOO_MANY_CALLERS = "other rollouts of its namespace are calling their hooks";

interface HookRunnerOptions {
  manager: Manager;
  job?: ExclusiveJob;
  rollout: StatefulRollout;
  /** Undefined while the spec is invalid. */
  spec: DrainSpec | undefined;
  store: DrainStore;
  locks: Locks;
  hookLimiter: HookLimiter;
  hooks: CustomHooks;
  context: ObjectContext<StatefulRollout>;
}

/** Calls a rollout's hooks during one reconcile, and has the store note what came of each call. */
export class HookRunner {
  readonly #options: HookRunnerOptions;
  readonly #failures: Cause[] = [];

  constructor(options: HookRunnerOptions) {
    this.#options = options;
  }

  /** The calls that failed, and those that keep a pod which cannot be drained. */
  get failures(): readonly Cause[] {
    return this.#failures;
  }

  /** Gives whether the pod is drained, as of now, or undefined if its hook could not be called yet. */
  async advance(record: DrainRecord, members: Members): Promise<boolean | undefined> {
    const { store } = this.#options;
    const pod = members.named(record.pod);
    const restarts = pod && restartsOf(pod);
    if (record.hook && record.restarts !== restarts) store.setPhase(record, "Starting");
    const isDrained = await this.#callFor(record, members, async (hook, drain) => {
      if (isUntouched(record) && pod && this.#risksData(record, members)) {
        const answer = await checkStopped(hook, asStopped(drain));
        if (answer === true) return true;
        if (!isRunning(pod)) {
          store.setMessage(record, messageIn(answer) ?? "its hook does not let it go");
          const message = `departing pod ${record.pod} cannot be drained, and is not replaced: ${record.message}`;
          this.#failures.push({ reason: "PodMayHoldData", message });
          return false;
        }
      }
      if (isUntouched(record) && pod && !isRunning(pod)) {
        if (record.purpose === "Remove") {
          const answer = await checkStopped(hook, asStopped(drain));
          store.setMessage(record, messageIn(answer));
          return answer === true;
        }
        if (record.isStuck) return true;
      }
      if (record.phase === "Starting") {
        store.setMessage(record, messageIn(await hook.start?.(drain)));
        if (record.message !== undefined) return false;
        store.noteHookStarted(record, restarts);
      }
      store.setPhase(record, "Draining");
      const answer = await hook.check(drain);
      store.setMessage(record, messageIn(answer));
      return answer === true;
    });
    if (isDrained) store.setPhase(record, "Drained");
    return isDrained;
  }

  /** Gives whether the step is done. */
  async close(record: DrainRecord, members: Members, step: "undo" | "cleanUp"): Promise<boolean> {
    const isDone = await this.#callFor(record, members, async (hook, drain) => {
      await hook[step]?.(drain);
      return true;
    });
    return isDone === true;
  }

  /** Why the StatefulSet must not shrink to this size yet, when none of the pods that would go is running. */
  async objectionToScaleDown(members: Members, replicas: number): Promise<string | undefined> {
    const { spec, hooks, hookLimiter, rollout } = this.#options;
    const hook = spec && hookFor(spec, hooks);
    if (!hook) return undefined;
    if (!hookLimiter.enter(rollout)) return TOO_MANY_CALLERS;
    const pods = members.past(replicas);
    const outcome = await this.#call(undefined, (signal) =>
      checkStopped(hook, { ...this.#hookCallOf(members, spec, signal), replicas, pods }),
    );
    if ("failure" in outcome) return outcome.failure;
    return outcome.answer === true ? undefined : (messageIn(outcome.answer) ?? "its hook does not let them go");
  }

  #risksData(record: DrainRecord, members: Members): boolean {
    return risksData(record, members, this.#options.rollout.spec.replicas);
  }

  /** Gives true for a drain that has no hook, false if the hook failed, and undefined if it could not be called yet. */
  async #callFor(
    record: DrainRecord,
    members: Members,
    act: (hook: DrainHook, drain: Drain) => Promise<boolean>,
  ): Promise<boolean | undefined> {
    const { rollout, store, hookLimiter, hooks, spec: current } = this.#options;
    if (!record.hook) return true;
    if (!hookLimiter.enter(rollout)) {
      store.setMessage(record, record.message ?? TOO_MANY_CALLERS);
      return undefined;
    }
    const outcome = await this.#call(record.pod, (signal) => {
      // The present settings win, so that a mistyped port can be corrected in the middle of a drain.
      const spec = current && !isSuperseded(record, current) ? current : recordedSpecOf(record);
      return act(hookFor(spec, hooks) as DrainHook, this.#drainOf(record, members, spec, signal));
    });
    if ("answer" in outcome) return outcome.answer;
    store.setMessage(record, outcome.failure);
    this.#failures.push({ reason: "HookFailed", message: `pod ${record.pod}: ${outcome.failure}` });
    return false;
  }

  async #call<T>(
    pod: string | undefined,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<{ answer: T } | { failure: string }> {
    const { manager, job, rollout, context } = this.#options;
    // A hook acts outside the cluster, where the client's check that this manager leads cannot stop it.
    if (!manager.isLeading || job?.standsDownBecause) throw new Veto();
    try {
      return { answer: await context.withoutWorker(withTimeLimit(context, work)) };
    } catch (error) {
      if (error instanceof ConflictError || error instanceof Veto) throw error;
      const failure = messageOf(error).slice(0, LONGEST_MESSAGE);
      const subject = pod ? `pod ${pod}` : "the stopped pods of a scale-down";
      const line = `the drain hook of statefulrollout ${keyOf(rollout)} failed for ${subject}`;
      context.log.warn({ pod, error: failure }, line);
      return { failure };
    }
  }

  /** `uid` is that of the pod being drained, which is left out of `peers`. */
  #hookCallOf(members: Members, spec: DrainSpec, signal: AbortSignal, uid?: string): HookCall {
    const { client, clock, log } = this.#options.context;
    return {
      client: client.with({ signal }),
      clock,
      log,
      signal,
      namespace: this.#options.rollout.metadata.namespace ?? "",
      statefulSet: members.set,
      peers: members.pods.filter((it) => it.metadata.uid !== uid && members.untilAvailable(it) < Infinity),
      parameters: spec.custom?.parameters ?? {},
    };
  }

  #drainOf(record: DrainRecord, members: Members, spec: DrainSpec, signal: AbortSignal): Drain {
    const { rollout, store, locks } = this.#options;
    const { pod: name, uid, ip, purpose } = record;
    // A hook may skip the drain of a pod that it is told is stuck.
    const isStuck = !!record.isStuck && !this.#risksData(record, members);
    return {
      ...this.#hookCallOf(members, spec, signal, uid),
      name,
      uid,
      ip,
      purpose,
      isStuck,
      pod: members.pods.find(({ metadata }) => metadata.uid === uid),
      get memo() {
        return record.memo ?? {};
      },
      async remember(values) {
        signal.throwIfAborted();
        store.addToMemo(record, values);
        await store.save();
      },
      async lock(lock) {
        if (record.lock !== lock) {
          const isHeldHere = store.drains.some((it) => it !== record && it.lock === lock);
          const holder = isHeldHere ? "this rollout" : locks.take(lock, { rollout, heldFor: uid });
          if (holder) return { waiting: `another drain, of ${holder}, goes first` };
        }
        signal.throwIfAborted();
        store.noteLock(record, lock);
        await store.save();
        return undefined;
      },
    };
  }
}

async function checkStopped(hook: DrainHook, stopped: StoppedPods): Promise<boolean | Waiting> {
  return hook.checkStopped ? hook.checkStopped(stopped) : checkHoldsNothing(stopped);
}

function messageIn(answer: unknown): string | undefined {
  const { waiting } = Object(answer) as Partial<Waiting>;
  return waiting === undefined ? undefined : String(waiting).slice(0, LONGEST_MESSAGE);
}

/** A hook that ignores its signal must not keep the rollout waiting, nor keep the status from reporting the failure. */
function withTimeLimit<T>({ clock, signal }: Context, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const call = new AbortController();
  const late = (): Error => new TrimtabError(`the hook did not return in ${formatDuration(LONGEST_CALL)}`);
  const timer = clock.after(LONGEST_CALL, () => call.abort(late()));
  signal.addEventListener("abort", () => call.abort(signal.reason));
  return new Promise<T>((resolve, reject) => {
    signal.throwIfAborted();
    call.signal.addEventListener("abort", () => reject(call.signal.reason));
    work(call.signal).then(resolve, reject);
  }).finally(() => timer.cancel());
}
