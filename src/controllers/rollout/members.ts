/** A StatefulSet's pods, by ordinal, and how each is doing. */
import { controllerOf, findCondition } from "../../index.ts";
import type { RolledPod, RolledSet } from "./views.ts";

const STUCK = [
  "CrashLoopBackOff",
  "ImagePullBackOff",
  "ErrImagePull",
  "InvalidImageName",
  "CreateContainerConfigError",
  "CreateContainerError",
];

const LONGEST_SCHEDULER_MESSAGE = 2000;

export const ordinalOf = (podName: string): number => Number(/-(0|[1-9]\d*)$/.exec(podName)?.[1]);

const firstOrdinalOf = ({ spec }: RolledSet): number => spec?.ordinals?.start ?? 0;

/** The position in the set of a pod or claim with this name. The first pod is at 0, whatever its ordinal. */
export const positionOf = (name: string, set: RolledSet): number => ordinalOf(name) - firstOrdinalOf(set);

export const sizeOf = ({ spec }: RolledSet): number => spec?.replicas ?? 1;

/** Whether the pod will not get ready by waiting: it has no node, or a container cannot run. */
export function isStuck({ spec, status }: RolledPod): boolean {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return !spec?.nodeName || containers.some(({ state }) => STUCK.includes(state?.waiting?.reason ?? ""));
}

/** Whether any container of the pod is running. Only such a pod can be drained. */
export const isRunning = ({ status }: RolledPod): boolean =>
  !!status?.containerStatuses?.some(({ state }) => state?.running);

/** Whether the set's status reflects its present spec. Until it does, an outdated pod cannot be told from a current pod. */
const isObserved = ({ metadata, status }: RolledSet): boolean =>
  !!status?.updateRevision && (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);

export function isOutdated({ metadata }: RolledPod, set: RolledSet): boolean {
  const revision = metadata.labels?.["controller-revision-hash"];
  return isObserved(set) && revision !== undefined && revision !== set.status?.updateRevision;
}

/** The scheduler's message, if the scheduler has found no node for the pod. */
export function schedulingFailureOf({ status }: RolledPod): string | undefined {
  const scheduled = findCondition(status?.conditions, "PodScheduled");
  return scheduled?.status === "False" ? (scheduled.message ?? "").slice(0, LONGEST_SCHEDULER_MESSAGE) : undefined;
}

export const restartsOf = ({ status }: RolledPod): number =>
  (status?.containerStatuses ?? []).reduce((sum, { restartCount }) => sum + restartCount, 0);

/** A StatefulSet and its pods at one moment. Nothing in it changes. */
export class Members {
  readonly set: RolledSet;
  readonly pods: RolledPod[];
  readonly replicas: number;
  /** The first pod's ordinal. */
  readonly first: number;
  readonly #byName: Map<string, RolledPod>;
  readonly #now: number;
  #unavailable: string[] | undefined;

  /** Only those of `pods` that the set controls are kept. */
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
    const position = positionOf(name, this.set);
    return position >= 0 && position < size;
  }

  /** The size at which that pod is the last. */
  sizeUpTo(name: string): number {
    return positionOf(name, this.set) + 1;
  }

  isOutdated(pod: RolledPod): boolean {
    return isOutdated(pod, this.set);
  }

  /** The pods that a set of this size would no longer have. */
  past(size: number): RolledPod[] {
    return this.pods.filter(({ metadata: { name } }) => this.keeps(name) && !this.keeps(name, size));
  }

  /** Milliseconds until the pod has been ready for `minReadySeconds`: 0 if it has, and Infinity if it is not ready. */
  untilAvailable(pod: RolledPod | undefined): number {
    const ready = findCondition(pod?.status?.conditions, "Ready");
    const wanted = (this.set.spec?.minReadySeconds ?? 0) * 1000;
    if (ready?.status !== "True" || pod?.metadata.deletionTimestamp) return Infinity;
    return wanted && Math.max(0, (Date.parse(ready.lastTransitionTime ?? "") || 0) + wanted - this.#now);
  }

  /** The names of the pods that are missing, not available, or on their way out. */
  unavailable(): string[] {
    this.#unavailable ??= this.#findUnavailable();
    return this.#unavailable;
  }

  #findUnavailable(): string[] {
    // A mistyped size must not cost memory. Once this many pods are missing, further missing pods change no decision.
    const length = Math.min(this.replicas, 2 * this.pods.length + 1000);
    const wanted = Array.from({ length }, (_, at) => this.nameAt(this.first + at));
    const extra = this.pods.map(({ metadata }) => metadata.name).filter((name) => !this.keeps(name));
    return [...wanted.filter((name) => this.untilAvailable(this.named(name)) > 0), ...extra];
  }
}
