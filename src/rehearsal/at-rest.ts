import { findCondition } from "../index.ts";
import { PLACE } from "../testing/internal.ts";
import { type InitialState, isWorkload } from "./cluster/initial-state.ts";
import type { Scenario } from "./scenario.ts";
import { type Workloads, workloadKey } from "./workloads.ts";

/**
 * Why a cluster that has come to rest would give results that mean nothing. Only a snapshot, whose objects have UIDs,
 * may have workloads that are not whole: that is how the cluster was.
 */
export function faultAtRest(
  { manifests }: InitialState,
  { expect, placeOf }: Scenario,
  workloads: Workloads,
): string | undefined {
  for (const { [PLACE]: place, kind, metadata } of manifests.filter((it) => isWorkload(it) && !it.metadata.uid)) {
    const key = workloadKey(kind, metadata);
    if (workloads.isWhole(key)) continue;
    const { serving, wanted } = workloads.sizeOf(key);
    const scheduled = workloads.podsOf.get(key).map(({ status }) => findCondition(status?.conditions, "PodScheduled"));
    const why = scheduled.find((condition) => condition?.status === "False")?.message ?? "";
    return `${place}: only ${serving} of the ${wanted} pods of ${key} can start. ${why}`.trim();
  }
  const vacuous = workloads.isEmpty && (["wholeAgain", "mostMissing"] as const).find((name) => expect[name]);
  return vacuous ? `${placeOf(["expect", vacuous])}: the cluster has no workload to measure` : undefined;
}
