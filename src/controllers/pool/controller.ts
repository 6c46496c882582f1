/** The controller that both kinds of owner share. */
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
  type QueueTuning,
  Veto,
} from "../../index.ts";
import { Batch } from "./batch.ts";
import { Claim } from "./claims.ts";
import { removeLeavers } from "./removals.ts";
import { checkSize, LARGEST_SPEC } from "./limits.ts";
import { PooledNode } from "./members.ts";
import { revisionName } from "./names.ts";
import { type Memo, plan } from "./plan.ts";
import { labelKeyOf, NoNodePoolsError, nodePoolsIn, OPENYURT, type Pools } from "./pools.ts";
import { Revision, Revisions } from "./revisions.ts";
import type { Wish } from "./comparison.ts";
import { type PoolReport, statusesOf } from "./statuses.ts";
import { Subscriptions } from "./subscriptions.ts";
import { updateWorkloads } from "./updates.ts";
import { KINDS, type Workload } from "./workload.ts";
import { Writer } from "./writer.ts";

/** A pass walks every pool, so a large owner gathers changes for this long a pool, which keeps the total linear. */
const GATHERING_TIME = 2;
const FEW_POOLS = 25;
/** Reading this much of a spec takes about as long as walking a pool. */
const SIZE_OF_A_POOL = 4096;
const LONGEST_REFUSAL = 2000;
/** The status of a large owner is a costly write, so one that has more to do reports only this often. */
const PROGRESS_PERIOD = 10_000;
const RECHECK_AFTER = 1000;
const NODE_POOL_RETRY = "30s";

/** What a pass found. With a refusal, nothing was changed. */
export type Findings =
  | { refusal: { reason: string; message: string } }
  | { wish: Wish; revision: string; pools: PoolReport[]; unmatched: string[] };

/** What one pass leaves for the next. None of it is needed after a restart. */
interface Memory {
  /** The cost of a pass, in pools. */
  cost: number;
  memos: Map<string, Memo>;
  failures: Map<string, unknown>;
  /** When its status was last written, on the clock's `elapsed`. */
  reportedAt?: number;
}

/** Another program that has a controller for the same kind of owner. */
export interface Rival<Owner> {
  /** Whether there is a sign that the other program serves this owner now. */
  mayServe(owner: Owner): boolean;
  /** Gives the milliseconds to leave the owner alone for, or 0 once it is ours. */
  waitBeforeActing(owner: Owner, context: ObjectContext<Owner>): Promise<number>;
}

export interface Dialect<Owner extends KubeObject & { spec?: unknown }> {
  name: string;
  tunedBy: string;
  kind: Kind<Owner>;
  /** A label that all its workloads have. */
  label: string;
  rival?: Rival<Owner> | undefined;
  /** Throws an InvalidSpecError. */
  wishOf(owner: Owner): Wish;
  report(owner: Owner, findings: Findings, context: ObjectContext<Owner>): Promise<void>;
}

