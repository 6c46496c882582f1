import type { Scaler } from "./resource.ts";

/**
 * Whether it was the autoscaler that left its target at 0. Only then may it scale the target up from there.
 * It is undefined if the status says nothing of the matter.
 */
export function wasScaledToZero({ status }: Scaler): boolean | undefined {
  const { conditions = [], desiredReplicas, currentReplicas, currentMetrics } = status ?? {};
  const conditionOf = (type: string) => conditions.find((it) => it.type === type);
  const recorded = conditionOf("ScaledToZero");
  if (recorded) return recorded.status === "True";
  // An older controller kept no such condition. Its last sync had either chosen 0, or read the metrics of a target at 0.
  if (desiredReplicas || conditionOf("ScalingActive")?.reason === "ScalingDisabled") return undefined;
  const hadChosenZero = conditionOf("AbleToScale")?.reason === "SucceededRescale";
  const wasWatchingAtZero = !currentReplicas && !!currentMetrics?.length;
  return hadChosenZero || wasWatchingAtZero || undefined;
}
