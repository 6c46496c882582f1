import * as z from "zod";
import { ConflictError, NotFoundError } from "../../api/errors.ts";
import type { Fields } from "../../api/fields.ts";
import { hashOf } from "../../api/hash.ts";
import type { KubeObject, ObjectMeta } from "../../api/objects.ts";
import { identitiesOf, including, onlyObject, type Query, unfiltered, View } from "../../api/view.ts";
import type { Client } from "../../client/client.ts";
import { retryOnConflict } from "../../client/writes.ts";
import type { Context } from "./context.ts";
import type { Reconciled } from "./reconciled.ts";

/** A term of a field selector that an object, once it matches, matches for ever. */
const LASTING_TERM = /^\s*(metadata\.name(space)?\s*[=!]|spec\.nodeName==?[^=])/;

const claimsShape = z.record(
  z.string(),
  z.object({ labelSelector: z.string().optional(), fieldSelector: z.string().optional() }),
);

/** The filter of each controller that has reconciled the object. */
type Claims = z.output<typeof claimsShape>;

/**
 * One controller's finalizer.
 *
 * An object can leave the view's filter and keep the finalizer. Such an object is still cleaned up when it is deleted.
 * But controllers with other filters may use the same finalizer, and their objects are outside this filter too.
 * So each controller with a filter notes its claim in an annotation of the objects that it reconciles.
 */
export class Finalizer {
  /** The fields that this class reads from an object. */
  readonly fields: Fields;
  /** The view in which to look for objects that have left the filter. Undefined if no object can leave it. */
  readonly unfiltered: View | undefined;
  readonly #name: string;
  readonly #annotation: string;
  readonly #filter: Query;
  readonly #claimant: string;

  /** `lease` is the manager's, if it has one. */
  constructor(name: string, view: View, controller: string, lease: string | undefined) {
    const { namespace, labelSelector, fieldSelector } = view.query;
    const terms = fieldSelector?.split(/(?<!\\),/) ?? [];
    const lasting = terms.filter((term) => LASTING_TERM.test(term));
    const canLeave = !!labelSelector || lasting.length < terms.length;
    this.#name = name;
    this.#annotation = `trimtab.dev/finalizer-${hashOf(name)}`;
    this.#filter = { labelSelector, fieldSelector };
    // Under one Lease, a controller with another filter is an earlier release of this one.
    // With no Lease, it may be running beside this one, so the filter tells the two apart.
    this.#claimant = `${lease ?? hashOf(this.#filter)}/${controller}`;
    this.fields = { metadata: { finalizers: true, ...(canLeave && { annotations: true }) } };
    const marks: Fields = { metadata: { finalizers: true, annotations: { [this.#annotation]: true } } };
    const everywhere = unfiltered(including(identitiesOf(view), marks));
    this.unfiltered = canLeave ? everywhere.where({ namespace, fields: lasting.join() }) : undefined;
  }

  awaitsCleanUp({ metadata }: { metadata: ObjectMeta }): boolean {
    return !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(this.#name);
  }

  /**
   * Whether an object outside the filter is this controller's to clean up.
   * It is if this controller or none has claimed it, and it matches no other claimant's filter now.
   */
  async mustCleanUpOutsideFilter(object: KubeObject, client: Client): Promise<boolean> {
    const claims = Object.entries(this.#claimsIn(object.metadata));
    const others = claims.filter(([claimant, filter]) => claimant !== this.#claimant && !this.#isOurFilter(filter));
    const isOnlyOthers = others.length > 0 && others.length === claims.length;
    if (!this.unfiltered || !this.awaitsCleanUp(object) || isOnlyOthers) return false;
    const { resource, fields } = this.unfiltered;
    for (const [, filter] of others) {
      const { items } = await client.list(onlyObject(new View(resource, fields, filter), object.metadata));
      if (items.length > 0) return false;
    }
    return true;
  }

  async addTo(reconciled: Reconciled): Promise<void> {
    await reconciled.patchMetadata((metadata) => {
      const { finalizers = [] } = metadata;
      const claims = this.#claimsIn(metadata);
      const mustClaim = !!this.unfiltered && !this.#isOurFilter(claims[this.#claimant]);
      if (finalizers.includes(this.#name) && !mustClaim) return undefined;
      const annotations = { [this.#annotation]: JSON.stringify({ ...claims, [this.#claimant]: this.#filter }) };
      return { finalizers: [...new Set([...finalizers, this.#name])], ...(mustClaim && { annotations }) };
    });
  }

  /** A change that someone made during the clean-up is no reason to run the clean-up again, so a conflict is retried here. */
  async removeFrom(reconciled: Reconciled, { sleep }: Context): Promise<void> {
    const remove = async (): Promise<void> => {
      try {
        await reconciled.patchMetadata(({ finalizers = [] }) => ({
          finalizers: finalizers.filter((it) => it !== this.#name),
          ...(this.unfiltered && { annotations: { [this.#annotation]: null } }),
        }));
      } catch (error) {
        if (error instanceof NotFoundError) return;
        const isGone = error instanceof ConflictError && !(await reconciled.refresh());
        if (!isGone) throw error;
      }
    };
    await retryOnConflict(remove, sleep);
  }

  #isOurFilter(filter: Query | undefined): boolean {
    const { labelSelector, fieldSelector } = this.#filter;
    return !!filter && filter.labelSelector === labelSelector && filter.fieldSelector === fieldSelector;
  }

  #claimsIn({ annotations }: ObjectMeta): Claims {
    const text = annotations?.[this.#annotation];
    try {
      return text ? claimsShape.parse(JSON.parse(text)) : {};
    } catch {
      // Someone has edited the annotation. The next reconcile writes it afresh.
      return {};
    }
  }
}
