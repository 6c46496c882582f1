import type { Manager } from "../../index.ts";

export interface Result {
  action: "scale_up" | "scale_down" | "none";
  error: "spec" | "internal" | "none";
}

export interface Instruments {
  reconciled(result: Result, took: number): void;
  computed(result: Result, type: string, took: number): void;
}

const PREFIX = "horizontal_pod_autoscaler_controller";
const BUCKETS = Array.from({ length: 15 }, (_, at) => 0.001 * 2 ** at);

export function actionFor(from: number, to: number): Result["action"] {
  return to === from ? "none" : to > from ? "scale_up" : "scale_down";
}

/**
 * Registers the controller's Prometheus metrics, under kube-controller-manager's names. Pass times to them in
 * milliseconds.
 */
export function instrumentsOn({ metrics }: Manager): Instruments {
  const pair = (total: string, duration: string, what: string, labels: string[]) => {
    const counter = metrics.counter(`${PREFIX}_${total}_total`, `${what}.`, labels);
    const histogram = metrics.histogram(
      `${PREFIX}_${duration}_duration_seconds`,
      `${what}, by time taken.`,
      labels,
      BUCKETS,
    );
    return (values: Record<string, string>, took: number): void => {
      counter.inc(values);
      histogram.observe(values, took / 1000);
    };
  };
  const syncs = pair("reconciliations", "reconciliation", "Syncs", ["action", "error"]);
  const reads = pair("metric_computation", "metric_computation", "Metrics read", ["action", "error", "metric_type"]);
  return {
    reconciled: (result, took) => syncs({ ...result }, took),
    computed: (result, type, took) => reads({ ...result, metric_type: type }, took),
  };
}
