/** The controller that both kinds of owner share. */
import {
  ApiError,
  ConflictError,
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
import { removeLeavers } from "./leavers.ts";
import { revisionName } from "./names.ts";
import { nextToRestart, plan, type Slot, type Wish } from "./plan.ts";
import { NoNodePoolsError, nodePoolsIn, OPENYURT, PooledNode, type Pools } from "./pools.ts";
import { MOST_POOLS } from "./resource.ts";
import { Revision, Revisions } from "./revisions.ts";
import { type PoolReport, statusesOf } from "./statuses.ts";
import { KINDS, type Workload } from "./workload.ts";
import { Writer } from "./writer.ts";

/** A pass walks every pool, so a large owner gathers changes for this long a pool, which keeps the total linear. */
const GATHERING_TIME = 2;
const FEW_POOLS = 25;
const RECHECK_AFTER = 1000;
const NODE_POOL_RETRY = "30s";

/** What a pass found. With a refusal, nothing was changed. */
export type Findings =
  { refusal: { reason: string; message: string } } | { wish: Wish; revision: string; pools: PoolReport[] };

export interface Dialect<Owner extends KubeObject> {
  name: string;
  tunedBy: string;
  kind: Kind<Owner>;
  /** A label that all its workloads have. */
  label: string;
  /** Throws an InvalidSpecError. */
  wishOf(owner: Owner): Wish;
  report(owner: Owner, findings: Findings, context: ObjectContext<Owner>): Promise<void>;
}

export function spread<Owner extends KubeObject>(
  manager: Manager,
  pools: Pools,
  queue: QueueTuning,
  dialect: Dialect<Owner>,
): Controller {
  const { clock } = manager;
  const owners = manager.watch(manager.inShard(dialect.kind));
  const ownersIn = owners.index(({ metadata }) => metadata.namespace);
  const revisions = new Revisions(manager);
  const views = Object.values(KINDS).map((kind) => kind.where({ labels: dialect.label }));
  const orphansKey = ({ metadata }: KubeObject): string => `orphans in ${metadata.namespace}`;
  const indexes = views.map((view) => manager.watch(view).index((it) => controllerOf(it)?.uid ?? orphansKey(it)));
  /** By owner's key. */
  const sizes = new Map<string, number>();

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
    // One whose pool cannot be told is never deleted.
    return [...own, ...adoptable].filter((it) => it.kind === wish.kind && wish.poolOf(it) !== undefined);
  }

  async function converge(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    const wish = dialect.wishOf(owner);
    const chosen = await pools.cached(wish.pools, context);
    if (chosen.length > MOST_POOLS)
      throw new InvalidSpecError(`it chooses ${chosen.length} pools, and may have ${MOST_POOLS}`);
    const { slots, leaving } = plan(wish, chosen, workloadsOf(owner, wish));
    sizes.set(keyOf(owner), slots.length + leaving.length);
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
      const { uid, generation } = owners.get(owner)?.metadata ?? {};
      return uid === owner.metadata.uid && generation === owner.metadata.generation;
    };
    const writer = new Writer({ kind: dialect.kind, object: owner, isCurrent }, wish, context as ObjectContext);
    const writeAll = (some: Slot[]): Promise<unknown> => Promise.all(some.map((slot) => writer.write(slot)));

    await Promise.all(slots.map((slot) => writer.tend(slot)));
    await writeAll(slots.filter(({ wanted, restarts, error }) => wanted && !restarts && !error));
    const limit = wish.maxUpdating?.(slots.length) ?? Infinity;
    for (let next = nextToRestart(slots, limit); next.length > 0; next = nextToRestart(slots, limit)) {
      await writeAll(next);
      // A write that got no answer may have landed, and then counts against the limit.
      if (next.some(({ error }) => error && !isRefusal(error))) break;
    }
    const leavers = await removeLeavers(leaving, {
      wish,
      writer,
      chosen,
      clock,
      confirm: () => pools.live(wish.pools, context),
    });

    const errors = [...slots, ...leavers, recording].flatMap((it) => it?.error ?? []);
    const ending = errors.find((error) => error instanceof Veto || error instanceof OwnerDeletedError);
    if (ending) throw ending;
    const statuses = statusesOf(owner.metadata.name, slots, leavers);
    for (const { name, message } of statuses.filter(({ state }) => state === "Failed").slice(0, 5)) {
      context.event("Warning", "PoolFailed", `pool ${name}: ${message}`);
    }
    await dialect.report(owner, { wish, revision, pools: statuses }, context);
    // A failure's backoff is short enough to serve the removals too.
    const failure = errors.find((error) => !(error instanceof InvalidSpecError));
    if (failure) throw failure;
    const due = Math.min(...leavers.map(({ due = Infinity }) => due));
    return { requeueAfter: Number.isFinite(due) ? Math.max(due - clock.now(), RECHECK_AFTER) : undefined };
  }

  async function reconcile(owner: Owner, context: ObjectContext<Owner>): Promise<Outcome> {
    if (owner.metadata.deletionTimestamp) return;
    try {
      return await converge(owner, context);
    } catch (error) {
      if (!(error instanceof InvalidSpecError || error instanceof NoNodePoolsError)) throw error;
      const refusal = {
        reason: error instanceof InvalidSpecError ? "InvalidSpec" : "NoNodePools",
        message: error.message,
      };
      context.event("Warning", refusal.reason, refusal.message);
      await dialect.report(owner, { refusal }, context);
      return { requeueAfter: error instanceof NoNodePoolsError ? NODE_POOL_RETRY : undefined };
    }
  }

  const builder = manager
    .controller(dialect.kind, { name: dialect.name, tunedBy: dialect.tunedBy, ...queue, when: generationChanged })
    .reads(PooledNode)
    .reads(Revision)
    .needs(Revision, ["create", "patch", "delete"])
    .needs(dialect.kind, ["patch"], "status")
    .mayNeed(dialect.kind, ["update"], "finalizers")
    .mayNeed(nodePoolsIn(`${OPENYURT}/*`), ["list", "watch"]);
  for (const view of views) builder.reads(view).needs(view, ["get", "create", "update", "patch", "delete"]);
  const controller = builder.reconcile(reconcile);

  function enqueue(owner: KubeObject): void {
    const size = sizes.get(keyOf(owner)) ?? 0;
    controller.enqueue(owner, { after: size > FEW_POOLS ? size * GATHERING_TIME : 0 });
  }

  // Until the owners are listed there are none to tell, and each is then reconciled anyway.
  let known: typeof owners | undefined;
  owners.onChange(({ type, object }) => {
    known = owners;
    if (type === "deleted") sizes.delete(keyOf(object));
  });
  pools.onChange(() => known?.list().forEach(enqueue));
  for (const view of views) {
    manager.watch(view).onChange(({ object, previous }) => {
      for (const it of known ? [object, previous ?? object] : []) {
        const { namespace = "" } = it.metadata;
        const owner = controllerOf(it);
        const concerned = owner ? [owners.get({ name: owner.name, namespace }) ?? []].flat() : ownersIn.get(namespace);
        concerned.forEach(enqueue);
      }
    });
  }
  return controller;
}

const isRefusal = (error: unknown): boolean =>
  error instanceof ApiError && error.code < 500 && !(error instanceof ConflictError);
