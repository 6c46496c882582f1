import type { Clock, HorizontalPodAutoscaler, Pod } from "../index.ts";
import type { Manifest } from "../testing/internal.ts";
import { isAutoscaler, isWorkload, requestOf } from "./cluster/initial-state.ts";
import { coresIn } from "./cluster/shape.ts";
import { type Workloads, workloadKey, workloadOf } from "./workloads.ts";

/** A load in cores, which changes linearly between two moments. */
interface Ramp {
  from: number;
  to: number;
  beganAt: number;
  over: number;
}

/** The CPU that each workload's serving pods share. */
export class Loads {
  readonly #clock: Clock;
  readonly #workloads: Workloads;
  /** The cores that one pod of each workload requests. */
  readonly #requests = new Map<string, number>();
  readonly #ramps = new Map<string, Ramp>();

  /**
   * An autoscaled workload starts at its target usage, so it is not scaled. Any other workload uses half of its
   * requests.
   */
  constructor(manifests: Manifest[], workloads: Workloads, clock: Clock) {
    this.#clock = clock;
    this.#workloads = workloads;
    for (const manifest of manifests.filter(isWorkload)) {
      const [key, request] = [workloadKey(manifest.kind, manifest.metadata), requestOf(manifest)];
      this.#requests.set(key, request);
      this.#hold(key, request / 2);
    }
    for (const { metadata, spec } of manifests.filter(isAutoscaler) as unknown as HorizontalPodAutoscaler[]) {
      const { kind = "", name = "" } = spec?.scaleTargetRef ?? {};
      const key = workloadKey(kind, { namespace: metadata.namespace, name });
      const { resource, containerResource } = spec?.metrics?.[0] ?? {};
      const { averageValue, averageUtilization = 80 } = (resource ?? containerResource)?.target ?? {};
      this.#hold(
        key,
        averageValue ? coresIn(averageValue) : ((this.#requests.get(key) ?? 0) * averageUtilization) / 100,
      );
    }
  }

  move(key: string, to: number, over: number): void {
    this.#ramps.set(key, { from: this.loadOf(key), to, beganAt: this.#clock.elapsed(), over });
  }

  loadOf(key: string): number {
    const { from = 0, to = 0, beganAt = 0, over = 0 } = this.#ramps.get(key) ?? {};
    return from + (to - from) * (over > 0 ? Math.min(1, (this.#clock.elapsed() - beganAt) / over) : 1);
  }

  /** The cores that the workload's serving pods request in all. */
  capacityOf(key: string): number {
    return this.#workloads.sizeOf(key).serving * (this.#requests.get(key) ?? 0);
  }

  coresOf(pod: Pod): number | undefined {
    const key = workloadOf(pod);
    if (key === undefined || !this.#ramps.has(key)) return undefined;
    return this.#workloads.serving.has(pod.metadata.uid) ? this.loadOf(key) / this.#workloads.sizeOf(key).serving : 0;
  }

  #hold(key: string, coresEach: number): void {
    this.move(key, this.#workloads.sizeOf(key).serving * coresEach, 0);
  }
}
