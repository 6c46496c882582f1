import { isDeepStrictEqual } from "node:util";
import { type Condition, withCondition } from "../api/conditions.ts";
import { covers } from "../api/fields.ts";
import { type Draft, isRecord, type KubeObject, type ObjectMeta } from "../api/objects.ts";
import { withController } from "../api/owners.ts";
import type { View } from "../api/view.ts";
import type { MergePatch } from "../client/patches.ts";
import type { Context } from "./context.ts";
import type { Reporter } from "./reporter.ts";

type StatusOf<Whole> = Whole extends { status?: infer Status } ? NonNullable<Status> : never;

/** A context with helpers for the object being reconciled. */
export interface ObjectContext<Whole = unknown> extends Context, Reporter {
  /**
   * Makes a child match the draft, by forced server-side apply, with the reconciled object as its controller.
   * Its name and namespace default to the owner's.
   */
  apply<Child, Seen extends KubeObject>(view: View<Child, Seen>, draft: NoInfer<Partial<Draft<Child>>>): Promise<Seen>;
  /** Merges these fields into the status. Writes nothing if it already has them. */
  setStatus(status: MergePatch<StatusOf<Whole>>): Promise<void>;
  /** Sets one of `status.conditions`, for the generation being reconciled. Writes nothing if it is already so. */
  setCondition(condition: Condition): Promise<void>;
}

interface Subject {
  view: View;
  reporter: Reporter;
}

type WithStatus = KubeObject & { status?: { conditions?: Condition[] } };

/** The object being reconciled, as our own writes to it have left it. */
export class Reconciled {
  latest: WithStatus;
  readonly context: ObjectContext;
  readonly #view: View;
  #writes: Promise<unknown> = Promise.resolve();

  constructor(object: KubeObject, context: Context, { view, reporter }: Subject) {
    const { resource } = view;
    const { name, namespace, generation } = object.metadata;
    this.latest = object;
    this.#view = view;
    const helpers: Omit<ObjectContext, keyof Context> = {
      apply: async (child, draft) => {
        const placed = {
          name,
          ...(child.resource.namespaced && { namespace }),
          ...(draft as { metadata?: ObjectMeta }).metadata,
        };
        const metadata = withController(placed, resource, object.metadata) as { name: string };
        return context.client.apply(child, { ...draft, metadata }, { force: true });
      },
      setStatus: (status) => this.#patchStatus(() => (isAlreadySo(this.latest.status, status) ? undefined : status)),
      setCondition: (condition) =>
        this.#patchStatus(() => this.#statusWith({ observedGeneration: generation, ...condition })),
      ...reporter,
    };
    this.context = Object.assign(context, helpers);
  }

  /** A merge patch replaces the whole list, so it is guarded against another writer's change. */
  async setFinalizers(finalizers: string[]): Promise<void> {
    const patch = { merge: { metadata: { finalizers } } };
    this.latest = await this.context.client.patch(this.#view, this.latest, patch, { ifUnchanged: true });
  }

  #statusWith(condition: Condition): object | undefined {
    if (!covers(this.#view.fields, { status: { conditions: true } })) {
      throw new TypeError(
        "setCondition needs status.conditions to be selected, or it would erase the other conditions",
      );
    }
    const before = this.latest.status?.conditions ?? [];
    const conditions = withCondition(before, condition, this.context.clock.now());
    return conditions === before ? undefined : { conditions };
  }

  /**
   * Always guarded by version: a custom resource's status ignores the UID, and could land on a successor.
   * Writes take turns, so that each starts from the one before.
   */
  #patchStatus(change: () => unknown): Promise<void> {
    const writing = this.#writes.then(async () => {
      const status = change();
      if (status === undefined) return;
      const options = { subresource: "status", ifUnchanged: true };
      this.latest = await this.context.client.patch(this.#view, this.latest, { merge: { status } }, options);
    });
    this.#writes = writing.catch(() => {});
    return writing;
  }
}

/** Whether a merge patch would change nothing. */
function isAlreadySo(current: unknown, patch: unknown): boolean {
  if (patch === undefined) return true;
  if (!isRecord(patch)) return isDeepStrictEqual(current ?? null, patch);
  return isRecord(current) && Object.entries(patch).every(([name, value]) => isAlreadySo(current[name], value));
}
