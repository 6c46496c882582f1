/** The controller that PoolSets and YurtAppDaemons share. Either is called the owner of its workloads. */
import {
  type Controller,
  controllerOf,
  generationChanged,
  InvalidSpecError,
  type Kind,
  type KubeObject,
  keyOf,
  type Manager,
  messageOf,
  type ObjectContext,
  type Outcome,
  OwnerDeletedError,
  tuningOf,
  Veto,
} from "../../index.ts";
import { Batch } from "./batch.ts";
import { Claim } from "./claims.ts";
import type { DesiredState } from "./comparison.ts";
import { checkSize, LARGEST_SPEC } from "./limits.ts";
import { PooledNode } from "./members.ts";
import { revisionName } from "./names.ts";
import { type CachedComparison, plan } from "./plan.ts";
import { labelKeyOf, NoNodePoolsError, nodePoolsIn, OPENYURT, type Pools } from "./pools.ts";
import { removeWorkloads } from "./removals.ts";
import { Revision, Revisions } from "./revisions.ts";
import type { PoolSettings } from "./settings.ts";
import { type PoolReport, statusesOf } from "./statuses.ts";
import { Subscriptions } from "./subscriptions.ts";
import { updateWorkloads } from "./updates.ts";
import { KINDS, type Workload } from "./workload.ts";
import { Writer } from "./writer.ts";

/**
 * A reconcile walks every pool. So a large owner gathers changes for this many milliseconds a pool before it is
 * reconciled, which keeps the total work linear in the pools.
 */
const GATHERING_TIME = 2;
const FEW_POOLS = 25;
/** Reading this much of a spec takes about as long as walking a pool. */
const SIZE_OF_A_POOL = 4096;
const LONGEST_REFUSAL = 2000;
/** The status of a large owner is a costly write, so an owner that has more to do reports only this often. */
const PROGRESS_PERIOD = 10_000;
const RECHECK_AFTER = 1000;
const NODE_POOL_RETRY = "30s";

/** What a reconcile found. With a refusal, nothing was changed. */
export type Findings =
  | { refusal: { reason: string; message: string } }
  | { desired: DesiredState; revision: string; pools: PoolReport[]; unmatched: string[] };

/** What one reconcile of an owner leaves for the next. Nothing here is needed after a restart. */
interface OwnerState {
  /** The cost of a reconcile, in pools. */
  cost: number;
  comparisons: Map<string, CachedComparison>;
  failures: Map<string, unknown>;
  /** When the owner's status was last written, on the clock's `elapsed`. */
  reportedAt?: number;
}

/** Another program that has a controller for the same kind of owner. */
export interface Rival<Owner> {
  /** Whether there is a sign that the other program serves this owner now. */
  mayServe(owner: Owner): boolean;
  /** Gives the milliseconds to leave the owner alone for, or 0 once we may serve the owner. */
  waitBeforeActing(owner: Owner, context: ObjectContext<Owner>): Promise<number>;
}

/** What differs between the kinds of owner. */
export interface OwnerAdapter<Owner extends KubeObject & { spec?: unknown }> {
  name: string;
  kind: Kind<Owner>;
  /** A label that all the workloads of this kind of owner have. */
  label: string;
  rival?: Rival<Owner> | undefined;
  /** Throws an InvalidSpecError. */
  desiredStateOf(owner: Owner): DesiredState;
  report(owner: Owner, findings: Findings, context: ObjectContext<Owner>): Promise<void>;
}