export function spread<Owner extends KubeObject & { spec?: unknown }>(
  manager: Manager,
  pools: Pools,
  queue: QueueTuning,
  dialect: Dialect<Owner>,
): Controller {
  const { clock } = manager;
  const owners = manager.watch(manager.inShard(dialect.kind));
  const revisions = new Revisions(manager);
  const views = Object.values(KINDS).map((kind) => kind.where({ labels: dialect.label }));
  const orphansKey = ({ metadata }: KubeObject): string => `orphans in ${metadata.namespace}`;
  const indexes = views.map((view) => manager.watch(view).index((it) => controllerOf(it)?.uid ?? orphansKey(it)));
  /** By owner's key. */
  const memories = new Map<string, Memory>();
  const subscriptions = new Subscriptions();
  const batches = new Set<Batch>();

  function workloadsOf(owner: Owner, wish: Wish): Workload[] {
    const own = indexes.flatMap((index) => index.get(owner.metadata.uid));
    const other = own.find(({ kind, metadata }) => kind !== wish.kind && !metadata.deletionTimestamp);
    if (other) {
      throw new InvalidSpecError(
        `the workload's kind cannot change to ${wish.kind} while ${other.kind} ${other.metadata.name} exists: delete that first`,
      );
    }
    const orphans = indexes.flatMap((index) => index.get(orphansKey(owner)));
    const adoptable = orphans.filter((it) => !it.metadata.deletionTimestamp);
    return [...own, ...adoptable].filter((it) => it.kind === wish.kind);
  }

  async function converge(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    const { yieldIfBusy } = context;
    const memory: Memory = memories.get(keyOf(owner)) ?? { cost: 0, memos: new Map(), failures: new Map() };
    const specCost = checkSize("spec", owner.spec, LARGEST_SPEC) / SIZE_OF_A_POOL;
    memory.cost = specCost;
    memories.set(keyOf(owner), memory);
    await yieldIfBusy();
    const wish = dialect.wishOf(owner);
    // Before anything is read, so that no change is missed.
    subscriptions.set(keyOf(owner), [labelKeyOf(wish.pools), orphansKey(owner)]);
    await yieldIfBusy();
    const chosen = await pools.cached(wish.pools, context);
    const workloads = workloadsOf(owner, wish);
    memory.cost = specCost + Math.max(chosen.length, workloads.length);
    const { slots, leaving, unmatched, largest } = await plan(wish, {
      pools: chosen,
      workloads,
      generation: owner.metadata.generation,
      now: clock.now(),
      memos: memory.memos,
      yieldIfBusy,
    });
    await yieldIfBusy();
    const revision = revisionName(owner.metadata.name, [owner.metadata.uid, wish.revision]);
    // Only a record, which must not hold the workloads up.
    const recording = await revisions
      .record(owner, revision, wish, context as ObjectContext)
      .catch((error: unknown) => {
        if (error instanceof OwnerDeletedError) throw error;
        context.event("Warning", "FailedRevisionProvision", messageOf(error));
        return { error };
      });
    const isCurrent = (): boolean => {
      const latest = owners.get(owner);
      if (!latest || dialect.rival?.mayServe(latest)) return false;
      const { uid, generation } = latest.metadata;
      return uid === owner.metadata.uid && generation === owner.metadata.generation;
    };
    const writer = new Writer({ kind: dialect.kind, object: owner, isCurrent }, wish, context as ObjectContext);
    const startBatch = (): Batch => new Batch(context, largest, batches);
    const limit = wish.maxUpdating?.(slots.length) ?? Infinity;
    const hasWritten = await updateWorkloads(slots, { writer, startBatch, limit, failures: memory.failures });
    const leavers = await removeLeavers(leaving, {
      wish,
      writer,
      batch: startBatch(),
      chosen,
      clock,
      confirm: () => pools.live(wish.pools, context),
    });

    const errors = [...slots, ...leavers, recording].flatMap((it) => it?.error ?? []);
    const ending = errors.find((error) => error instanceof Veto || error instanceof OwnerDeletedError);
    if (ending) {
      memory.failures.clear();
      throw ending;
    }
    // What has failed before waits for the backoff, unless the server has begun to take writes again.
    const goesOn = slots.some(({ isPutOff, error }) => isPutOff && (hasWritten || !error));
    if (goesOn && clock.elapsed() - (memory.reportedAt ?? -Infinity) < PROGRESS_PERIOD) return { requeueAfter: 0 };
    await yieldIfBusy();
    const statuses = statusesOf(owner.metadata.name, slots, leavers);
    for (const { name, message } of statuses.filter(({ state }) => state === "Failed").slice(0, 5)) {
      context.event("Warning", "PoolFailed", `pool ${name}: ${message}`);
    }
    await dialect.report(owner, { wish, revision, pools: statuses, unmatched }, context);
    memory.reportedAt = clock.elapsed();
    if (goesOn) return { requeueAfter: 0 };
    // A failure's backoff is short enough to serve the removals too.
    const failure = errors.find((error) => !(error instanceof InvalidSpecError));
    if (failure) throw failure;
    if (leavers.some(({ isPutOff }) => isPutOff)) return { requeueAfter: 0 };
    const times = [...leavers.map(({ due = Infinity }) => due), ...slots.map(({ traits }) => traits.validUntil)];
    const due = times.reduce((a, b) => Math.min(a, b), Infinity);
    return { requeueAfter: Number.isFinite(due) ? Math.max(due - clock.now(), RECHECK_AFTER) : undefined };
  }

  async function reconcile(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    if (owner.metadata.deletionTimestamp) return;
    const wait = await dialect.rival?.waitBeforeActing(owner, context);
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
      await dialect.report(owner, { refusal }, context);
      return { requeueAfter: error instanceof NoNodePoolsError ? NODE_POOL_RETRY : undefined };
    }
  }

  const { name, tunedBy } = dialect;
  const builder = manager
    .controller(dialect.kind, { name, tunedBy, job: manager.exclusiveJob(name), ...queue, when: generationChanged })
    .reads(PooledNode)
    .reads(Revision)
    .needs(Revision, ["create", "patch", "delete"])
    .needs(dialect.kind, ["patch"], "status")
    .mayNeed(dialect.kind, ["update"], "finalizers")
    // Where the server enforces owner references, taking one off needs the right to delete.
    .mayNeed(Claim, ["list", "patch", "delete"])
    .mayNeed(nodePoolsIn(`${OPENYURT}/*`), ["list", "watch"]);
  for (const view of views) builder.reads(view).needs(view, ["get", "create", "update", "patch", "delete"]);
  const controller = builder.reconcile(reconcile);

  function enqueue(key: string): void {
    const cost = memories.get(key)?.cost ?? 0;
    controller.enqueue(key, { after: cost > FEW_POOLS ? cost * GATHERING_TIME : 0 });
  }

  function announce(topic: string): void {
    for (const key of subscriptions.take(topic)) enqueue(key);
  }

  // Until the owners are listed there are none to tell, and each is then reconciled anyway.
  let known: typeof owners | undefined;
  owners.onChange(({ type, object }) => {
    known = owners;
    if (type !== "deleted") return;
    memories.delete(keyOf(object));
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
