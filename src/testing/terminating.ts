/** No client can write a `deletionTimestamp`, so `load` makes a terminating object by creating and then deleting it. */
import { valueAt } from "../api/objects.ts";
import type { DeleteOptions } from "../client/client.ts";
import type { Manifest } from "./manifests.ts";

export const isTerminating = ({ metadata }: Manifest): boolean => !!metadata.deletionTimestamp;

/** Whether the object is still there after its delete. */
export function outlivesDelete(manifest: Manifest): boolean {
  const { apiVersion, kind, metadata } = manifest;
  if (metadata.finalizers?.length) return true;
  // The server gives every namespace a finalizer of its own.
  if (apiVersion === "v1" && kind === "Namespace") return true;
  if (apiVersion !== "v1" || kind !== "Pod") return false;
  const gracePeriod =
    metadata.deletionGracePeriodSeconds ?? valueAt(manifest, ["spec", "terminationGracePeriodSeconds"]);
  const hasFinished = ["Succeeded", "Failed"].includes(String(valueAt(manifest, ["status", "phase"])));
  return !!valueAt(manifest, ["spec", "nodeName"]) && gracePeriod !== 0 && !hasFinished;
}

/** A delete with another propagation would take the garbage collector's finalizer off. */
export function deleteOptionsOf({ metadata: { finalizers, deletionGracePeriodSeconds } }: Manifest): DeleteOptions {
  const gracePeriodSeconds = deletionGracePeriodSeconds ?? undefined;
  if (finalizers?.includes("orphan")) return { gracePeriodSeconds, propagation: "Orphan" };
  if (finalizers?.includes("foregroundDeletion")) return { gracePeriodSeconds, propagation: "Foreground" };
  return { gracePeriodSeconds };
}