export function addOwnerController<Owner extends KubeObject & { spec?: unknown }>(
  manager: Manager,
  pools: Pools,
  queue: PoolSettings["queue"],
  adapter: OwnerAdapter<Owner>,
): Controller {
  const { clock } = manager;
  const owners = manager.watch(manager.inShard(adapter.kind));
  const revisions = new Revisions(manager);
  const views = Object.values(KINDS).map((kind) => kind.where({ labels: adapter.label }));
  const orphansKey = ({ metadata }: KubeObject): string => `orphans in ${metadata.namespace}`;
  const indexes = views.map((view) => manager.watch(view).index((it) => controllerOf(it)?.uid ?? orphansKey(it)));
  /** By owner's key. */
  const ownerStates = new Map<string, OwnerState>();
  const subscriptions = new Subscriptions();
  const batches = new Set<Batch>();

  function workloadsOf(owner: Owner, desired: DesiredState): Workload[] {
    const own = indexes.flatMap((index) => index.get(owner.metadata.uid));
    const other = own.find(({ kind, metadata }) => kind !== desired.kind && !metadata.deletionTimestamp);
    if (other) {
      throw new InvalidSpecError(
        `the workload's kind cannot change to ${desired.kind} while ${other.kind} ${other.metadata.name} exists: delete that first`,
      );
    }
    const orphans = indexes.flatMap((index) => index.get(orphansKey(owner)));
    const adoptable = orphans.filter((it) => !it.metadata.deletionTimestamp);
    return [...own, ...adoptable].filter((it) => it.kind === desired.kind);
  }

  async function converge(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    const { yieldIfBusy } = context;
    const ownerState: OwnerState = ownerStates.get(keyOf(owner)) ?? {
      cost: 0,
      comparisons: new Map(),
      failures: new Map(),
    };
    const specCost = checkSize("spec", owner.spec, LARGEST_SPEC) / SIZE_OF_A_POOL;
    ownerState.cost = specCost;
    ownerStates.set(keyOf(owner), ownerState);
    await yieldIfBusy();
    const desired = adapter.desiredStateOf(owner);
    // The owner subscribes before anything is read, so that no change is missed.
    subscriptions.set(keyOf(owner), [labelKeyOf(desired.pools), orphansKey(owner)]);
    await yieldIfBusy();
    const chosen = await pools.cached(desired.pools, context);
    const workloads = workloadsOf(owner, desired);
    ownerState.cost = specCost + Math.max(chosen.length, workloads.length);
    const { poolPlans, leaving, unmatched, largest } = await plan(desired, {
      pools: chosen,
      workloads,
      generation: owner.metadata.generation,
      now: clock.now(),
      comparisons: ownerState.comparisons,
      yieldIfBusy,
    });
    await yieldIfBusy();
    const revision = revisionName(owner.metadata.name, [owner.metadata.uid, desired.revision]);
    // A revision is only a record, so a failure to write it must not hold the workloads up.
    const recording = await revisions
      .record(owner, revision, desired, context as ObjectContext)
      .catch((error: unknown) => {
        if (error instanceof OwnerDeletedError) throw error;
        context.event("Warning", "FailedRevisionProvision", messageOf(error));
        return { error };
      });
    const isCurrent = (): boolean => {
      const latest = owners.get(owner);
      if (!latest || adapter.rival?.mayServe(latest)) return false;
      const { uid, generation } = latest.metadata;
      return uid === owner.metadata.uid && generation === owner.metadata.generation;
    };
    const writer = new Writer({ kind: adapter.kind, object: owner, isCurrent }, desired, context as ObjectContext);
    const startBatch = (): Batch => new Batch(context, largest, batches);
    const limit = desired.maxUpdating?.(poolPlans.length) ?? Infinity;
    const hasWritten = await updateWorkloads(poolPlans, { writer, startBatch, limit, failures: ownerState.failures });
    const removals = await removeWorkloads(leaving, {
      desired,
      writer,
      batch: startBatch(),
      chosen,
      clock,
      confirm: () => pools.live(desired.pools, context),
    });

    const errors = [...poolPlans, ...removals, recording].flatMap((it) => it?.error ?? []);
    const ending = errors.find((error) => error instanceof Veto || error instanceof OwnerDeletedError);
    if (ending) {
      ownerState.failures.clear();
      throw ending;
    }
    // A pool that has failed before waits for the backoff, unless the server has begun to take writes again.
    const goesOn = poolPlans.some(({ isPutOff, error }) => isPutOff && (hasWritten || !error));
    if (goesOn && clock.elapsed() - (ownerState.reportedAt ?? -Infinity) < PROGRESS_PERIOD) return { requeueAfter: 0 };
    await yieldIfBusy();
    const statuses = statusesOf(owner.metadata.name, poolPlans, removals);
    for (const { name, message } of statuses.filter(({ state }) => state === "Failed").slice(0, 5)) {
      context.event("Warning", "PoolFailed", `pool ${name}: ${message}`);
    }
    await adapter.report(owner, { desired, revision, pools: statuses, unmatched }, context);
    ownerState.reportedAt = clock.elapsed();
    if (goesOn) return { requeueAfter: 0 };
    // A failure's backoff is short enough to serve the removals too.
    const failure = errors.find((error) => !(error instanceof InvalidSpecError));
    if (failure) throw failure;
    if (removals.some(({ isPutOff }) => isPutOff)) return { requeueAfter: 0 };
    const times = [
      ...removals.map(({ due = Infinity }) => due),
      ...poolPlans.map(({ definition }) => definition.validUntil),
    ];
    const due = times.reduce((a, b) => Math.min(a, b), Infinity);
    return { requeueAfter: Number.isFinite(due) ? Math.max(due - clock.now(), RECHECK_AFTER) : undefined };
  }

  async function reconcile(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    if (owner.metadata.deletionTimestamp) return;
    const wait = await adapter.rival?.waitBeforeActing(owner, context);
    if (wait) return { requeueAfter: wait };
    try {
      return await converge(owner, context);
    } catch (error) {
      if (!(error instanceof InvalidSpecError || error instanceof NoNodePoolsError)) throw error;
      const refusal = {
        reason: error instanceof InvalidSpecError ? "InvalidSpec" : "NoNodePools",
        message: error.message.slice(0, LONGEST_REFUSAL),
      };
      context.event("Warning", refusal.reason, refusal.message);
      await adapter.report(owner, { refusal }, context);
      return { requeueAfter: error instanceof NoNodePoolsError ? NODE_POOL_RETRY : undefined };
    }
  }

  const { name } = adapter;
  const builder = manager
    .controller(adapter.kind, { name, job: manager.exclusiveJob(name), ...tuningOf(queue), when: generationChanged })
    .reads(PooledNode)
    .reads(Revision)
    .needs(Revision, ["create", "patch", "delete"])
    .needs(adapter.kind, ["patch"], "status")
    .mayNeed(adapter.kind, ["update"], "finalizers")
    // Where the server enforces owner references, taking a reference off a claim needs the right to delete.
    .mayNeed(Claim, ["list", "patch", "delete"])
    .mayNeed(nodePoolsIn(`${OPENYURT}/*`), ["list", "watch"]);
  for (const view of views) builder.reads(view).needs(view, ["get", "create", "update", "patch", "delete"]);
  const controller = builder.reconcile(reconcile);

  function enqueue(key: string): void {
    const cost = ownerStates.get(key)?.cost ?? 0;
    controller.enqueue(key, { after: cost > FEW_POOLS ? cost * GATHERING_TIME : 0 });
  }

  function announce(topic: string): void {
    for (const key of subscriptions.take(topic)) enqueue(key);
  }

  // The cache of owners cannot be read until they are listed. No change is lost, since each owner is then reconciled anyway.
  let known: typeof owners | undefined;
  owners.onChange(({ type, object }) => {
    known = owners;
    if (type !== "deleted") return;
    ownerStates.delete(keyOf(object));
    subscriptions.delete(keyOf(object));
  });
  pools.onChange(announce);
  for (const view of views) {
    manager.watch(view).onChange(({ object, previous }) => {
      for (const it of [object, previous ?? object]) {
        const ownerName = controllerOf(it)?.name;
        const owner = ownerName && known?.get({ name: ownerName, namespace: it.metadata.namespace });
        if (owner) enqueue(keyOf(owner));
        if (!ownerName) announce(orphansKey(it));
      }
    });
  }
  return controller;
}
