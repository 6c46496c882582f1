/** A StatefulSet's pods, by ordinal, and how each is doing. */
import { controllerOf } from "../../index.ts";
import type { RolledPod, RolledSet } from "./views.ts";

const STUCK = [
  "CrashLoopBackOff",
  "ImagePullBackOff",
  "ErrImagePull",
  "InvalidImageName",
  "CreateContainerConfigError",
  "CreateContainerError",
];

const LONGEST_REFUSAL = 2000;

export const ordinalOf = (podName: string): number => Number(/-(0|[1-9]\d*)$/.exec(podName)?.[1]);

const firstOrdinalOf = ({ spec }: RolledSet): number => spec?.ordinals?.start ?? 0;

/** The position in the set of a pod or claim with this name. That of the first is 0, whatever its ordinal. */
export const placeOf = (name: string, set: RolledSet): number => ordinalOf(name) - firstOrdinalOf(set);

export const sizeOf = ({ spec }: RolledSet): number => spec?.replicas ?? 1;

/** It will not get ready by waiting: it has no node, or a container cannot run. */
export function isStuck({ spec, status }: RolledPod): boolean {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return !spec?.nodeName || containers.some(({ state }) => STUCK.includes(state?.waiting?.reason ?? ""));
}

/** Only then can it hold anything to drain. */
export const isRunning = ({ status }: RolledPod): boolean =>
  !!status?.containerStatuses?.some(({ state }) => state?.running);

/** Whether the set's status speaks of its present spec. Until then, no pod can be told old or new. */
const isObserved = ({ metadata, status }: RolledSet): boolean =>
  !!status?.updateRevision && (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);

export function isOutdated({ metadata }: RolledPod, set: RolledSet): boolean {
  const revision = metadata.labels?.["controller-revision-hash"];
  return isObserved(set) && revision !== undefined && revision !== set.status?.updateRevision;
}

/** The scheduler's words, if it has found no node for the pod. */
export function refusalOf({ status }: RolledPod): string | undefined {
  const refusal = status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  return refusal && (refusal.message ?? "").slice(0, LONGEST_REFUSAL);
}

export const restartsOf = ({ status }: RolledPod): number =>
  (status?.containerStatuses ?? []).reduce((sum, { restartCount }) => sum + restartCount, 0);

export class Members {
  readonly set: RolledSet;
  readonly pods: RolledPod[];
  readonly replicas: number;
  readonly first: number;
  readonly #byName: Map<string, RolledPod>;
  readonly #now: number;
  #unavailable: string[] | undefined;

  /** Of `pods`, it keeps those that the set controls. */
  constructor(set: RolledSet, pods: RolledPod[], now: number) {
    this.set = set;
    this.replicas = sizeOf(set);
    this.first = firstOrdinalOf(set);
    this.pods = pods
      .map((pod) => ({ pod, ordinal: ordinalOf(pod.metadata.name) }))
      .filter(
        ({ pod, ordinal }) => controllerOf(pod)?.uid === set.metadata.uid && pod.metadata.name === this.nameAt(ordinal),
      )
      .sort((a, b) => a.ordinal - b.ordinal)
      .map(({ pod }) => pod);
    this.#byName = new Map(this.pods.map((it) => [it.metadata.name, it]));
    this.#now = now;
  }

  get isObserved(): boolean {
    return isObserved(this.set);
  }

  nameAt(ordinal: number): string {
    return `${this.set.metadata.name}-${ordinal}`;
  }

  named(name: string): RolledPod | undefined {
    return this.#byName.get(name);
  }

  /** Whether a set of this size would have that pod. */
  keeps(name: string, size = this.replicas): boolean {
    const place = placeOf(name, this.set);
    return place >= 0 && place < size;
  }

  /** The size at which that pod is the last. */
  sizeUpTo(name: string): number {
    return placeOf(name, this.set) + 1;
  }

  isOutdated(pod: RolledPod): boolean {
    return isOutdated(pod, this.set);
  }

  /** The pods that a set of this size would no longer have. */
  past(size: number): RolledPod[] {
    return this.pods.filter(({ metadata: { name } }) => this.keeps(name) && !this.keeps(name, size));
  }

  /** Milliseconds until it has been ready for long enough: 0 if it has, and Infinity if it is not ready. */
  untilAvailable(pod: RolledPod | undefined): number {
    const ready = pod?.status?.conditions?.find(({ type, status }) => type === "Ready" && status === "True");
    const wanted = (this.set.spec?.minReadySeconds ?? 0) * 1000;
    if (!ready || pod?.metadata.deletionTimestamp) return Infinity;
    return wanted && Math.max(0, (Date.parse(ready.lastTransitionTime ?? "") || 0) + wanted - this.#now);
  }

  /** The names of those that are missing, not available, or on their way out. */
  unavailable(): string[] {
    this.#unavailable ??= this.#findUnavailable();
    return this.#unavailable;
  }

  #findUnavailable(): string[] {
    // A mistyped size must not cost memory. Past this many missing pods, more change nothing.
    const length = Math.min(this.replicas, 2 * this.pods.length + 1000);
    const wanted = Array.from({ length }, (_, at) => this.nameAt(this.first + at));
    const extra = this.pods.map(({ metadata }) => metadata.name).filter((name) => !this.keeps(name));
    return [...wanted.filter((name) => this.untilAvailable(this.named(name)) > 0), ...extra];
  }
}
