/** One run of a controller of objects: from a key to the author's reconcile or clean-up, and what follows from its end. */

import { InvalidSpecError, OwnerDeletedError } from "../../api/errors.ts";
import { project } from "../../api/fields.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import type { Cache } from "../../cache/cache.ts";
import type { Watched } from "../../cache/watched.ts";
import type { Outcome } from "../../queue/work-queue.ts";
import type { BlockedOwners } from "./blocked-owners.ts";
import type { Context } from "./context.ts";
import type { Finalizer } from "./finalizer.ts";
import { type ObjectContext, withObjectHelpers } from "./object-context.ts";
import { Reconciled, readLive } from "./reconciled.ts";
import type { Reporter } from "./reporter.ts";

export type Step = (object: KubeObject, context: ObjectContext) => Promise<Outcome> | Outcome;

/** The extra parts of a controller that has a finalizer. */
export interface Finalizing {
  finalizer: Finalizer;
  cleanUp: Step;
  /** The controller's view, with the fields that the finalizer reads. */
  view: View;
  watched: Watched;
  /** All objects, in or out of the filter. */
  unfiltered: Watched | undefined;
}

interface ObjectController {
  view: View;
  watched: Watched;
  reconcile: Step;
  finalizing: Finalizing | undefined;
  cache: Cache;
  blocked: BlockedOwners;
  reporterFor(object: KubeObject): Reporter;
}

export async function runForObject(controller: ObjectController, key: string, context: Context): Promise<Outcome> {
  const { finalizing, reconcile } = controller;
  const { view, watched } = finalizing ?? controller;
  const object = watched.get(key) ?? (finalizing && (await findOutsideFilter(finalizing, key, context)));
  if (!object) return;
  const reconciled = new Reconciled(view, object, context.client);
  const isCleanUp = !!finalizing?.finalizer.awaitsCleanUp(object);
  const helpers = withObjectHelpers(context, {
    owner: reconciled,
    cache: controller.cache,
    reporter: controller.reporterFor(object),
    isCleanUp,
    onBlocked: (blocker) => controller.blocked.add(key, blocker),
  });
  const selected = (): KubeObject => project(reconciled.latest, controller.view.fields) as KubeObject;
  try {
    if (!finalizing) return await reconcile(object, helpers);
    if (isCleanUp) {
      const outcome = await finalizing.cleanUp(selected(), helpers);
      if (outcome?.requeueAfter === undefined) await finalizing.finalizer.removeFrom(reconciled, context);
      return outcome;
    }
    if (object.metadata.deletionTimestamp) return;
    await finalizing.finalizer.addTo(reconciled);
    return await reconcile(selected(), helpers);
  } catch (error) {
    if (error instanceof InvalidSpecError) helpers.event("Warning", "InvalidSpec", error.message);
    if (!(error instanceof OwnerDeletedError) || error.uid !== object.metadata.uid) throw error;
    // A reconcile has simply come too late. A clean-up that insists on a new child can never finish, so it is reported.
    if (!isCleanUp) return;
    helpers.event("Warning", "CleanUpFailed", error.message);
    throw error;
  }
}

/** The unfiltered watch keeps only finalizers, so the object itself is read from the server. */
async function findOutsideFilter(
  { finalizer, view, unfiltered }: Finalizing,
  key: string,
  { client }: Context,
): Promise<KubeObject | undefined> {
  const cached = unfiltered?.get(key);
  if (!cached || !(await finalizer.mustCleanUpOutsideFilter(cached, client))) return undefined;
  const live = await readLive(client, view, cached.metadata);
  return live?.metadata.uid === cached.metadata.uid && finalizer.awaitsCleanUp(live) ? live : undefined;
}
