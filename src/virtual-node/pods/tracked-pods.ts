import { type CacheChange, type Index, keyOf, type Watched } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import { mayNeedStopping, wasEdited } from "./decisions.ts";
import type { NodePod } from "./node-pod.ts";
import { TrackedPod, uidIn } from "./tracked-pod.ts";

interface TrackedPodsOptions {
  /** Whether the pods of this node are the controller's to act on now. */
  serves(nodeName: string): boolean;
  /** Called when a pod's spec, labels or annotations have changed. */
  onEdit(tracked: TrackedPod): void;
  /** Called when the provider may have to act on a pod. */
  queueSync(tracked: TrackedPod): void;
  /** Called when a pod's status in the API may be wrong, or the pod may be due for removal. */
  queueWrites(tracked: TrackedPod): void;
}

/** Follows the cache, and keeps a `TrackedPod` for each pod of the virtual nodes, by UID. */
export class TrackedPods {
  readonly #pods: Watched<NodePod>;
  readonly #onNode: Index<NodePod>;
  readonly #options: TrackedPodsOptions;
  readonly #byUid = new Map<string, TrackedPod>();
  /** The pods that have left the API and not yet the provider, by namespace and name. */
  readonly #dangling = new Map<string, Set<TrackedPod>>();
  /** The keys of the provider's pods that are not in the cache, and that the API server has yet to be asked about. */
  #possiblyDangling = new Set<string>();

  constructor(pods: Watched<NodePod>, options: TrackedPodsOptions) {
    this.#pods = pods;
    this.#onNode = pods.index(({ spec }) => spec?.nodeName);
    this.#options = options;
  }

  /** Starts following the cache, and gives a function that stops. */
  follow(): () => void {
    return this.#pods.onChange((change) => this.#onChange(change));
  }

  /** Takes a UID, or a queue's key. */
  get(key: string): TrackedPod | undefined {
    return this.#byUid.get(uidIn(key));
  }

  /** The pod that now has this namespace and name. */
  named(key: string): TrackedPod | undefined {
    return this.#byUid.get(this.#pods.get(key)?.metadata.uid ?? "");
  }

  on(nodeName: string): TrackedPod[] {
    return this.#onNode.get(nodeName).flatMap(({ metadata }) => this.#byUid.get(metadata.uid) ?? []);
  }

  all(): Iterable<TrackedPod> {
    return this.#byUid.values();
  }

  /**
   * Tracks a pod of the provider's from now on, so that its deletion is noticed even before its node is served.
   * Gives false if the pod is neither tracked nor in the cache.
   */
  track(held: HeldPod): boolean {
    if (this.#byUid.has(held.metadata.uid)) return true;
    const cached = this.#pods.get(keyOf(held));
    if (cached?.metadata.uid !== held.metadata.uid) return false;
    this.#add(cached);
    return true;
  }

  /** Whether the provider may still have an earlier pod of the same name. */
  hasPredecessor({ pod }: TrackedPod): boolean {
    const key = keyOf(pod);
    return this.#dangling.has(key) || this.#possiblyDangling.has(key);
  }

  /** Holds back new pods that have the names of these, and lets go of the pods that the last call held back. */
  setPossiblyDangling(pods: HeldPod[]): void {
    const before = this.#possiblyDangling;
    this.#possiblyDangling = new Set(pods.map((pod) => keyOf(pod)));
    for (const key of before) this.#syncNamed(key);
  }

  /** Tracks and queues every pod of a node. */
  resyncNode(nodeName: string): void {
    for (const pod of this.#onNode.get(nodeName)) {
      const tracked = this.#byUid.get(pod.metadata.uid) ?? this.#add(pod);
      this.#options.queueSync(tracked);
      this.#options.queueWrites(tracked);
    }
  }

  /** Tracks a pod that only the provider has, so that it gets deleted there. */
  addDangling(pod: HeldPod): void {
    this.#onGoneFromApi(this.#add(pod));
  }

  /** Drops a pod that neither the API nor the provider has, and lets the next pod of its name start. */
  forget(tracked: TrackedPod): void {
    const key = keyOf(tracked.pod);
    const ofSameName = this.#dangling.get(key);
    this.#byUid.delete(tracked.pod.metadata.uid);
    if (ofSameName?.delete(tracked) && ofSameName.size === 0) this.#dangling.delete(key);
    this.#syncNamed(key);
  }

  #syncNamed(key: string): void {
    const tracked = this.named(key);
    if (tracked) this.#options.queueSync(tracked);
  }

  #add(pod: HeldPod): TrackedPod {
    const tracked = new TrackedPod(pod);
    this.#byUid.set(pod.metadata.uid, tracked);
    return tracked;
  }

  #onChange({ type, object }: CacheChange<NodePod>): void {
    const tracked = this.#byUid.get(object.metadata.uid);
    if (!tracked && (type === "deleted" || !this.#options.serves(object.spec?.nodeName ?? ""))) return;
    // The pod is read back from the cache, because that copy is frozen.
    const cached = this.#pods.get(object);
    const pod = cached?.metadata.uid === object.metadata.uid ? cached : object;
    if (!tracked) {
      this.#options.queueSync(this.#add(pod));
      return;
    }
    const before = tracked.pod;
    tracked.observe(pod);
    if (type === "deleted") this.#onGoneFromApi(tracked);
    else this.#onUpdate(tracked, before);
  }

  #onGoneFromApi(tracked: TrackedPod): void {
    const key = keyOf(tracked.pod);
    tracked.markGoneFromApi();
    this.#dangling.set(key, (this.#dangling.get(key) ?? new Set<TrackedPod>()).add(tracked));
    if (tracked.state.stage === "gone") this.forget(tracked);
    else this.#options.queueSync(tracked);
  }

  #onUpdate(tracked: TrackedPod, before: NodePod): void {
    const isEdit = wasEdited(tracked.pod, before);
    if (isEdit) this.#options.onEdit(tracked);
    if (tracked.state.stage !== "gone" && (isEdit || mayNeedStopping(tracked, before)))
      this.#options.queueSync(tracked);
    this.#options.queueWrites(tracked);
  }
}
