import {
  AlreadyExistsError,
  type Client,
  controllerOf,
  formatTime,
  type KubeObject,
  type ObjectContext,
  type ObjectOf,
  TrimtabError,
  type View,
  withController,
} from "../../index.ts";
import { Claim } from "./claims.ts";
import { type DesiredState, type PoolPlan, wantedFor } from "./comparison.ts";
import { workloadName } from "./names.ts";
import type { Template } from "./resource.ts";
import { APPLIED_HASH, appliedHashOf, isObserved, KINDS, LEAVING_SINCE, specOver, type Workload } from "./workload.ts";

export interface Owner {
  kind: View;
  object: KubeObject;
  /** Whether the cached owner still has the UID and generation that this reconcile read, and no rival may be serving it. */
  isCurrent(): boolean;
}

interface Write {
  wanted: Template;
  /** The workload as the server stored it. */
  written: Workload;
}

export const needsPatchAtOnce = ({ live, scale }: PoolPlan): boolean =>
  !!scale || live?.metadata.annotations?.[LEAVING_SINCE] !== undefined;

/** One reconcile's writes to one owner's workloads. */
export class Writer {
  readonly #owner: Owner;
  readonly #desired: DesiredState;
  readonly #context: ObjectContext;
  readonly #client: Client;
  #ownerLives: Promise<void> | undefined;
  #claims: Promise<{ items: ObjectOf<typeof Claim>[] }> | undefined;

  constructor(owner: Owner, desired: DesiredState, context: ObjectContext) {
    this.#owner = owner;
    this.#desired = desired;
    this.#context = context;
    this.#client = context.client.with({ strict: desired.isStrict }).onlyIf(owner.isCurrent, { resend: true });
  }

