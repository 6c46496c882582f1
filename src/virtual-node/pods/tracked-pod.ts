import { keyOf } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import type { NodePod } from "./node-pod.ts";
import { ReportedStatus } from "./reported-status.ts";
import { SyncState } from "./sync-state.ts";

/**
 * One pod of a virtual node, from its arrival until neither the API nor the provider has it.
 * `TrackedPods` keeps the API's copy up to date. Only `Lifecycle` changes `reported` and `state`.
 */
export class TrackedPod {
  /** What the provider has said about the pod. */
  readonly reported = new ReportedStatus();
  /** How far the provider has been brought into line with the API. */
  readonly state = new SyncState();
  #pod: NodePod;
  #isInApi = true;

  constructor(pod: HeldPod) {
    this.#pod = pod as NodePod;
  }

  /** The pod as it was last seen. A pod that left the API before this process saw it has only its identity. */
  get pod(): NodePod {
    return this.#pod;
  }

  get isInApi(): boolean {
    return this.#isInApi;
  }

  /** The pod's key in each queue. Only the UID identifies the pod, and the name is there for the log. */
  get key(): string {
    return `${keyOf(this.#pod)}/${this.#pod.metadata.uid}`;
  }

  get nodeName(): string {
    return this.#pod.spec?.nodeName ?? "";
  }

  observe(pod: NodePod): void {
    this.#pod = pod;
  }

  markGoneFromApi(): void {
    this.#isInApi = false;
  }
}

/** The UID in a queue's key. A bare UID is given back as it is. */
export function uidIn(key: string): string {
  return key.slice(key.lastIndexOf("/") + 1);
}
