import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../api/objects.ts";

/** Says whether a change is worth a reconcile. `previous` is set only when an object really changed. */
export type Predicate<T> = (object: T, previous: T | undefined) => boolean;

/**
 * Makes a predicate that lets through additions, deletions, resyncs, and the updates that change what `pick` gives. The
 * two results are compared deeply.
 *
 * @example
 * manager.controller(Website).owns(Deployment, { when: changed(({ status }) => status?.readyReplicas) });
 */
export function changed<T>(pick: (object: T) => unknown): Predicate<T> {
  return (object, previous) => !previous || !isDeepStrictEqual(pick(object), pick(previous));
}

/**
 * Leaves out updates of the status or metadata alone, except the start of a deletion. So a change of labels causes no
 * reconcile. A kind that keeps no generation, such as ConfigMap or Secret, has all its other updates left out.
 *
 * @example
 * manager.controller(Website, { when: generationChanged }).reconcile(reconcile);
 */
export const generationChanged: Predicate<KubeObject> = changed(({ metadata }) => [
  metadata.generation,
  metadata.deletionTimestamp,
]);