  /** Never rejects: an error is noted in the pool's plan, and the other pools carry on. */
  async write(poolPlan: PoolPlan): Promise<void> {
    try {
      const kind = KINDS[this.#desired.kind];
      const { wanted, written } = poolPlan.live
        ? await this.#update(poolPlan, poolPlan.live)
        : await this.#create(poolPlan);
      await this.#context.yieldIfBusy();
      // Only now is it known what the server's defaults and webhooks make of the workload.
      const hash = appliedHashOf(wanted, written);
      const isDone = written.metadata.annotations?.[APPLIED_HASH] === hash || this.#context.client.dryRun;
      const patch = { merge: { metadata: { annotations: { [APPLIED_HASH]: hash } } } };
      poolPlan.live = isDone ? written : await this.#client.patch(kind, written, patch);
      poolPlan.needsWrite = false;
    } catch (error) {
      poolPlan.error = error;
    }
  }

  /** Cancels a pending removal and sets `replicas`, even for a pool that waits for its turn or fails. Never rejects. */
  async patchAtOnce(poolPlan: PoolPlan): Promise<void> {
    const { annotations, spec } = poolPlan.scale ?? {};
    const merge = { metadata: { annotations: { ...annotations, [LEAVING_SINCE]: null } }, ...(spec && { spec }) };
    try {
      poolPlan.live = await this.#client.patch(KINDS[this.#desired.kind], poolPlan.live as Workload, { merge });
    } catch (error) {
      poolPlan.error = error;
    }
  }

  /** Gives when the workload's pool was first found absent, in epoch milliseconds. An annotation keeps that time, to outlast a restart. */
  async markLeaving(workload: Workload): Promise<number> {
    const known = Date.parse(workload.metadata.annotations?.[LEAVING_SINCE] ?? "");
    if (!Number.isNaN(known)) return known;
    const since = formatTime(this.#context.clock.now());
    const metadata = { ...(await this.#ownersFor(workload)), annotations: { [LEAVING_SINCE]: since } };
    await this.#client.patch(KINDS[this.#desired.kind], workload, { merge: { metadata } }, { ifUnchanged: true });
    return Date.parse(since);
  }

  /** Makes sure that a StatefulSet owns no claim. Gives false while the StatefulSet controller could undo that. */
  async releaseClaims(set: Workload): Promise<boolean> {
    const { uid, namespace } = set.metadata;
    if (set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete") {
      const merge = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" as const } } };
      await this.#client.patch(KINDS.StatefulSet, set, { merge });
      return false;
    }
    if (!isObserved(set)) return false;
    // The StatefulSet controller frees only the claims of the pods that it gets to, and by default stops at the first unready pod.
    this.#claims ??= this.#client.list(Claim.where({ namespace }));
    for (const claim of (await this.#claims).items) {
      const owners = claim.metadata.ownerReferences;
      if (!owners?.some((it) => it.uid === uid)) continue;
      const merge = { metadata: { ownerReferences: owners.filter((it) => it.uid !== uid) } };
      await this.#client.patch(Claim, claim, { merge }, { ifUnchanged: true });
    }
    return true;
  }

  async delete(workload: Workload, why: string): Promise<void> {
    // A deletion is never resent, because the pools must first be read afresh.
    const client = this.#client.onlyIf(this.#owner.isCurrent);
    if (await client.delete(KINDS[this.#desired.kind], workload))
      this.#report("delete", "DeletedWorkload", workload, why);
  }

  async #create(poolPlan: PoolPlan): Promise<Write> {
    const { pool } = poolPlan;
    const wanted = wantedFor(this.#desired, poolPlan, undefined);
    const { kind, object } = this.#owner;
    const view = KINDS[this.#desired.kind];
    const place = { name: workloadName(object.metadata.name, pool.name), namespace: object.metadata.namespace };
    await this.#confirmOwner();
    try {
      const metadata = withController({ ...wanted.metadata, ...place }, kind.resource, object.metadata);
      const created = await this.#client.create(view, { metadata, spec: wanted.spec });
      this.#report("create", "CreatedWorkload", created, `pool ${pool.name} had none`);
      return { wanted, written: created };
    } catch (error) {
      if (!(error instanceof AlreadyExistsError)) throw error;
    }
    // The existing workload may be ours, if someone has taken off the label that the cache selects by.
    const live = await this.#client.get(view, place);
    const isOurs =
      controllerOf(live)?.uid === object.metadata.uid && (this.#desired.poolOf(live) ?? pool.name) === pool.name;
    if (!isOurs)
      throw new TrimtabError(`there is already a ${this.#desired.kind} ${place.name}, which is not this pool's`);
    return this.#update(poolPlan, live);
  }

  async #update(poolPlan: PoolPlan, before: Workload): Promise<Write> {
    const { pool } = poolPlan;
    const wanted = wantedFor(this.#desired, poolPlan, before);
    if (before.metadata.deletionTimestamp) throw new TrimtabError(`${before.metadata.name} is still being deleted`);
    const annotations = { ...before.metadata.annotations, ...wanted.metadata?.annotations };
    const labels = { ...before.metadata.labels, ...wanted.metadata?.labels };
    const metadata = { ...before.metadata, ...(await this.#ownersFor(before)), labels, annotations };
    const after = await this.#client.update(KINDS[this.#desired.kind], {
      ...before,
      metadata,
      spec: specOver(wanted, before),
    });
    if (after.metadata.generation !== before.metadata.generation || !controllerOf(before)) {
      this.#report("update", "UpdatedWorkload", after, `it was not as the template has it for pool ${pool.name}`);
    }
    return { wanted, written: after };
  }

  /** Adopts an orphan. The server first confirms the owner, since the cache may not show that the owner has just been deleted. */
  async #ownersFor(workload: Workload): Promise<Pick<Workload["metadata"], "ownerReferences">> {
    const { kind, object } = this.#owner;
    if (controllerOf(workload)) return {};
    await this.#confirmOwner();
    return { ownerReferences: withController(workload.metadata, kind.resource, object.metadata).ownerReferences };
  }

  /** One confirmation is enough, since every workload of this reconcile was read before the confirmation. */
  #confirmOwner(): Promise<void> {
    this.#ownerLives ??= this.#context.confirmOwner();
    return this.#ownerLives;
  }

  #report(action: "create" | "update" | "delete", reason: string, { metadata }: Workload, why: string): void {
    const { kind } = this.#desired;
    this.#context.event("Normal", reason, `${kind} ${metadata.name}: ${why}`);
    this.#context.explain({ action, part: `${kind.toLowerCase()} ${metadata.name}`, reason, message: why });
  }
}
