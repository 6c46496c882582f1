import {
  type ExclusiveJob,
  findCondition,
  InvalidSpecError,
  type Manager,
  type ObjectContext,
  type Outcome,
} from "../../index.ts";
import { keepBudget, removeBudget } from "./budget.ts";
import type { Caches } from "./caches.ts";
import { closeDrains, type DrainServices } from "./close-drains.ts";
import { objectionTo } from "./decisions/eligibility.ts";
import { conditionsOf, type Findings, findingsOf, NOTHING_SYNCED, stallOf } from "./decisions/status.ts";
import { DrainStore } from "./drain-store.ts";
import type { HookLimiter } from "./hook-limiter.ts";
import { HookRunner } from "./hook-runner.ts";
import { type CustomHooks, hookFor } from "./hooks/index.ts";
import type { Locks } from "./locks.ts";
import type { Members } from "./members.ts";
import { Reader } from "./reader.ts";
import { type Cause, type DrainRecord, type Spec, StatefulRollout } from "./resource.ts";
import type { ScaleDownTimers } from "./scale-down-timers.ts";
import { Sync } from "./sync.ts";
import { RolledSet } from "./views.ts";
import { Writer } from "./writer.ts";

const USUAL_CHECK_PERIOD = 10_000;

/** What the reconciles of all rollouts share. */
export interface Shared {
  manager: Manager;
  /** The clean-up has no job, since it acts only where no manager has answered. */
  job?: ExclusiveJob;
  caches: Caches;
  locks: Locks;
  hookLimiter: HookLimiter;
  scaleDownTimers: ScaleDownTimers;
  hooks: CustomHooks;
}

/** One reconcile: finds whether the rollout is to sync or to undo its drains, and writes the outcome to the status. */
export class Reconciler {
  readonly #rollout: StatefulRollout;
  readonly #shared: Shared;
  readonly #services: DrainServices;
  /** Undefined if the spec is invalid. */
  readonly #spec: Spec | undefined;
  /** Set if the spec is invalid, or the rollout is past a limit. */
  readonly #fault: Cause | undefined;

