import {
  ConflictError,
  type Context,
  type ExclusiveJob,
  formatDuration,
  type Manager,
  messageOf,
  type ObjectContext,
  readAs,
  TrimtabError,
  Veto,
} from "../../index.ts";
import type { Callers } from "./hook-limiter.ts";
import type { Drain, DrainHook, HookCall, StoppedPods, Waiting } from "./hooks/hook.ts";
import { type CustomHooks, hookFor, hookKindOf } from "./hooks/index.ts";
import { asStopped, checkHoldsNothing, isSafeToReplace } from "./hooks/stopped-pods.ts";
import type { Ledger } from "./drain-store.ts";
import type { Locks } from "./locks.ts";
import { isRunning, type Members, restartsOf } from "./members.ts";
import type { Hold } from "./decisions/ranking.ts";
import { type DrainRecord, type DrainSpec, drainShape, type StatefulRollout } from "./resource.ts";

const LONGEST_MESSAGE = 500;
const LONGEST_CALL = 120_000;
/** After this long, the drains that have not had their call wait for the next reconcile. */
const LONGEST_ROUND = 60_000;
const CROWDED = "other rollouts of its namespace are calling their hooks";

export interface DrainerSetup {
  manager: Manager;
  job?: ExclusiveJob;
  rollout: StatefulRollout;
  /** Undefined while the spec is invalid. */
  spec: DrainSpec | undefined;
  ledger: Ledger;
  locks: Locks;
  callers: Callers;
  hooks: CustomHooks;
  context: ObjectContext<StatefulRollout>;
}

/** Calls the hooks for one pass, once for each drain, and notes in its record what came of that. */
export class Drainer {
  /** The calls that failed, or that keep a pod which cannot be drained. */
  readonly failures: Hold[] = [];
  readonly #setup: DrainerSetup;

  constructor(setup: DrainerSetup) {
    this.#setup = setup;
  }

  /** Whether the spec has gone over to another hook since this drain began. */
  isSuperseded(record: DrainRecord): boolean {
    const { spec } = this.#setup;
    return !!spec && hookKindOf(spec) !== (record.hook && hookKindOf(recordedSpecOf(record)));
  }

  /** The open drains, for as long as there is time. Those that are left over come first in the next round. */
  async *round(): AsyncGenerator<DrainRecord> {
    const { ledger, context } = this.#setup;
    const [began, records] = [context.clock.elapsed(), ledger.drains];
    for (const [at, record] of records.entries()) {
      await context.yieldIfBusy();
      if (context.clock.elapsed() - began < LONGEST_ROUND) yield record;
      else {
        const left = records.slice(at);
        ledger.drains = [...left, ...ledger.drains.filter((it) => !left.includes(it))];
        return;
      }
    }
  }

