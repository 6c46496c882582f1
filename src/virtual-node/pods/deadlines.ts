import type { Stopping, Workload } from "./workload.ts";

/** Even a forced deletion gives a process this long, as the kubelet does. */
const SHORTEST_GRACE = 2000;

/** Milliseconds until its `activeDeadlineSeconds` have passed. */
export function timeLeft({ pod: { spec, status } }: Workload, now: number): number {
  if (spec?.activeDeadlineSeconds === undefined) return Infinity;
  return (Date.parse(status?.startTime ?? "") || now) + spec.activeDeadlineSeconds * 1000 - now;
}

/** The grace period counts from when we began, and can only be shortened. */
export function stoppingOf(workload: Workload, now: number): Stopping {
  const { metadata, spec } = workload.pod;
  const seconds = Number(metadata.deletionGracePeriodSeconds ?? spec?.terminationGracePeriodSeconds ?? 30);
  const stopping = workload.stopping ?? { since: now, deadline: Infinity, told: undefined };
  stopping.deadline = Math.min(stopping.deadline, stopping.since + (seconds * 1000 || SHORTEST_GRACE));
  workload.stopping = stopping;
  return stopping;
}
