import { defineKind, type ObjectOf, type withPodCondition } from "../../index.ts";
import { OPENYURT } from "./pools.ts";

/** The labels that OpenYurt gives a daemon's workloads and their pods. */
export const POOL = `${OPENYURT}/pool-name`;
export const REVISION = `${OPENYURT}/controller-revision-hash`;

export interface DaemonStatus {
  observedGeneration?: number | undefined;
  collisionCount?: number;
  currentRevision: string;
  templateType: string;
  overriderRef?: string;
  nodepools?: string[];
  workloadSummary?: object[];
  conditions?: ReturnType<typeof withPodCondition>;
}

export const YurtAppDaemon = defineKind<{
  spec: { selector?: object; workloadTemplate?: object };
  status?: DaemonStatus;
}>({
  apiVersion: `${OPENYURT}/v1alpha1`,
  kind: "YurtAppDaemon",
  plural: "yurtappdaemons",
  optional: { hint: "It comes with OpenYurt" },
});
export type YurtAppDaemon = ObjectOf<typeof YurtAppDaemon>;

/** The type of the condition that says whether the workloads are as the template has them. */
export const UPDATED = "WorkLoadUpdated";

/**
 * The fields that every status needs, as they stand. The definition requires two of these fields, and OpenYurt's controller
 * reads `collisionCount` without checking that the field is there.
 */
export function requiredFieldsOf({ status }: YurtAppDaemon): DaemonStatus {
  const { currentRevision = "", templateType = "", collisionCount = 0 } = status ?? {};
  return { currentRevision, templateType, collisionCount };
}