  /** Gives whether the pod is drained, as of now, or undefined if its hook could not be called yet. */
  async advance(record: DrainRecord, members: Members): Promise<boolean | undefined> {
    const pod = members.named(record.pod);
    const restarts = pod && restartsOf(pod);
    if (record.hook && record.restarts !== restarts) record.phase = "Starting";
    const isDrained = await this.#callFor(record, members, async (hook, drain) => {
      if (isUntouched(record) && pod && this.#risksData(record, members)) {
        const answer = await checkStopped(hook, asStopped(drain));
        if (answer === true) return true;
        if (!isRunning(pod)) {
          record.message = messageIn(answer) ?? "its hook does not let it go";
          const message = `departing pod ${record.pod} cannot be drained, and is not replaced: ${record.message}`;
          this.failures.push({ reason: "PodMayHoldData", message });
          return false;
        }
      }
      if (isUntouched(record) && pod && !isRunning(pod)) {
        if (record.purpose === "Remove") {
          const answer = await checkStopped(hook, asStopped(drain));
          record.message = messageIn(answer);
          return answer === true;
        }
        if (record.isStuck) return true;
      }
      if (record.phase === "Starting") {
        record.message = messageIn(await hook.start?.(drain));
        if (record.message !== undefined) return false;
        record.restarts = restarts;
      }
      record.phase = "Draining";
      const answer = await hook.check(drain);
      record.message = messageIn(answer);
      return answer === true;
    });
    if (isDrained) record.phase = "Drained";
    return isDrained;
  }

  /** Gives whether it is done. */
  async close(record: DrainRecord, members: Members, step: "undo" | "cleanUp"): Promise<boolean> {
    const isDone = await this.#callFor(record, members, async (hook, drain) => {
      await hook[step]?.(drain);
      return true;
    });
    return isDone === true;
  }

  /** Why the set must not shrink to this size yet, when none of the pods that would go is running. */
  async objectionToStopped(members: Members, replicas: number): Promise<string | undefined> {
    const { spec, hooks, callers, rollout } = this.#setup;
    const hook = spec && hookFor(spec, hooks);
    if (!hook) return undefined;
    if (!callers.enter(rollout)) return CROWDED;
    const pods = members.past(replicas);
    const outcome = await this.#call(undefined, (signal) =>
      checkStopped(hook, { ...this.#basicsOf(members, spec, signal), replicas, pods }),
    );
    if ("failure" in outcome) return outcome.failure;
    return outcome.answer === true ? undefined : (messageIn(outcome.answer) ?? "its hook does not let them go");
  }

  /** A stuck pod is as a rule replaced undrained. That must not take what a scale-down would keep it for. */
  #risksData({ pod: name, purpose, isStuck }: DrainRecord, members: Members): boolean {
    const pod = members.named(name);
    const isDeparting = !members.keeps(name, this.#setup.rollout.spec.replicas);
    return purpose === "Replace" && !!isStuck && isDeparting && !!pod && !isSafeToReplace(pod, members.set);
  }

  async #callFor(
    record: DrainRecord,
    members: Members,
    act: (hook: DrainHook, drain: Drain) => Promise<boolean>,
  ): Promise<boolean | undefined> {
    const { rollout, callers, hooks, spec: current } = this.#setup;
    if (!record.hook) return true;
    if (!callers.enter(rollout)) {
      record.message ??= CROWDED;
      return undefined;
    }
    const outcome = await this.#call(record.pod, (signal) => {
      // The present settings win, so that a mistyped port can be corrected in the middle of a drain.
      const spec = current && !this.isSuperseded(record) ? current : recordedSpecOf(record);
      return act(hookFor(spec, hooks) as DrainHook, this.#drainOf(record, members, spec, signal));
    });
    if ("answer" in outcome) return outcome.answer;
    record.message = outcome.failure;
    this.failures.push({ reason: "HookFailed", message: `pod ${record.pod}: ${record.message}` });
    return false;
  }

  async #call<T>(
    pod: string | undefined,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<{ answer: T } | { failure: string }> {
    const { manager, job, context } = this.#setup;
    // A hook acts outside the cluster, where no fence on our writes can stop it.
    if (!manager.isLeading || job?.standsDownBecause) throw new Veto();
    try {
      return { answer: await context.withoutWorker(withinLimit(context, work)) };
    } catch (error) {
      if (error instanceof ConflictError || error instanceof Veto) throw error;
      const failure = messageOf(error).slice(0, LONGEST_MESSAGE);
      context.log.warn({ pod, error: failure }, "a drain hook failed");
      return { failure };
    }
  }

  #basicsOf(members: Members, spec: DrainSpec, signal: AbortSignal, uid?: string): HookCall {
    const { client, clock, log } = this.#setup.context;
    return {
      client: client.with({ signal }),
      clock,
      log,
      signal,
      namespace: this.#setup.rollout.metadata.namespace ?? "",
      statefulSet: members.set,
      peers: members.pods.filter((it) => it.metadata.uid !== uid && members.untilAvailable(it) < Infinity),
      parameters: spec.custom?.parameters ?? {},
    };
  }

  #drainOf(record: DrainRecord, members: Members, spec: DrainSpec, signal: AbortSignal): Drain {
    const { rollout, ledger, locks } = this.#setup;
    const { pod: name, uid, ip, purpose } = record;
    // A hook may skip the drain of a pod that it is told is stuck.
    const isStuck = !!record.isStuck && !this.#risksData(record, members);
    const write = async (change: Partial<DrainRecord>): Promise<void> => {
      signal.throwIfAborted();
      Object.assign(record, change);
      await ledger.save();
    };
    return {
      ...this.#basicsOf(members, spec, signal, uid),
      name,
      uid,
      ip,
      purpose,
      isStuck,
      pod: members.pods.find(({ metadata }) => metadata.uid === uid),
      get memo() {
        return record.memo ?? {};
      },
      remember: (values) => write({ memo: { ...record.memo, ...values } }),
      async lock(lock) {
        const isOurs = ledger.drains.some((it) => it !== record && it.lock === lock);
        const holder =
          record.lock === lock ? undefined : isOurs ? "this rollout" : locks.take(lock, { rollout, id: uid });
        if (holder) return { waiting: `another drain, of ${holder}, goes first` };
        await write({ lock });
        return undefined;
      },
    };
  }
}

/** Its hook has not started, and has noted nothing. */
export const isUntouched = ({ restarts, memo }: DrainRecord): boolean => restarts === undefined && !memo;

async function checkStopped(hook: DrainHook, stopped: StoppedPods): Promise<boolean | Waiting> {
  return hook.checkStopped ? hook.checkStopped(stopped) : checkHoldsNothing(stopped);
}

function messageIn(answer: unknown): string | undefined {
  const { waiting } = Object(answer) as Partial<Waiting>;
  return waiting === undefined ? undefined : String(waiting).slice(0, LONGEST_MESSAGE);
}

function recordedSpecOf({ hook }: DrainRecord): DrainSpec {
  return readAs(drainShape, hook, "status.drains.hook");
}

/** A hook that ignores its signal must not keep the rollout waiting, nor keep the status from saying so. */
function withinLimit<T>({ clock, signal }: Context, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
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