  constructor(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>, shared: Shared) {
    this.#rollout = rollout;
    this.#shared = shared;
    try {
      const spec = StatefulRollout.readSpec(rollout);
      // This throws if the spec names a custom hook that the manager lacks.
      hookFor(spec.drain, shared.hooks);
      this.#spec = spec;
      const excess = shared.caches.exceededLimitOf(rollout);
      if (excess) this.#fault = { reason: "TooLarge", message: excess };
    } catch (error) {
      if (!(error instanceof InvalidSpecError)) throw error;
      this.#fault = { reason: "InvalidSpec", message: error.message };
    }
    const store = new DrainStore(rollout, context);
    const hookRunner = new HookRunner({ ...shared, rollout, spec: this.#spec?.drain, store, context });
    const writer = new Writer({ rollout, rollouts: shared.caches.rollouts, store, context });
    this.#services = { store, hookRunner, writer, context };
  }

  get openDrains(): readonly DrainRecord[] {
    return this.#services.store.drains;
  }

  async run(): Promise<Outcome> {
    const rollout = this.#rollout;
    const { store, context } = this.#services;
    const findings = await this.#act();
    const { counts = { pending: [], pendingReplicas: 0 } } = findings;
    const conditions = conditionsOf(rollout, findings, context.clock.now());
    await store.save({ ...counts, conditions, observedGeneration: rollout.metadata.generation });
    const stall = stallOf(findings);
    const alreadyReported = findCondition(rollout.status?.conditions, "Stalled")?.message;
    if (stall && stall.message !== alreadyReported) context.event("Warning", stall.reason, stall.message);
    const checkIn = store.drains.length > 0 ? (this.#spec?.drain.checkPeriod ?? USUAL_CHECK_PERIOD) : Infinity;
    const wait = Math.min(findings.dueIn, checkIn);
    return { requeueAfter: Number.isFinite(wait) ? wait : undefined };
  }

  /** Only undoes the open drains, whatever the spec says. */
  async undoDrains(): Promise<void> {
    const { store } = this.#services;
    await this.#closeAllDrains(this.#shared.caches.cachedMembers(this.#rollout, store.statefulSet));
    await store.save();
  }

  async #act(): Promise<Findings> {
    const rollout = this.#rollout;
    const { caches } = this.#shared;
    const { store, hookRunner } = this.#services;
    const name = store.statefulSet;
    const members = caches.cachedMembers(rollout, name);
    const namesAnotherSet = name !== rollout.spec.statefulSet;
    const isDeleted = !!rollout.metadata.deletionTimestamp;
    const objection = objectionTo(rollout, { name, members, holder: caches.holderOf(rollout, name) ?? rollout });
    if (this.#spec && !this.#fault && members && !objection && !namesAnotherSet && !isDeleted)
      return this.#manage(this.#spec, members);

    await this.#closeAllDrains(members);
    const isDone = store.drains.length === 0;
    const fault = isDeleted ? undefined : this.#fault;
    // With no rollout to move the pods, our budget would block a node's drain for ever.
    if (isDone && (!fault || objection)) await this.#keepBudget(undefined);
    return {
      activity: { reason: "Undoing", message: "its open drains are being undone" },
      stalls: [fault, ...hookRunner.failures, objection].filter((it) => it !== undefined),
      dueIn: isDone && namesAnotherSet ? 0 : Infinity,
    };
  }

  async #manage(spec: Spec, members: Members): Promise<Findings> {
    const rollout = this.#rollout;
    const { manager, caches, locks, scaleDownTimers } = this.#shared;
    const { store, hookRunner, writer, context } = this.#services;
    const budgetClashes = await this.#keepBudget(spec.disruptionBudget ? members.set : undefined);
    const reader = new Reader({ rollout, spec, caches, store, context }, members);
    let result = NOTHING_SYNCED;
    if (spec.paused) {
      await this.#closeAllDrains(members);
    } else if (manager.dryRun) {
      // A hook cannot be told to pretend, so a dry run lists the order and stops there.
      for (const { pod, reasons } of reader.state().ranking.candidates)
        writer.explainReplacing(pod.metadata.name, reasons);
    } else {
      result = await new Sync({ ...this.#services, rollout, spec, reader, locks, scaleDownTimers }).run();
    }
    await context.yieldIfBusy();
    const faults = { hookFailures: hookRunner.failures, budgetClashes };
    return findingsOf(reader.state(), result, faults, context.clock.now());
  }

  async #closeAllDrains(members: Members | undefined): Promise<void> {
    const { store, context } = this.#services;
    if (store.drains.length === 0 || this.#shared.manager.dryRun) return;
    if (members) return closeDrains(this.#services, members, () => true);
    const { namespace } = this.#rollout.metadata;
    if (await context.client.find(RolledSet, { name: store.statefulSet, namespace })) return;
    // With the StatefulSet gone, a hook has nothing left that it may reach.
    for (const record of store.drains) {
      const { pod, memo = {} } = record;
      const message = `The StatefulSet is gone, so the drain of pod ${pod} was not cleaned up. Its hook noted ${JSON.stringify(memo)}`;
      store.remove(record);
      context.event("Warning", "DrainAbandoned", message);
    }
  }

  /** Keeps our budget over the pods of `set`, or with no set deletes it. Gives the clashes with the budgets of others. */
  async #keepBudget(set: RolledSet | undefined): Promise<Cause[]> {
    const { context } = this.#services;
    const known = this.#shared.caches.budgetsBeside(this.#rollout);
    if (set?.spec) return keepBudget(this.#rollout, set.spec, known, context);
    await removeBudget(this.#rollout, known, context.client);
    return [];
  }
}
