import { type CacheChange, changed, type Index, isFinished, keyOf, type Watched } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import { type NodePod, uidIn, Workload } from "./workload.ts";

type Labelled = NodePod & { metadata: { labels?: object; annotations?: object } };

/** Pods have a generation from Kubernetes 1.34, and it is quicker to compare. */
const needsUpdate = changed(({ spec, metadata }: Labelled) => [
  metadata.generation ?? spec,
  metadata.labels,
  metadata.annotations,
]);

export interface Listener {
  serves(nodeName: string): boolean;
  /** The provider may have to act. */
  sync(workload: Workload): void;
  /** The API's status may be wrong. */
  check(workload: Workload): void;
}

/** Follows the cache, and keeps one workload for each pod of our nodes. All is by UID. */
export class Workloads {
  readonly #pods: Watched<NodePod>;
  readonly #onNode: Index<NodePod>;
  readonly #listener: Listener;
  readonly #byUid = new Map<string, Workload>();
  /** Those that have left the API and not yet the provider, by namespace and name. */
  readonly #departed = new Map<string, Set<Workload>>();
  /** The names of pods that the provider has, and that the API has yet to be asked about. */
  #suspects = new Set<string>();

  constructor(pods: Watched<NodePod>, listener: Listener) {
    this.#pods = pods;
    this.#onNode = pods.index(({ spec }) => spec?.nodeName);
    this.#listener = listener;
  }

  /** Gives a function that stops it. */
  follow(): () => void {
    return this.#pods.onChange((change) => this.#hear(change));
  }

  /** Takes a UID, or a queue's key. */
  get(key: string): Workload | undefined {
    return this.#byUid.get(uidIn(key));
  }

  /** The one that now has this namespace and name. */
  named(key: string): Workload | undefined {
    return this.#byUid.get(this.#pods.get(key)?.metadata.uid ?? "");
  }

  on(nodeName: string): Workload[] {
    return this.#onNode.get(nodeName).flatMap(({ metadata }) => this.#byUid.get(metadata.uid) ?? []);
  }

  all(): Iterable<Workload> {
    return this.#byUid.values();
  }

  /**
   * Follows a pod of the provider's from now on, so that its deletion is heard even before its node is served.
   * Gives false if there is no such pod to follow.
   */
  track(held: HeldPod): boolean {
    if (this.#byUid.has(held.metadata.uid)) return true;
    const cached = this.#pods.get(keyOf(held));
    if (cached?.metadata.uid !== held.metadata.uid) return false;
    this.#add(cached, true);
    return true;
  }

  /** Whether the provider may still have an earlier pod of this one's name. */
  hasPredecessor({ pod }: Workload): boolean {
    const key = keyOf(pod);
    return this.#departed.has(key) || this.#suspects.has(key);
  }

  /** Holds back new pods of these names, and lets go of those held back before. */
  suspect(pods: HeldPod[]): void {
    const cleared = this.#suspects;
    this.#suspects = new Set(pods.map((pod) => keyOf(pod)));
    for (const key of cleared) this.#syncNamed(key);
  }

  wake(nodeName: string): void {
    for (const pod of this.#onNode.get(nodeName)) {
      const workload = this.#byUid.get(pod.metadata.uid) ?? this.#add(pod, true);
      this.#listener.sync(workload);
      this.#listener.check(workload);
    }
  }

  /** Takes on a pod that only the provider has. */
  addDangling(pod: HeldPod): void {
    this.#depart(this.#add(pod, false));
  }

  /** Drops a workload that neither the API nor the provider has, and lets its successor start. */
  release(workload: Workload): void {
    const key = keyOf(workload.pod);
    const namesakes = this.#departed.get(key);
    this.#byUid.delete(workload.pod.metadata.uid);
    if (namesakes?.delete(workload) && namesakes.size === 0) this.#departed.delete(key);
    this.#syncNamed(key);
  }

  #syncNamed(key: string): void {
    const workload = this.named(key);
    if (workload) this.#listener.sync(workload);
  }

  #add(pod: HeldPod, isInApi: boolean): Workload {
    const workload = new Workload(pod, isInApi);
    this.#byUid.set(pod.metadata.uid, workload);
    return workload;
  }

  #depart(workload: Workload): void {
    const key = keyOf(workload.pod);
    workload.isInApi = false;
    this.#departed.set(key, (this.#departed.get(key) ?? new Set<Workload>()).add(workload));
    if (workload.stage === "gone") this.release(workload);
    else this.#listener.sync(workload);
  }

  #hear({ type, object }: CacheChange<NodePod>): void {
    const known = this.#byUid.get(object.metadata.uid);
    if (!known && (type === "deleted" || !this.#listener.serves(object.spec?.nodeName ?? ""))) return;
    // Read back, to have it frozen.
    const cached = this.#pods.get(object);
    const pod = cached?.metadata.uid === object.metadata.uid ? cached : object;
    const before = known?.pod;
    if (known) known.pod = pod;
    if (!known || !before) this.#listener.sync(this.#add(pod, true));
    else if (type === "deleted") this.#depart(known);
    else this.#compare(known, before);
  }

  #compare(known: Workload, before: NodePod): void {
    const { pod } = known;
    const hasNewIntent = needsUpdate(pod, before);
    known.isOutdated ||= hasNewIntent;
    const hasNewGrace = pod.metadata.deletionGracePeriodSeconds !== before.metadata.deletionGracePeriodSeconds;
    const wasEndedByOthers = isFinished(pod.status) && !isFinished(known.report);
    if (known.stage !== "gone" && (hasNewIntent || hasNewGrace || wasEndedByOthers)) this.#listener.sync(known);
    this.#listener.check(known);
  }
}
