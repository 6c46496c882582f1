import { keyOf } from "../../index.ts";
import { closeDrains, type DrainServices } from "./close-drains.ts";
import { isHeldTooLong } from "./decisions/budget-wait.ts";
import { groupWaitOf } from "./decisions/group.ts";
import { drainsToBegin, type PlannedDrain, possibleDrains, recordOf } from "./decisions/new-drains.ts";
import { hasRestarted, mayFinish, shouldOpenToEviction, shouldUndo, stuckChangeOf } from "./decisions/open-drain.ts";
import { causeOfScaling, sizeChangeOf, timeLeftToStart } from "./decisions/size.ts";
import { isLeaving, podOf, type RolloutState } from "./decisions/state.ts";
import { NOTHING_SYNCED, type SyncResult } from "./decisions/status.ts";
import { drainRound } from "./drain-round.ts";
import { groupLockFor, type Locks } from "./locks.ts";
import { OtherBudgets } from "./other-budgets.ts";
import type { Reader } from "./reader.ts";
import type { Cause, DrainRecord, Spec, StatefulRollout } from "./resource.ts";
import type { ScaleDownTimers } from "./scale-down-timers.ts";
import type { RolledPod } from "./views.ts";

/** What a budget's lock is held for. The lock lasts a few requests, so a rollout that finds it taken soon tries again. */
const SPENDING_BUDGET = "spending";
const BUDGET_LOCK_RETRY = 1000;

interface SyncOptions extends DrainServices {
  rollout: StatefulRollout;
  spec: Spec;
  reader: Reader;
  locks: Locks;
  scaleDownTimers: ScaleDownTimers;
}

/**
 * Carries out the decisions for a rollout that is neither paused nor faulty: closes drains, scales, begins drains, and
 * removes drained pods, in that order. A sync never waits: whatever is not ready is left for the next reconcile.
 */
export class Sync {
  readonly #options: SyncOptions;
  readonly #result: SyncResult = { ...NOTHING_SYNCED };
  /** The first pod that someone else's budget has kept. */
  #podKeptByBudget: RolledPod | undefined;

  constructor(options: SyncOptions) {
    this.#options = options;
  }

