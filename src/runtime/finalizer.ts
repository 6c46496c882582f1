import { ConflictError, NotFoundError } from "../api/errors.ts";
import type { Fields } from "../api/fields.ts";
import { hashOf } from "../api/hash.ts";
import type { ObjectMeta } from "../api/objects.ts";
import { identitiesOf, including, unfiltered, type View } from "../api/view.ts";
import { retryOnConflict } from "../client/writes.ts";
import type { Context } from "./context.ts";
import type { Reconciled } from "./reconciled.ts";

const FINALIZERS: Fields = { metadata: { finalizers: true } };

/**
 * One controller's finalizer.
 *
 * An object can leave the view's filter, and keep the finalizer. Such a stray is still cleaned up when it is deleted.
 * Controllers with other filters may use the same finalizer, so each adds its name to an annotation of its objects,
 * and leaves a stray to the controller that did so last.
 */
export class Finalizer {
  readonly name: string;
  /** The fields that it reads. */
  readonly fields: Fields;
  /** Where to look for strays. Undefined if no object can leave the filter. */
  readonly strays: View | undefined;
  readonly #annotation: string;
  readonly #claimant: string;

  /** `claimant` names the manager and the controller. */
  constructor(name: string, view: View, claimant: string) {
    const { namespace, labelSelector, fieldSelector } = view.query;
    const terms = fieldSelector?.split(/(?<!\\),/) ?? [];
    const lasting = terms.filter((term) => /^\s*metadata\.name(space)?\s*[=!]/.test(term));
    const canLeave = !!labelSelector || lasting.length < terms.length;
    const everywhere = unfiltered(including(identitiesOf(view), FINALIZERS));
    this.name = name;
    this.fields = canLeave ? { metadata: { finalizers: true, annotations: true } } : FINALIZERS;
    this.strays = canLeave ? everywhere.where({ namespace, fields: lasting.join() }) : undefined;
    this.#annotation = `trimtab.dev/finalizer-${hashOf(name)}`;
    this.#claimant = encodeURI(claimant).replaceAll(",", "%2C");
  }

  awaitsCleanUp({ metadata }: { metadata: ObjectMeta }): boolean {
    return !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(this.name);
  }

  isOurStray(object: { metadata: ObjectMeta }): boolean {
    return (
      this.awaitsCleanUp(object) && (this.#claimantsIn(object.metadata).at(-1) ?? this.#claimant) === this.#claimant
    );
  }

  async addTo(reconciled: Reconciled): Promise<void> {
    const { finalizers = [] } = reconciled.latest.metadata;
    const claimants = this.#claimantsIn(reconciled.latest.metadata);
    const mustClaim = !!this.strays && !claimants.includes(this.#claimant);
    if (finalizers.includes(this.name) && !mustClaim) return;
    await reconciled.patchMetadata(() => ({
      finalizers: [...new Set([...finalizers, this.name])],
      ...(mustClaim && { annotations: { [this.#annotation]: [...claimants, this.#claimant].join() } }),
    }));
  }

  /** A change that someone made during the clean-up is no reason to run that again. */
  async removeFrom(reconciled: Reconciled, { sleep }: Context): Promise<void> {
    const remove = async (): Promise<void> => {
      try {
        await reconciled.patchMetadata(({ finalizers = [] }) => ({
          finalizers: finalizers.filter((it) => it !== this.name),
          ...(this.strays && { annotations: { [this.#annotation]: null } }),
        }));
      } catch (error) {
        const isGone =
          error instanceof NotFoundError || (error instanceof ConflictError && !(await reconciled.refresh()));
        if (!isGone) throw error;
      }
    };
    await retryOnConflict(remove, sleep);
  }

  #claimantsIn({ annotations }: ObjectMeta): string[] {
    return annotations?.[this.#annotation]?.split(",") ?? [];
  }
}
