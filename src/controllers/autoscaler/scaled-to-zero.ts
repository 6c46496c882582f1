import { findCondition } from "../../index.ts";
import type { Scaler } from "./resource.ts";

/** Whether the autoscaler's last sync wanted pods, or found the target at 0 and left it there. */
const hasNotChosenZero = ({ status }: Scaler): boolean =>
  !!status?.desiredReplicas || !!status?.conditions?.some(({ reason }) => reason === "ScalingDisabled");

/**
 * Whether it was the autoscaler that left its target at 0. Only then may it scale the target up from there.
 * It is undefined if the status says nothing of the matter.
 */
export function wasScaledToZero(scaler: Scaler): boolean | undefined {
  const { conditions = [], currentReplicas, currentMetrics } = scaler.status ?? {};
  const recorded = findCondition(conditions, "ScaledToZero");
  if (recorded) return recorded.status === "True";
  // An older controller kept no such condition. Its last sync had either chosen 0, or read the metrics of a target at 0.
  if (hasNotChosenZero(scaler)) return undefined;
  const hadChosenZero = findCondition(conditions, "AbleToScale")?.reason === "SucceededRescale";
  const wasWatchingAtZero = !currentReplicas && !!currentMetrics?.length;
  return hadChosenZero || wasWatchingAtZero || undefined;
}

/** An Autoscaler follows the HPA that has its target, so that it can take over a target that the HPA has scaled to 0. */
export function wasScaledToZeroBeside(autoscaler: Scaler, hpa: Scaler): boolean | undefined {
  const own = wasScaledToZero(autoscaler);
  return wasScaledToZero(hpa) ?? (own && !hasNotChosenZero(hpa));
}
