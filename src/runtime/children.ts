/** The context's `apply`: it writes only what the owner made or may adopt, at the very version that was checked. */
import { ConflictError, NotOwnedError, TrimtabError } from "../api/errors.ts";
import { covers } from "../api/fields.ts";
import { type KubeObject, keyOf, type ObjectMeta, type Ref } from "../api/objects.ts";
import { controllerOf, withOwner } from "../api/owners.ts";
import { identitiesOf, including, type View } from "../api/view.ts";
import type { Cache } from "../cache/cache.ts";
import { type Client, saysAbsent } from "../client/client.ts";
import { objectPath } from "../client/paths.ts";
import { Veto } from "./context.ts";
import { type Reconciled, readLive } from "./reconciled.ts";
import type { Reporter } from "./reporter.ts";

export interface ApplyOptions {
  /** Also takes an existing object of that name that has no controller. It is then deleted with its new owner. */
  adopt?: boolean | undefined;
}

type Child = KubeObject & { metadata: ObjectMeta };

const OWNERS = { metadata: { ownerReferences: true } } as const;
/**
 * No object has this resource version, which is that of an empty etcd. The server ignores the version when an apply
 * creates, so an apply that names this one can create an object, and can never change one.
 */
const CREATE_ONLY = "1";
const MOST_TRIES = 10;

/** The children of the object of one reconcile. */
export class Children {
  readonly #owner: Reconciled;
  readonly #client: Client;
  readonly #cache: Cache;
  readonly #reporter: Reporter;

  constructor(owner: Reconciled, cache: Cache, reporter: Reporter) {
    this.#owner = owner;
    this.#client = owner.followedClient;
    this.#cache = cache;
    this.#reporter = reporter;
  }

  async apply(view: View, draft: { metadata?: ObjectMeta }, { adopt = false }: ApplyOptions = {}): Promise<KubeObject> {
    const owner = this.#owner.latest.metadata;
    const { name = owner.name, namespace: given = owner.namespace, resourceVersion: ownGuard } = draft.metadata ?? {};
    const home = given ?? view.query.namespace ?? this.#client.connection.namespace;
    const ref = { name, namespace: view.resource.namespaced ? home : undefined };
    const metadata = withOwner({ ...draft.metadata, ...ref }, this.#owner.view.resource, owner);
    // A draft's own version is used as the guard, so it must not be newer than the one that is checked.
    let found = ownGuard ? await this.#read(view, ref) : await this.#guess(view, ref);
    for (let tries = 1; ; tries++) {
      const isOurs = this.#isOurs(found);
      // Only after the child was read: an owner that was alive later than that had not yet orphaned it.
      if (!isOurs) await this.#owner.confirmOwner();
      if (found && !isOurs && (!adopt || controllerOf(found))) throw this.#refusal(view, found);
      const guards = { uid: found?.metadata.uid, resourceVersion: found?.metadata.resourceVersion ?? CREATE_ONLY };
      const guarded = { ...guards, ...withoutUndefined(metadata), name };
      try {
        const client = isOurs ? this.#client : this.#client.with({ beforeWrite: vetoRetries });
        return await client.apply(view, { ...draft, metadata: guarded }, { force: true });
      } catch (error) {
        if (!(error instanceof ConflictError || error instanceof StaleCheck)) throw error;
        if (tries === MOST_TRIES) throw error instanceof ConflictError ? error : busy(view, ref);
      }
      found = await this.#read(view, ref);
    }
  }

  #isOurs(child: Child | undefined): boolean {
    return !!child && controllerOf(child)?.uid === this.#owner.latest.metadata.uid;
  }

  /** The cache spares a read. It may be wrong, but then the guards fail the write. A refusal never rests on it. */
  async #guess(view: View, ref: Ref): Promise<Child | undefined> {
    const stores = this.#cache
      .watchersOf(view.resource, ref)
      .map(({ store }) => store)
      .filter(({ fields }) => covers(fields, OWNERS));
    const cached = stores.map(({ objects }) => objects.get(keyOf(ref))).find(Boolean);
    return stores.length > 0 && (!cached || this.#isOurs(cached)) ? cached : this.#read(view, ref);
  }

  /** Needs no right beyond those of the apply itself, or of a watch that works. */
  async #read(view: View, ref: Ref): Promise<Child | undefined> {
    if (this.#cache.watchersOf(view.resource, ref).some(({ isLive }) => isLive)) {
      return readLive(this.#client, including(identitiesOf(view), OWNERS), ref);
    }
    // A dry run of an empty patch answers with the object as it is.
    const headers = {
      "content-type": "application/merge-patch+json",
      accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
    };
    return this.#client
      .request<Child>(objectPath(view.resource, ref), { method: "PATCH", query: { dryRun: "All" }, headers, body: {} })
      .catch((error) => (saysAbsent(error, ref) ? undefined : Promise.reject(error)));
  }

  #refusal({ resource }: View, child: Child): NotOwnedError {
    const rival = controllerOf(child);
    const { view, latest } = this.#owner;
    const isNamesake = rival?.kind === view.resource.kind && rival.name === latest.metadata.name;
    const why = rival
      ? `it is controlled by ${isNamesake ? "an earlier " : ""}${rival.kind} ${rival.name}. Choose another name, or delete it`
      : "it already exists, and has no controller. Choose another name, delete it, or have the operator adopt it";
    const error = new NotOwnedError(
      `${view.resource.kind} ${keyOf(latest)} cannot apply ${resource.kind} ${keyOf(child)}: ${why}`,
    );
    this.#reporter.event("Warning", "ChildNotOwned", error.message);
    return error;
  }
}

/** The server had the write wait, so the owner must be confirmed again. */
class StaleCheck extends Veto {}

function vetoRetries({ isRetry }: { isRetry: boolean }): void {
  if (isRetry) throw new StaleCheck();
}

function busy({ resource }: View, ref: Ref): TrimtabError {
  return new TrimtabError(`cannot apply ${resource.kind} ${keyOf(ref)}: the server was too busy ${MOST_TRIES} times`);
}

function withoutUndefined(metadata: ObjectMeta): ObjectMeta {
  return Object.fromEntries(Object.entries(metadata).filter(([, value]) => value !== undefined));
}
