import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";

export type LabelValues<Label extends string> = Record<Label, string | number>;

const INERT = { inc() {}, observe() {}, labels: () => INERT };

/**
 * A manager's Prometheus metrics, which `/metrics` serves. Asking for a name twice gives the same metric.
 * Each value of a label is kept for good, so do not use the names of objects as values.
 *
 * @example
 * const published = manager.metrics.counter("websites_published_total", "Sites that went live.", ["result"]);
 * published.inc({ result: "ok" });
 */
export class Metrics {
  readonly registry = new Registry();
  readonly #samplers = new Map<string, (() => Iterable<[LabelValues<string>, number]>)[]>();

  readonly #isScraped: boolean;

  /** Counting takes time, so a manager that no one can scrape, such as a rehearsal's, keeps no counts. */
  constructor(isScraped = true) {
    this.#isScraped = isScraped;
  }

  counter<const Label extends string>(name: string, help: string, labelNames: Label[] = []): Counter<Label> {
    if (!this.#isScraped) return INERT as never;
    const known = this.registry.getSingleMetric(name) as Counter<Label> | undefined;
    return known ?? new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  histogram<const Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    buckets: number[],
  ): Histogram<Label> {
    if (!this.#isScraped) return INERT as never;
    const known = this.registry.getSingleMetric(name) as Histogram<Label> | undefined;
    return known ?? new Histogram({ name, help, labelNames, buckets, registers: [this.registry] });
  }

  /** A gauge that is worked out at each scrape, so it costs nothing between them. */
  gauge<const Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    sample: () => Iterable<[LabelValues<NoInfer<Label>>, number]>,
  ): void {
    const samplers = this.#samplers.get(name) ?? [];
    this.#samplers.set(name, samplers);
    samplers.push(sample);
    if (samplers.length > 1) return;
    const gauge: Gauge = new Gauge({
      name,
      help,
      labelNames,
      registers: [this.registry],
      collect: () => {
        gauge.reset();
        for (const sampler of samplers) for (const [labels, value] of sampler()) gauge.set(labels, value);
      },
    });
  }
}

/** 10 ns to 1000 s, as client-go's work queue has them. */
export const QUEUE_BUCKETS: number[] = exponentialBuckets(1e-8, 10, 12).map((bound) => Number(bound.toPrecision(1)));

export const LATENCY_BUCKETS: number[] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60];
