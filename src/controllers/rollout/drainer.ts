import {
  ConflictError,
  type Context,
  formatDuration,
  type Manager,
  messageOf,
  type ObjectContext,
  readAs,
  TrimtabError,
  Veto,
} from "../../index.ts";
import type { Drain, DrainHook, Waiting } from "./hooks/hook.ts";
import { type CustomHooks, hookFor, hookKindOf } from "./hooks/index.ts";
import type { Ledger } from "./ledger.ts";
import type { Locks } from "./locks.ts";
import { isRunning, type Members, restartsOf } from "./members.ts";
import type { Hold } from "./ranking.ts";
import { type DrainRecord, type DrainSpec, drainShape, type StatefulRollout } from "./resource.ts";

const LONGEST_MESSAGE = 500;
const LONGEST_CALL = 120_000;

export interface DrainerSetup {
  manager: Manager;
  rollout: StatefulRollout;
  /** Undefined while the spec is invalid. */
  spec: DrainSpec | undefined;
  ledger: Ledger;
  locks: Locks;
  hooks: CustomHooks;
  context: ObjectContext<StatefulRollout>;
}

/** Calls the hooks for one pass, once for each drain, and notes in its record what came of that. */
export class Drainer {
  /** The calls that failed. */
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

  /** Gives whether the pod is drained, as of now. */
  async advance(record: DrainRecord, members: Members): Promise<boolean> {
    const pod = members.named(record.pod);
    const restarts = pod && restartsOf(pod);
    if (record.hook && record.restarts !== restarts) record.phase = "Starting";
    const isDrained = await this.#call(record, members, async (hook, drain) => {
      if (record.isStuck && isUntouched(record) && pod && !isRunning(pod)) return true;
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
  close(record: DrainRecord, members: Members, step: "undo" | "cleanUp"): Promise<boolean> {
    return this.#call(record, members, async (hook, drain) => {
      await hook[step]?.(drain);
      return true;
    });
  }

  async #call(
    record: DrainRecord,
    members: Members,
    act: (hook: DrainHook, drain: Drain) => Promise<boolean>,
  ): Promise<boolean> {
    const { manager, context, hooks, spec: current } = this.#setup;
    if (!record.hook) return true;
    // A hook acts outside the cluster, where no fence on our writes can stop it.
    if (!manager.isLeading) throw new Veto();
    try {
      // The present settings win, so that a mistyped port can be corrected in the middle of a drain.
      const spec = current && !this.isSuperseded(record) ? current : recordedSpecOf(record);
      const hook = hookFor(spec, hooks) as DrainHook;
      return await withinLimit(context, (signal) => act(hook, this.#drainOf(record, members, spec, signal)));
    } catch (error) {
      if (error instanceof ConflictError || error instanceof Veto) throw error;
      record.message = messageOf(error).slice(0, LONGEST_MESSAGE);
      this.failures.push({ reason: "HookFailed", message: `pod ${record.pod}: ${record.message}` });
      context.log.warn({ pod: record.pod, error: record.message }, "a drain hook failed");
      return false;
    }
  }

  #drainOf(record: DrainRecord, members: Members, spec: DrainSpec, signal: AbortSignal): Drain {
    const { rollout, ledger, locks, context } = this.#setup;
    const { client, clock, log } = context;
    const { pod: name, uid, ip, purpose, isStuck = false } = record;
    const write = async (change: Partial<DrainRecord>): Promise<void> => {
      signal.throwIfAborted();
      Object.assign(record, change);
      await ledger.save();
    };
    return {
      name,
      uid,
      ip,
      purpose,
      isStuck,
      client,
      clock,
      log,
      signal,
      namespace: rollout.metadata.namespace ?? "",
      pod: members.pods.find(({ metadata }) => metadata.uid === uid),
      statefulSet: members.set,
      peers: members.pods.filter((it) => it.metadata.uid !== uid && members.untilAvailable(it) < Infinity),
      parameters: spec.custom?.parameters ?? {},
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

function messageIn(answer: unknown): string | undefined {
  const { waiting } = Object(answer) as Partial<Waiting>;
  return waiting === undefined ? undefined : String(waiting).slice(0, LONGEST_MESSAGE);
}

function recordedSpecOf({ hook }: DrainRecord): DrainSpec {
  return readAs(drainShape, hook, "status.drains.hook");
}

/** A hook that ignores its signal must not keep the worker, nor keep the status from saying so. */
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
