/** Takes away what would block drains and deletions, once no manager runs the rollouts. */
import { keyOf, type Manager, type ObjectContext, type Outcome, parseSettings } from "../../index.ts";
import { Budget, budgetOf, removeBudget } from "./budget.ts";
import { Caches } from "./caches.ts";
import { HookLimiter } from "./hook-limiter.ts";
import { isUnanswered, LIVENESS_CHECK, sendLivenessCheck } from "./liveness-check.ts";
import { Locks } from "./locks.ts";
import { hasOutgoingPods, type Release } from "./outgoing-pods.ts";
import { Reconciler, type Shared } from "./reconciler.ts";
import { FINALIZER, StatefulRollout } from "./resource.ts";
import { ScaleDownTimers } from "./scale-down-timers.ts";
import { rolloutSettings } from "./settings.ts";
import { RolledPod, RolledSet } from "./views.ts";

/** One check is not enough, since the manager that is being removed may live long enough to answer the first. */
const LIVENESS_CHECKS = 2;
const RETRY_PERIOD = 1000;

/** What became of one rollout. */
export interface Verdict {
  rollout: string;
  outcome: "attended" | "released" | "unfinished";
  message: string;
}

export interface CleanUp {
  isDone(): boolean;
  /** The list is complete only once the manager has stopped, since a rollout can be gone before its reconcile ends. */
  verdicts: Verdict[];
}

interface Progress {
  /** How many liveness checks have been sent whose answer counts. */
  checks: number;
  /** When the time to answer the last check ends, on the clock's `elapsed`. This is 0 before the first check. */
  until: number;
  isDone?: boolean;
}

/**
 * For each rollout that no manager answers for within `patience` milliseconds: deletes its budget, undoes its open
 * drains for up to twice that long, and removes its finalizer. An answer counts only once `changing` has no old pods.
 */
export function addCleanUp(manager: Manager, patience: number, changing?: Release): CleanUp {
  const caches = new Caches(manager, parseSettings(rolloutSettings, {}, "rollout"), RolledPod);
  const hookLimiter = new HookLimiter();
  const shared: Shared = {
    manager,
    caches,
    hookLimiter,
    locks: new Locks(caches.rollouts),
    scaleDownTimers: new ScaleDownTimers(),
    hooks: {},
  };
  const progress = new Map<string, Progress>();
  const verdicts: Verdict[] = [];
  const hasLeftovers = (rollout: StatefulRollout): boolean =>
    !!(rollout.metadata.finalizers?.includes(FINALIZER) || budgetOf(rollout, caches.budgetsBeside(rollout)));

  async function reconcile(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>): Promise<Outcome> {
    const { client, clock } = context;
    const state = progress.get(rollout.metadata.uid) ?? { checks: 0, until: 0 };
    const conclude = (outcome: Verdict["outcome"], message: string): void => {
      state.isDone = true;
      verdicts.push({ rollout: keyOf(rollout), outcome, message });
    };
    if (state.isDone || (state.until === 0 && !hasLeftovers(rollout))) return;
    progress.set(rollout.metadata.uid, state);
    if (clock.elapsed() < state.until) return { requeueAfter: state.until - clock.elapsed() };
    if (state.until === 0 || !isUnanswered(rollout)) {
      if (state.checks === LIVENESS_CHECKS)
        return conclude("attended", "another manager runs it, so it is left as it is");
      const isEarly = changing && (await hasOutgoingPods(changing, client));
      if (isEarly) {
        const line = `the clean-up of statefulrollout ${keyOf(rollout)} is waiting for the release's old pods to stop`;
        context.log.info({ release: changing.name }, line);
      }
      await sendLivenessCheck(rollout, client);
      if (!isEarly) state.checks++;
      state.until = clock.elapsed() + patience;
      return { requeueAfter: patience };
    }

    await removeBudget(rollout, caches.budgetsBeside(rollout), client);
    if (rollout.status?.drains?.length && clock.elapsed() < state.until + 2 * patience) {
      await new Reconciler(rollout, context, shared).undoDrains().finally(() => hookLimiter.forget(rollout));
      return { requeueAfter: RETRY_PERIOD };
    }
    await release(rollout, context);
    const open = rollout.status?.drains?.map(
      ({ pod, message }) => `the drain of pod ${pod} is not undone (${message ?? "its pod is still terminating"})`,
    );
    if (open?.length) conclude("unfinished", `its budget and finalizer are gone, but ${open.join(", and ")}`);
    else conclude("released", "its budget and finalizer are gone, and no drain is open");
  }

  manager
    .controller(StatefulRollout, { name: "rollout-clean-up", workers: 32, maxBackoff: "2s", timeout: 2 * patience })
    .reads(Budget)
    .reads(RolledSet)
    .reads(RolledPod)
    .reconcile(reconcile);

  const isOpen = (rollout: StatefulRollout): boolean => {
    const state = progress.get(rollout.metadata.uid);
    return state ? !state.isDone : hasLeftovers(rollout);
  };
  return { isDone: () => !caches.allRollouts().some(isOpen), verdicts };
}

/** Drains that could not be undone stay in the status, for the next manager to finish or undo. */
async function release(
  rollout: StatefulRollout,
  { client, setCondition }: ObjectContext<StatefulRollout>,
): Promise<void> {
  await setCondition({
    type: "Ready",
    status: "Unknown",
    reason: "NoManager",
    message: "no manager runs rollout-controller",
  });
  // The controller's rights do not include get, and an empty patch answers with the rollout as it is now.
  const live = await client.patch(StatefulRollout, rollout, { merge: {} });
  const finalizers = live.metadata.finalizers?.filter((it) => it !== FINALIZER) ?? [];
  const metadata = { finalizers, annotations: { [LIVENESS_CHECK]: null } };
  await client.patch(StatefulRollout, live, { merge: { metadata } }, { ifUnchanged: true });
}
