import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../api/objects.ts";

/** Says whether a change is worth a reconcile. `previous` is set only when an object really changed. */
export type Predicate<T> = (object: T, previous: T | undefined) => boolean;

/** Lets through additions, deletions, and updates that change what `pick` gives. */
export function changed<T>(pick: (object: T) => unknown): Predicate<T> {
  return (object, previous) => !previous || !isDeepStrictEqual(pick(object), pick(previous));
}

/** Leaves out updates of the status or metadata alone. */
export const generationChanged: Predicate<KubeObject> = changed(({ metadata }) => [
  metadata.generation,
  metadata.deletionTimestamp,
]);
