import { isReady } from "../charts/tracks.ts";
import {
  controllerOf,
  Deployment,
  type Index,
  type Manager,
  Pod,
  ReplicaSet,
  StatefulSet,
  type Watched,
} from "../index.ts";
import type { Kubelets } from "./environment/kubelets.ts";

export const WatchedPod = Pod.select({
  metadata: { labels: true, ownerReferences: true },
  spec: { nodeName: true, containers: { image: true } },
  status: { phase: true, conditions: { type: true, status: true, message: true } },
});
export type WatchedPod = typeof WatchedPod.types.seen;

export const WORKLOAD_KINDS = { Deployment, StatefulSet, ReplicaSet };

/** Such as `Deployment default/web`. */
export const workloadKey = (
  kind: string,
  { namespace = "default", name }: { namespace?: string | undefined; name: string },
): string => `${kind} ${namespace}/${name}`;

const HASH = "pod-template-hash";

/** A Deployment's ReplicaSets are named for it and their template's hash. Any other is a workload of its own. */
export function workloadOf({ metadata }: Pick<WatchedPod, "metadata">): string | undefined {
  const { namespace, labels } = metadata;
  const owner = controllerOf({ metadata });
  if (owner?.kind !== "StatefulSet" && owner?.kind !== "ReplicaSet") return undefined;
  const hash = owner.kind === "ReplicaSet" && labels?.[HASH];
  return workloadKey(hash ? "Deployment" : owner.kind, {
    namespace,
    name: hash ? owner.name.slice(0, -hash.length - 1) : owner.name,
  });
}

interface Size {
  wanted: number;
  serving: number;
  /** The pods that the workload has lacked ever since the start, which do not count as missing. */
  excused: number;
}

const missingFrom = ({ wanted, serving, excused }: Size): number => Math.max(0, wanted - serving - excused);

/** Tracks what the API cannot say: which ready pods are on live nodes, and so how many pods each workload lacks. */
export class Workloads {
  readonly pods: Watched<WatchedPod>;
  readonly podsOn: Index<WatchedPod>;
  readonly podsOf: Index<WatchedPod>;
  /** The pods that all workloads lack together. A surplus in one workload does not make up for a lack in another. */
  missing = 0;
  /** UIDs of the pods that are ready on a dead node. */
  readonly deadButReady = new Set<string>();
  /** The workload of each pod that is ready on a live node, by the pod's UID. */
  readonly serving = new Map<string, string | undefined>();
  readonly #sizes = new Map<string, Size>();
  readonly #listeners: (() => void)[] = [];

  constructor(manager: Manager, kubelets: Kubelets) {
    this.pods = manager.watch(WatchedPod);
    this.podsOn = this.pods.index(({ spec }) => spec?.nodeName);
    this.podsOf = this.pods.index(workloadOf);
    const update = (pod: WatchedPod, exists: boolean): void => {
      const { uid } = pod.metadata;
      const getsTraffic = exists && isReady(pod);
      const isDead = kubelets.isDead(pod.spec?.nodeName ?? "");
      if (getsTraffic && isDead) this.deadButReady.add(uid);
      else this.deadButReady.delete(uid);
      if (getsTraffic && !isDead) this.#serve(uid, pod);
      else this.#withdraw(uid);
      this.#notify();
    };
    this.pods.onChange(({ type, object }) => update(object, type !== "deleted"));
    kubelets.onChange((name) => {
      for (const pod of this.podsOn.get(name)) update(pod, true);
    });
    for (const [name, kind] of Object.entries(WORKLOAD_KINDS)) {
      manager
        .watch((kind as typeof Deployment).select({ metadata: { labels: true }, spec: { replicas: true } }))
        .onChange(({ type, object }) => {
          if (name === "ReplicaSet" && object.metadata.labels?.[HASH]) return;
          this.#change(workloadKey(name, object.metadata), (size) => {
            size.wanted = type === "deleted" ? 0 : (object.spec?.replicas ?? 0);
          });
          this.#notify();
        });
    }
  }

  get isEmpty(): boolean {
    return ![...this.#sizes.values()].some(({ wanted }) => wanted > 0);
  }

  sizeOf(key: string): Readonly<Size> {
    return this.#sizes.get(key) ?? { wanted: 0, serving: 0, excused: 0 };
  }

  isWhole(key: string): boolean {
    return missingFrom(this.sizeOf(key)) === 0;
  }

  /**
   * From now on, a workload counts as whole when it lacks no more pods than it does now. Returns how many pods are
   * lacking.
   */
  excuse(): number {
    const { missing } = this;
    for (const size of this.#sizes.values()) size.excused = missingFrom(size);
    this.missing = 0;
    return missing;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  #serve(uid: string, pod: WatchedPod): void {
    if (this.serving.has(uid)) return;
    this.serving.set(uid, workloadOf(pod));
    this.#change(this.serving.get(uid), (size) => size.serving++);
  }

  #withdraw(uid: string): void {
    this.#change(this.serving.get(uid), (size) => size.serving--);
    this.serving.delete(uid);
  }

  #change(key: string | undefined, change: (size: Size) => void): void {
    if (key === undefined) return;
    const size = this.sizeOf(key) as Size;
    this.#sizes.set(key, size);
    this.missing -= missingFrom(size);
    change(size);
    size.excused = Math.min(size.excused, Math.max(0, size.wanted - size.serving));
    this.missing += missingFrom(size);
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
