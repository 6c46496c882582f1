import {
  AlreadyExistsError,
  type Client,
  controllerOf,
  formatTime,
  type KubeObject,
  type ObjectContext,
  type ObjectOf,
  TrimtabError,
  Veto,
  type View,
  withController,
} from "../../index.ts";
import { Claim } from "./claims.ts";
import { workloadName } from "./names.ts";
import type { Template } from "./resource.ts";
import { type Slot, type Wish, wantedFor } from "./comparison.ts";
import { isObserved, KINDS, LEAVING_SINCE, SEAL, sealOf, specOver, type Workload } from "./workload.ts";

export interface Owner {
  kind: View;
  object: KubeObject;
  /** Whether the cache still has it as it was. */
  isCurrent(): boolean;
}

interface Write {
  wanted: Template;
  /** What the server made of it. */
  written: Workload;
}

export const needsTending = ({ live, scale }: Slot): boolean =>
  !!scale || live?.metadata.annotations?.[LEAVING_SINCE] !== undefined;

/** One pass's writes to one owner's workloads. */
export class Writer {
  readonly #owner: Owner;
  readonly #wish: Wish;
  readonly #context: ObjectContext;
  readonly #client: Client;
  #ownerLives: Promise<void> | undefined;
  #claims: Promise<{ items: ObjectOf<typeof Claim>[] }> | undefined;

  constructor(owner: Owner, wish: Wish, context: ObjectContext) {
    const beforeWrite = (): void => {
      if (!owner.isCurrent()) throw new Veto();
    };
    this.#owner = owner;
    this.#wish = wish;
    this.#context = context;
    this.#client = context.client.with({ beforeWrite, strict: wish.isStrict });
  }

  /** Never rejects: the slot takes the error, and the other pools carry on. */
  async write(slot: Slot): Promise<void> {
    try {
      const kind = KINDS[this.#wish.kind];
      const { wanted, written } = slot.live ? await this.#update(slot, slot.live) : await this.#create(slot);
      await this.#context.yieldIfBusy();
      // Only now is it known what the server's defaults and webhooks make of it.
      const seal = sealOf(wanted, written);
      const isDone = written.metadata.annotations?.[SEAL] === seal || this.#context.client.dryRun;
      const patch = { merge: { metadata: { annotations: { [SEAL]: seal } } } };
      slot.live = isDone ? written : await this.#client.patch(kind, written, patch);
      slot.needsWrite = false;
    } catch (error) {
      slot.error = error;
    }
  }

  /** What a pool gets at once, even while it waits or fails: an end to its countdown, and its count. Never rejects. */
  async tend(slot: Slot): Promise<void> {
    const { annotations, spec } = slot.scale ?? {};
    const merge = { metadata: { annotations: { ...annotations, [LEAVING_SINCE]: null } }, ...(spec && { spec }) };
    try {
      slot.live = await this.#client.patch(KINDS[this.#wish.kind], slot.live as Workload, { merge });
    } catch (error) {
      slot.error = error;
    }
  }

  /** Gives when its pool was first missed, in epoch milliseconds. That is kept on it, to outlast a restart. */
  async markLeaving(workload: Workload): Promise<number> {
    const known = Date.parse(workload.metadata.annotations?.[LEAVING_SINCE] ?? "");
    if (!Number.isNaN(known)) return known;
    const since = formatTime(this.#context.clock.now());
    const metadata = { ...(await this.#ownersFor(workload)), annotations: { [LEAVING_SINCE]: since } };
    await this.#client.patch(KINDS[this.#wish.kind], workload, { merge: { metadata } }, { ifUnchanged: true });
    return Date.parse(since);
  }

  /** Sees to it that a StatefulSet owns no claim. Gives false while the StatefulSet controller could undo that. */
  async releaseClaims(set: Workload): Promise<boolean> {
    const { uid, namespace } = set.metadata;
    if (set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete") {
      const merge = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" as const } } };
      await this.#client.patch(KINDS.StatefulSet, set, { merge });
      return false;
    }
    if (!isObserved(set)) return false;
    // That controller frees only the claims of pods that it gets to, and by default it stops at the first unready one.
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
    const client = this.#client.with({
      beforeWrite({ isRetry }) {
        // The pools must be read afresh first.
        if (isRetry) throw new Veto();
      },
    });
    if (await client.delete(KINDS[this.#wish.kind], workload)) this.#tell("delete", "DeletedWorkload", workload, why);
  }

  async #create(slot: Slot): Promise<Write> {
    const { pool } = slot;
    const wanted = wantedFor(this.#wish, slot, undefined);
    const { kind, object } = this.#owner;
    const view = KINDS[this.#wish.kind];
    const place = { name: workloadName(object.metadata.name, pool.name), namespace: object.metadata.namespace };
    await this.#confirmOwner();
    try {
      const metadata = withController({ ...wanted.metadata, ...place }, kind.resource, object.metadata);
      const created = await this.#client.create(view, { metadata, spec: wanted.spec });
      this.#tell("create", "CreatedWorkload", created, `pool ${pool.name} had none`);
      return { wanted, written: created };
    } catch (error) {
      if (!(error instanceof AlreadyExistsError)) throw error;
    }
    // Ours, if someone has taken off the label that the cache goes by.
    const live = await this.#client.get(view, place);
    const isOurs =
      controllerOf(live)?.uid === object.metadata.uid && (this.#wish.poolOf(live) ?? pool.name) === pool.name;
    if (!isOurs)
      throw new TrimtabError(`there is already a ${this.#wish.kind} ${place.name}, which is not this pool's`);
    return this.#update(slot, live);
  }

  async #update(slot: Slot, before: Workload): Promise<Write> {
    const { pool } = slot;
    const wanted = wantedFor(this.#wish, slot, before);
    if (before.metadata.deletionTimestamp) throw new TrimtabError(`${before.metadata.name} is still being deleted`);
    const annotations = { ...before.metadata.annotations, ...wanted.metadata?.annotations };
    const labels = { ...before.metadata.labels, ...wanted.metadata?.labels };
    const metadata = { ...before.metadata, ...(await this.#ownersFor(before)), labels, annotations };
    const after = await this.#client.update(KINDS[this.#wish.kind], {
      ...before,
      metadata,
      spec: specOver(wanted, before),
    });
    if (after.metadata.generation !== before.metadata.generation || !controllerOf(before)) {
      this.#tell("update", "UpdatedWorkload", after, `it was not as the template has it for pool ${pool.name}`);
    }
    return { wanted, written: after };
  }

  /** Adopts an orphan, unless the cache has yet to see that this owner has just let it go. */
  async #ownersFor(workload: Workload): Promise<Pick<Workload["metadata"], "ownerReferences">> {
    const { kind, object } = this.#owner;
    if (controllerOf(workload)) return {};
    await this.#confirmOwner();
    return { ownerReferences: withController(workload.metadata, kind.resource, object.metadata).ownerReferences };
  }

  /** Once is enough, since every workload of the pass was read before that. */
  #confirmOwner(): Promise<void> {
    this.#ownerLives ??= this.#context.confirmOwner();
    return this.#ownerLives;
  }

  #tell(action: string, reason: string, { metadata }: Workload, why: string): void {
    const message = `${this.#wish.kind} ${metadata.name}: ${why}`;
    this.#context.event("Normal", reason, message);
    this.#context.explain({ action: `${action} ${metadata.name} of`, reason, message });
  }
}
