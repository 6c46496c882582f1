import { controllerOf, keyOf } from "../../index.ts";
import { finishTime, type GCPod } from "./pods.ts";

/** What the limits need to know of a finished pod. It never changes: a changed pod gets a new one. */
export interface Finished {
  key: string;
  name: string;
  namespace: string;
  finishedAt: number;
  hasFailed: boolean;
  ownerUid: string | undefined;
}

export function describeFinished(pod: GCPod): Finished {
  return {
    key: keyOf(pod),
    name: pod.metadata.name,
    namespace: pod.metadata.namespace ?? "",
    finishedAt: finishTime(pod),
    hasFailed: pod.status?.phase === "Failed",
    ownerUid: controllerOf(pod)?.uid,
  };
}

function alphabetical(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function oldestFirst(a: Finished, b: Finished): number {
  return a.finishedAt - b.finishedAt || alphabetical(a.name, b.name) || alphabetical(a.namespace, b.namespace);
}

/** A reason to delete a pod. */
export interface Verdict {
  reason: "terminated" | "out-of-service" | "orphaned" | "unscheduled" | "retention" | "interrupted";
  message: string;
  /** Epoch milliseconds before which it must not be carried out. */
  notBefore?: number;
}

/** Something that tracks finished pods and condemns some of them. */
export interface Policy {
  /** Gives a function that stops tracking the pod. */
  track(pod: GCPod, finished: Finished): () => void;
  judge(key: string): Verdict | undefined;
}
