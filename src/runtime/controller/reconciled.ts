import { type Condition, withCondition } from "../../api/conditions.ts";
import { ConflictError, OwnerDeletedError } from "../../api/errors.ts";
import { covers } from "../../api/fields.ts";
import { type KubeObject, keyOf, type ObjectMeta, type Ref } from "../../api/objects.ts";
import { identitiesOf, including, isSameResource, onlyObject, unfiltered, type View } from "../../api/view.ts";
import type { Client } from "../../client/client.ts";
import { mayHaveWritten, type Write } from "../../client/writes.ts";
import { asSent, patchFor, type StatusFields } from "./status-patch.ts";

type Subject = KubeObject & { metadata: ObjectMeta; status?: { conditions?: Condition[] } };

interface StatusChange {
  fields: StatusFields;
  conditions: Condition[];
}

/** Reads one object from the server, in or out of the view's filter. It uses `list`, a right that every watch already needs. */
export async function readLive<Seen extends KubeObject>(
  client: Client,
  view: View<unknown, Seen>,
  ref: Ref,
): Promise<Seen | undefined> {
  return (await client.list(onlyObject(unfiltered(view), ref))).items[0];
}

/**
 * The object of one reconcile, and the helpers' writes to it. The writes go one at a time, and each names the
 * resource version that it expects, for two reasons. They replace whole lists. And the server ignores the UID in a patch
 * of a custom resource's status, so the patch could otherwise land on a later object of the same name.
 */
export class Reconciled {
  readonly view: View;
  /** The object as the reconcile's own writes have left it. */
  latest: Subject;
  /** The reconcile's own client. Its writes to the object are noted, so that a helper's write does not conflict with them. */
  readonly followedClient: Client;
  readonly #client: Client;
  readonly #generation: number | undefined;
  /** The reconcile's writes that `latest` does not show. Each gives undefined if it did not happen. */
  readonly #unseenWrites: Promise<Pick<Write, "subresource"> | undefined>[] = [];
  /** The fields of the status that `latest` has from other writers, and that the reconcile has therefore not seen. */
  readonly #changedByOthers = new Set<string>();
  #lastTurn: Promise<unknown> = Promise.resolve();
  #nextStatusWrite: { changes: StatusChange[]; done: Promise<void> } | undefined;

  constructor(view: View, object: KubeObject, client: Client) {
    const { name, namespace, generation } = object.metadata;
    this.view = view;
    this.latest = object;
    this.#client = client;
    this.#generation = generation;
    this.followedClient = client.with({
      onWrite: (writing, target) => {
        const isToItself = target.name === name && target.namespace === namespace;
        if (isToItself && isSameResource(target.resource, view.resource)) this.#unseenWrites.push(writing);
      },
    });
  }

  /** The cache may not know yet that the object is being deleted, so this asks the server. */
  async confirmOwner(): Promise<void> {
    const { metadata } = this.latest;
    const live = metadata.deletionTimestamp ? undefined : await this.#read(identitiesOf(this.view));
    if (!live || live.metadata.deletionTimestamp) throw new OwnerDeletedError(this.view.resource.kind, metadata);
  }

  /** Brings `latest` up to date. Gives false if the object is gone. */
  async refresh(): Promise<boolean> {
    const live = await this.#read(this.view);
    this.latest = live ?? this.latest;
    return live !== undefined;
  }

  /** Writes nothing if `patchOf` gives undefined. */
  patchMetadata(patchOf: (metadata: ObjectMeta) => object | undefined): Promise<void> {
    const patch = async (): Promise<object | undefined> => {
      const metadata = patchOf(this.latest.metadata);
      return metadata && { metadata };
    };
    return this.#inTurn(() => this.#patch(patch));
  }

  /** Changes that are asked for before the next write's turn comes share that write. */
  async setStatus(fields: object, conditions: Condition[]): Promise<void> {
    if (conditions.length > 0 && !covers(this.view.fields, { status: { conditions: true } })) {
      throw new TypeError(
        "setCondition needs status.conditions to be selected, or it would erase the other conditions",
      );
    }
    const change = { fields: asSent(fields), conditions };
    if (!this.#nextStatusWrite) {
      const changes: StatusChange[] = [];
      const done = this.#inTurn(() => {
        this.#nextStatusWrite = undefined;
        return this.#patch(() => this.#statusPatch(changes), "status");
      });
      this.#nextStatusWrite = { changes, done };
    }
    this.#nextStatusWrite.changes.push(change);
    return this.#nextStatusWrite.done;
  }

  async #statusPatch(changes: StatusChange[]): Promise<object | undefined> {
    const now = this.#client.clock.now();
    let wanted: StatusFields = {};
    for (const { fields, conditions } of changes) {
      const stale = Object.keys(fields).find((name) => this.#changedByOthers.has(name));
      if (stale) {
        const attempt = `set the status of ${this.view.resource.kind} ${keyOf(this.latest)}`;
        throw new ConflictError(attempt, { code: 409, message: `someone else has changed status.${stale}` });
      }
      wanted = { ...wanted, ...fields };
      for (const condition of conditions) {
        const before = ("conditions" in wanted ? wanted : this.latest.status)?.conditions as Condition[] | undefined;
        const after = withCondition(before ?? [], { observedGeneration: this.#generation, ...condition }, now);
        Object.assign(wanted, asSent({ conditions: after }));
      }
    }
    // What a field holds now decides the patch, so a field that the view leaves out is read first.
    const isKnown = Object.keys(wanted).every((name) => covers(this.view.fields, { status: { [name]: true } }));
    const current = isKnown ? this.latest : await this.#read(including(this.view, { status: true }));
    const status = patchFor(current?.status, wanted);
    return status && { status };
  }

  async #patch(patchOf: () => Promise<object | undefined>, subresource?: string): Promise<void> {
    for (;;) {
      await this.#seeOwnWrites();
      const merge = await patchOf();
      if (!merge) return;
      try {
        this.latest = await this.#client.patch(this.view, this.latest, { merge }, { subresource, ifUnchanged: true });
        return;
      } catch (error) {
        if (mayHaveWritten(error)) this.#unseenWrites.push(Promise.resolve({ subresource }));
        // The reconcile may have sent a write of its own meanwhile, which got there first.
        if (!(error instanceof ConflictError) || this.#unseenWrites.length === 0) throw error;
      }
    }
  }

  async #seeOwnWrites(): Promise<void> {
    const writes = (await Promise.all(this.#unseenWrites.splice(0))).filter((write) => write !== undefined);
    if (writes.length === 0) return;
    const before = this.latest.status;
    await this.refresh();
    if (writes.some(({ subresource }) => subresource === "status")) return;
    const after = this.latest.status ?? {};
    const changed = patchFor(before, after, Object.keys({ ...before, ...after }));
    for (const name of Object.keys(changed ?? {})) this.#changedByOthers.add(name);
  }

  #inTurn(write: () => Promise<void>): Promise<void> {
    const done = this.#lastTurn.then(write);
    this.#lastTurn = done.catch(() => {});
    return done;
  }

  /** Gives undefined if the object is gone, even if another now has its name. */
  async #read(view: View): Promise<Subject | undefined> {
    const live = await readLive(this.#client, view, this.latest.metadata);
    return live?.metadata.uid === this.latest.metadata.uid ? live : undefined;
  }
}