  async run(): Promise<SyncResult> {
    const { spec, reader } = this.#options;
    await this.#closeDrains();
    const hasScaled = await this.#scaleOrBeginDrains();
    if (hasScaled) return this.#result;
    await this.#advanceDrains();
    if (this.#podKeptByBudget) {
      // The budget's status may be wrong, and then no event would end the wait.
      await reader.recountBudgets([this.#podKeptByBudget]);
      this.#requeueWithin(spec.drain.checkPeriod);
    }
    return this.#result;
  }

  async #closeDrains(): Promise<void> {
    const { rollout, spec, reader, store, context } = this.#options;
    const state = await this.#nextState();
    const hasWaitedTooLong = isHeldTooLong(rollout, spec, context.clock.now());
    await closeDrains(this.#options, state.members, (it) => shouldUndo(state, it, reader.budgets, hasWaitedTooLong));
    store.setMoves(state.ranking.moves);
  }

  /** Decides on the cache whether there is anything to do, and then again on what the server has. Gives whether it scaled. */
  async #scaleOrBeginDrains(): Promise<boolean> {
    const { spec, reader, writer } = this.#options;
    const cached = await this.#nextState();
    const agreedSize = await this.#unlessHookObjects(this.#sizeToSet(cached));
    if (agreedSize === undefined && this.#drainsToBegin(cached).length === 0) return false;

    await reader.readFromServer();
    const live = await this.#nextState();
    const { members } = live;
    const size = this.#sizeToSet(live);
    // The hook's agreement to a scale-down covers only the very pods that it was asked about.
    const isAgreed = size === agreedSize && members.replicas === cached.members.replicas;
    if (size !== undefined && (size > members.replicas || isAgreed)) {
      await writer.scale(members, size, causeOfScaling(spec, members.replicas, size));
      return true;
    }
    await reader.recountBudgets([...this.#drainingPods(), ...possibleDrains(live).map(({ pod }) => pod)]);
    await this.#begin(this.#drainsToBegin(live));
    return false;
  }

  /** A size that can be set now with no drain: a larger one, or one without the pods at the top that run nothing. */
  #sizeToSet(state: RolloutState): number | undefined {
    const { rollout, scaleDownTimers, context } = this.#options;
    const change = sizeChangeOf(state);
    switch (change.type) {
      case "grow":
        return change.size;
      case "addSparePod":
        return this.#mustWaitForGroup(state) ? undefined : change.size;
      case "waitForStatus":
        return undefined;
      case "none":
        scaleDownTimers.clear(rollout);
        return undefined;
      case "removeStoppedPods": {
        const waited = scaleDownTimers.waited(rollout, state.members.replicas, change.size, context.clock.elapsed());
        const timeLeft = timeLeftToStart(state, change.size, waited);
        if (timeLeft === 0) return change.size;
        this.#result.dueIn = timeLeft;
        return undefined;
      }
    }
  }

  /** A pod that runs nothing may still hold the only copy of some data, so the hook must agree to a smaller size. */
  async #unlessHookObjects(size: number | undefined): Promise<number | undefined> {
    const { spec, reader, hookRunner } = this.#options;
    const { members } = reader;
    if (size === undefined || size >= members.replicas) return size;
    const objection = await hookRunner.objectionToScaleDown(members, size);
    if (objection === undefined) return size;
    const message = `the StatefulSet stays at ${members.replicas} replicas, since the pods that would go cannot be drained: ${objection}`;
    this.#result.scaleDownRefusal = { reason: "PodMayHoldData", message };
    this.#requeueWithin(spec.drain.checkPeriod);
    return undefined;
  }

  #drainsToBegin(state: RolloutState): PlannedDrain[] {
    const { allowed, firstRefusal } = drainsToBegin(state, this.#options.reader.budgets, this.#mustWaitForGroup(state));
    if (firstRefusal) this.#noteKeptByBudget(firstRefusal.pod, firstRefusal.cause);
    return allowed;
  }

  async #begin(planned: PlannedDrain[]): Promise<void> {
    const { rollout, spec, store, context } = this.#options;
    const records = planned
      .filter((it) => it.runsNothing || this.#lockGroupFor(it))
      .map((it) => recordOf(it, rollout, spec, context.clock.now()));
    store.add(records);
    await store.save();
    for (const { pod, purpose, reasons } of records) {
      const why = purpose === "Remove" ? "the StatefulSet is shrinking" : reasons.join(", ");
      context.event("Normal", "DrainingPod", `Draining pod ${pod}: ${why}`);
    }
  }

  async #advanceDrains(): Promise<void> {
    const { rollout, reader, locks } = this.#options;
    const before = await this.#nextState();
    const { drained, undrained } = await this.#callHooks(before);
    const mayRemoveAny = drained.some((it) => mayFinish(before, it, []));
    if (mayRemoveAny) await reader.readFromServer();
    const state = await this.#nextState();
    // A container that has started since its check may have taken up work again.
    for (const it of drained) if (it.hook && hasRestarted(podOf(before, it), podOf(state, it))) undrained.add(it);
    try {
      const hasLocks = mayRemoveAny && this.#lockBudgets();
      if (mayRemoveAny) await reader.recountBudgets(this.#drainingPods());
      await this.#removeDrainedPods(state, hasLocks ? drained : [], undrained);
    } finally {
      locks.release(rollout, (heldFor) => heldFor === SPENDING_BUDGET);
    }
  }

  /** Gives the drains by their hook's answer. A drain whose hook was not called is in neither list. */
  async #callHooks(state: RolloutState): Promise<{ drained: DrainRecord[]; undrained: Set<DrainRecord> }> {
    const { store, hookRunner, writer, context } = this.#options;
    const drained: DrainRecord[] = [];
    const undrained = new Set<DrainRecord>();
    for await (const record of drainRound(store, context)) {
      const pod = podOf(state, record);
      if (!pod || isLeaving(state, record) || record.phase === "Undoing") continue;
      store.noteStuckChange(record, stuckChangeOf(state, record, pod, context.clock.now()));
      if (record.purpose === "Replace") await writer.markDraining(pod);
      const wasDrained = record.phase === "Drained";
      const isDrained = await hookRunner.advance(record, state.members);
      if (isDrained === false) undrained.add(record);
      if (!isDrained) continue;
      drained.push(record);
      if (!wasDrained) context.event("Normal", "DrainedPod", `Pod ${record.pod} is drained`);
    }
    return { drained, undrained };
  }

  /**
   * A drain that is in neither list had no call of its hook, or no lock on its budgets, in this sync. Its pod is not
   * removed now. If that pod is open to eviction and may still go, it stays open.
   */
  async #removeDrainedPods(state: RolloutState, drained: DrainRecord[], undrained: Set<DrainRecord>): Promise<void> {
    const { reader, store, writer, context } = this.#options;
    const budgets = new OtherBudgets(reader.budgets, state.members);
    const going: string[] = [];
    for (const record of store.drains) {
      await context.yieldIfBusy();
      const pod = podOf(state, record);
      if (!pod || isLeaving(state, record)) continue;
      const mayGo =
        record.phase === "Drained" &&
        !undrained.has(record) &&
        mayFinish(state, record, going) &&
        this.#spendBudget(budgets, pod, record) &&
        (record.wasDown || this.#lockGroupFor(record));
      if (!mayGo) {
        await writer.closeToEviction(record, pod);
        continue;
      }
      going.push(record.pod);
      if (!drained.includes(record)) continue;
      const wait = shouldOpenToEviction(state, record, pod) ? await writer.openToEviction(record, pod) : 0;
      if (wait > 0) {
        this.#requeueWithin(wait);
        continue;
      }
      const refusal = await writer.removePod(record, pod, state.members, budgets.guarding(pod).length > 0);
      this.#result.budgetWait ??= refusal;
      this.#result.hasRemovedPod ||= !refusal;
    }
  }

  /** Working out a state takes time in proportion to the pods, so other work may run first. */
  async #nextState(): Promise<RolloutState> {
    await this.#options.context.yieldIfBusy();
    return this.#options.reader.state();
  }

