import type { QueueObserver, WorkQueue } from "../../queue/work-queue.ts";
import { LATENCY_BUCKETS, type Metrics, QUEUE_BUCKETS } from "./metrics.ts";
import type { ControllerStatus } from "./snapshot.ts";

export type ReconcileResult = "success" | "error" | "requeue_after";

export interface ControllerMetrics {
  observer: QueueObserver;
  totals: Omit<ControllerStatus["totals"], "conflicts">;
  reconciled(result: ReconcileResult): void;
  terminalError(): void;
  crash(): void;
  timeout(): void;
}

/** The names and labels are controller-runtime's, so that its dashboards work. */
export function measureController(metrics: Metrics, controller: string, queue: () => WorkQueue): ControllerMetrics {
  const ofQueue = { name: controller, controller };
  const queueCounter = (name: string, help: string) =>
    metrics.counter(`workqueue_${name}`, help, ["name", "controller"]).labels(ofQueue);
  const queueTiming = (name: string, help: string) =>
    metrics.histogram(`workqueue_${name}`, help, ["name", "controller"], QUEUE_BUCKETS).labels(ofQueue);
  const queueGauge = (name: string, help: string, read: () => number): void =>
    metrics.gauge(`workqueue_${name}`, help, ["name", "controller"], () => [[ofQueue, read()]]);
  const counter = (name: string, help: string): (() => void) => {
    const metric = metrics.counter(`controller_runtime_${name}`, help, ["controller"]).labels({ controller });
    metric.inc(0);
    return () => metric.inc();
  };
  const gauge = (name: string, help: string, read: () => number): void =>
    metrics.gauge(`controller_runtime_${name}`, help, ["controller"], () => [[{ controller }, read()]]);

  const secondsRunning = (): number[] => [...queue().running().values()].map((time) => time / 1000);
  metrics.gauge("workqueue_depth", "Keys waiting for a worker.", ["name", "controller", "priority"], () =>
    Array.from(new Map([[0, 0], ...queue().depthByPriority()]), ([priority, depth]) => [
      { ...ofQueue, priority },
      depth,
    ]),
  );
  queueGauge("unfinished_work_seconds", "Time spent on the runs under way.", () =>
    secondsRunning().reduce((sum, time) => sum + time, 0),
  );
  queueGauge("longest_running_processor_seconds", "Age of the oldest run under way.", () =>
    Math.max(0, ...secondsRunning()),
  );
  gauge("active_workers", "Runs under way.", () => queue().running().size);
  gauge("max_concurrent_reconciles", "The number of workers.", () => queue().settings.workers);

  const adds = queueCounter("adds_total", "Keys that became due.");
  const retries = queueCounter("retries_total", "Delayed adds.");
  const waits = queueTiming("queue_duration_seconds", "Time from a key falling due to its run.");
  const work = queueTiming("work_duration_seconds", "Time that a run takes.");
  const times = metrics
    .histogram(
      "controller_runtime_reconcile_time_seconds",
      "Time that a reconcile takes.",
      ["controller"],
      LATENCY_BUCKETS,
    )
    .labels({ controller });
  const results = metrics.counter("controller_runtime_reconcile_total", "Reconciles.", ["controller", "result"]);
  for (const result of ["success", "error", "requeue", "requeue_after"]) results.inc({ controller, result }, 0);
  const error = counter("reconcile_errors_total", "Reconciles that failed.");

  const totals = { started: 0, waited: 0, finished: 0, errors: 0 };

  return {
    totals,
    observer: {
      added: () => adds.inc(),
      delayed: () => retries.inc(),
      started(waited) {
        totals.started++;
        totals.waited += waited;
        waits.observe(waited / 1000);
      },
      finished(took) {
        totals.finished++;
        work.observe(took / 1000);
        times.observe(took / 1000);
      },
    },
    reconciled(result) {
      results.inc({ controller, result });
      if (result !== "error") return;
      totals.errors++;
      error();
    },
    terminalError: counter("terminal_reconcile_errors_total", "Failures that are not retried."),
    crash: counter("reconcile_panics_total", "Failures from a programming error, such as a TypeError."),
    timeout: counter("reconcile_timeouts_total", "Reconciles that ran past their timeout."),
  };
}
