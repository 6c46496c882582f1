import { controllerOf, keyOf } from "../../index.ts";
import { type GCPod, reportedFinish } from "./pods.ts";
import type { RetentionRule } from "./settings.ts";

/** What the limits need to know of a finished pod. A record never changes: a changed pod gets a new record. */
export interface Finished {
  key: string;
  name: string;
  namespace: string;
  /** When the pod finished, by the API server's clock. */
  finishedAt: number;
  /** When the pod finished by its node's clock, but no later than `finishedAt`. */
  reportedAt: number;
  rule: RetentionRule | undefined;
  hasFailed: boolean;
  ownerUid: string | undefined;
}

export function describeFinished(pod: GCPod, finishedAt: number, rule: RetentionRule | undefined): Finished {
  return {
    key: keyOf(pod),
    name: pod.metadata.name,
    namespace: pod.metadata.namespace ?? "",
    finishedAt,
    reportedAt: Math.min(reportedFinish(pod), finishedAt),
    rule,
    hasFailed: pod.status?.phase === "Failed",
    ownerUid: controllerOf(pod)?.uid,
  };
}

/**
 * Whether a `keep` rule protects the pod. It does not once someone else has deleted the pod, so the sweeps may help
 * that deletion along.
 */
export function isKept({ metadata }: GCPod, rule: RetentionRule | undefined): boolean {
  return !!rule?.keep && metadata.deletionTimestamp === undefined;
}

function alphabetical(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

export function firstReportedFirst(a: Finished, b: Finished): number {
  return a.reportedAt - b.reportedAt || alphabetical(a.name, b.name) || alphabetical(a.namespace, b.namespace);
}

export function oldestFirst(a: Finished, b: Finished): number {
  return a.finishedAt - b.finishedAt || firstReportedFirst(a, b);
}

/** A reason to delete a pod. */
export interface Verdict {
  reason: "terminated" | "out-of-service" | "orphaned" | "unscheduled" | "retention" | "interrupted";
  message: string;
  /** The verdict must not be carried out before this time, in epoch milliseconds. */
  notBefore?: number;
  /** The pod is only set to Failed, since a rule keeps it. */
  keepsPod?: boolean;
}

/** When the first of these verdicts can be carried out, in epoch milliseconds. With none it is Infinity. */
export function dueAt(verdicts: readonly Verdict[]): number {
  return Math.min(...verdicts.map(({ notBefore = 0 }) => notBefore));
}

/** A limit that tracks finished pods, and says which of them are to be deleted. */
export interface Policy {
  /** Gives a function that stops tracking the pod. */
  track(pod: GCPod, finished: Finished): () => void;
  judge(key: string): Verdict | undefined;
}
