import { type Condition, formatJson, formatTime, type ObjectContext, withCondition } from "../../index.ts";
import { formatThousandths } from "./arithmetic.ts";
import { LONGEST_MESSAGE } from "./limits.ts";
import type { Proposal } from "./proposals.ts";
import { isHpa, type Metric, type Scaler, sourceOf } from "./resource.ts";
import type { Shares } from "./shares.ts";
import type { TimeSlicer } from "./time-slicer.ts";

type Status = NonNullable<Scaler["status"]>;
type MetricStatus = NonNullable<Status["currentMetrics"]>[number];
type ConditionType = "AbleToScale" | "ScalingActive" | "ScalingLimited" | "ScaledToZero";

interface ReportOptions {
  slicer: TimeSlicer;
  /** Shares out the bytes of the autoscalers whose status is being written. */
  writes: Shares;
}

const SOURCE = { source: "horizontal-pod-autoscaler" };

/** Cuts out the middle, since a message names the field first and the fault last. */
function shortened(message: string): string {
  if (message.length <= LONGEST_MESSAGE) return message;
  const half = LONGEST_MESSAGE / 2 - 2;
  // Going through a Buffer replaces a character that was cut in two, as the server would, and frees the long text.
  return Buffer.from(`${message.slice(0, half)}...${message.slice(-half)}`).toString();
}

/** Gathers one sync's status and Events. A field that the sync does not set stays as it was. */
export class Report {
  desiredReplicas: number | undefined;
  readonly #scaler: Scaler;
  readonly #context: ObjectContext<Scaler>;
  readonly #options: ReportOptions;
  readonly #conditions = new Map<string, Condition>();
  #currentReplicas: number | undefined;
  #currentMetrics: MetricStatus[] | undefined;
  #lastScaleTime: string | undefined;

  constructor(scaler: Scaler, context: ObjectContext<Scaler>, options: ReportOptions) {
    this.#options = options;
    this.#scaler = scaler;
    this.#context = context;
    this.#currentReplicas = scaler.status?.currentReplicas;
    this.#currentMetrics = scaler.status?.currentMetrics;
  }

  get isScaledToZero(): boolean {
    return this.#conditions.get("ScaledToZero")?.status === "True";
  }

  setScaledToZero(isSo: boolean): void {
    if (isSo) this.set("ScaledToZero", true, "ScaledToZero", "the autoscaler scaled the target to 0");
    else this.set("ScaledToZero", false, "NotScaledToZero", "the autoscaler did not scale the target to 0");
  }

  /** The metrics of an earlier sync say nothing of this size, so they are dropped. */
  setCurrentReplicas(currentReplicas: number): void {
    this.#currentReplicas = currentReplicas;
    this.dropMetrics();
  }

  dropMetrics(): void {
    this.#currentMetrics = undefined;
  }

  set(type: ConditionType, isSo: boolean, reason: string, message: string): void {
    this.#conditions.set(type, { type, status: isSo ? "True" : "False", reason, message: shortened(message) });
  }

  warn(reason: string, message: string): void {
    this.#context.event("Warning", reason, shortened(message), SOURCE);
  }

  rescaled(message: string): void {
    this.#lastScaleTime = formatTime(this.#context.clock.now());
    this.#context.event("Normal", "SuccessfulRescale", shortened(message), SOURCE);
  }

  /** Records one entry for each metric of the spec. The entry of a failed metric is empty. */
  setMetrics(metrics: Metric[], proposals: (Proposal | undefined)[]): void {
    this.#currentMetrics = metrics.map((metric, at): MetricStatus => {
      const { seen } = proposals[at] ?? {};
      if (!seen) return { type: "" };
      const source = sourceOf(metric);
      const given = this.#scaler.spec?.metrics?.[at] as Record<string, object> | undefined;
      const { target: _target, ...identity } = { target: undefined, name: metric.resource?.name, ...given?.[source] };
      const isBytes = (metric.resource ?? metric.containerResource)?.name === "memory";
      const amounts = Object.entries(seen).map(([key, it]) => [
        key,
        typeof it === "bigint" ? formatThousandths(it, isBytes) : it,
      ]);
      return { type: metric.type, [source]: { ...identity, current: Object.fromEntries(amounts) } };
    });
  }

  /** Writes nothing if nothing has changed. */
  async write(): Promise<void> {
    const { slicer, writes } = this.#options;
    const { namespace = "" } = this.#scaler.metadata;
    const size = await slicer.run(namespace, () => formatJson(this.#scaler).length);
    await writes.holding(namespace, size, () => this.#setStatus());
  }

  #setStatus(): Promise<void> {
    const { status, metadata } = this.#scaler;
    const now = this.#context.clock.now();
    const before = (status?.conditions ?? []) as readonly Condition[];
    const conditions = [...this.#conditions.values()].reduce((all, it) => withCondition(all, it, now), before);
    return this.#context.setStatus({
      observedGeneration: metadata.generation,
      // An HPA stores this zero as no field at all.
      currentReplicas: this.#currentReplicas === 0 && isHpa(this.#scaler) ? undefined : this.#currentReplicas,
      desiredReplicas: this.desiredReplicas ?? status?.desiredReplicas ?? 0,
      lastScaleTime: this.#lastScaleTime ?? status?.lastScaleTime,
      currentMetrics: this.#currentMetrics,
      conditions: conditions.length > 0 ? [...conditions] : undefined,
    });
  }
}