  #drainingPods(): RolledPod[] {
    const { store, reader } = this.#options;
    return store.drains.flatMap(({ pod }) => reader.members.named(pod) ?? []);
  }

  #mustWaitForGroup(state: RolloutState): boolean {
    this.#result.groupWait = groupWaitOf(state);
    return !!this.#result.groupWait;
  }

  /** Two rollouts of one group can sync at once, and each find the other at rest. Gives whether this one has the lock. */
  #lockGroupFor(drain: Pick<DrainRecord, "wasDown">): boolean {
    const { rollout, spec, locks } = this.#options;
    const heldFor = groupLockFor(drain);
    const group = spec.group && keyOf({ namespace: rollout.metadata.namespace, name: spec.group });
    const holder = group && locks.take(`${heldFor} ${group}`, { rollout, heldFor });
    if (holder) this.#result.groupWait = `rollout ${holder} goes first`;
    return !holder;
  }

  /** The server does not check a scale-down against a budget, so rollouts that share a budget count and act one at a time. */
  #lockBudgets(): boolean {
    const { rollout, reader, locks } = this.#options;
    const others = new OtherBudgets(reader.budgets, reader.members);
    const budgets = this.#drainingPods().flatMap((pod) => others.guarding(pod));
    const hasAll = budgets.every((it) => !locks.take(`budget ${keyOf(it)}`, { rollout, heldFor: SPENDING_BUDGET }));
    if (!hasAll) this.#requeueWithin(BUDGET_LOCK_RETRY);
    return hasAll;
  }

  /** Gives whether the budgets let the pod go. */
  #spendBudget(budgets: OtherBudgets, pod: RolledPod, { purpose }: DrainRecord): boolean {
    const refusal = budgets.take(pod, purpose);
    if (refusal) this.#noteKeptByBudget(pod, refusal);
    return !refusal;
  }

  #noteKeptByBudget(pod: RolledPod, cause: Cause): void {
    this.#result.budgetWait ??= cause;
    this.#podKeptByBudget ??= pod;
  }

  #requeueWithin(milliseconds: number): void {
    this.#result.dueIn = Math.min(this.#result.dueIn, milliseconds);
  }
}
