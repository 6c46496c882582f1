import {
  type Client,
  formatMicroTime,
  keyOf,
  NotFoundError,
  type ObjectContext,
  TooManyRequestsError,
  Veto,
  type Watched,
} from "../../index.ts";
import type { DrainStore } from "./drain-store.ts";
import type { Members } from "./members.ts";
import { WAITING_FOR_BUDGET } from "./other-budgets.ts";
import type { Cause, DrainRecord, Reason, StatefulRollout } from "./resource.ts";
import { DRAINING, EVICTABLE, RolledPod, RolledSet } from "./views.ts";

/** Our value of the draining annotation. A person's value differs, and stays when a drain is undone. */
const OUR_MARK = "started";

/** `kubectl drain` tries every 5 s. */
const TIME_TO_EVICT = 7000;

const REASONS_IN_WORDS: Record<Reason, string> = {
  PodDraining: `the pod has the annotation ${DRAINING}`,
  UnschedulableNode: "the pod's node is cordoned or has a drain taint",
  NodeSelector: "the pod's node is not a priority node",
  PodOldRevision: "the template has changed since the pod was made",
};

const isEvictable = ({ metadata }: RolledPod): boolean => metadata.labels?.[EVICTABLE] !== undefined;

interface WriterOptions {
  rollout: StatefulRollout;
  rollouts: Watched<StatefulRollout>;
  store: DrainStore;
  context: ObjectContext<StatefulRollout>;
}

/**
 * A rollout's writes to its pods and its StatefulSet. None is sent once the rollout's spec has changed.
 * Each write can be repeated, so a manager can die between any two.
 */
export class Writer {
  readonly #store: DrainStore;
  readonly #context: ObjectContext<StatefulRollout>;
  readonly #client: Client;
  /** For a write that removes a pod. Such a write is never resent, because the pods must first be read afresh. */
  readonly #removingClient: Client;

  constructor({ rollout, rollouts, store, context }: WriterOptions) {
    const isSpecCurrent = (): boolean => {
      const { uid, generation } = rollouts.get(keyOf(rollout))?.metadata ?? {};
      return uid === rollout.metadata.uid && generation === rollout.metadata.generation;
    };
    this.#store = store;
    this.#context = context;
    this.#client = context.client.onlyIf(isSpecCurrent, { resend: true });
    this.#removingClient = context.client.onlyIf(isSpecCurrent);
  }

  async markDraining(pod: RolledPod): Promise<void> {
    if (pod.metadata.annotations?.[DRAINING] === undefined)
      await this.#patch(pod, { annotations: { [DRAINING]: OUR_MARK } });
  }

  async unmarkDraining(pod: RolledPod): Promise<void> {
    if (pod.metadata.annotations?.[DRAINING] === OUR_MARK)
      await this.#patch(pod, { annotations: { [DRAINING]: null } });
  }

  /**
   * Lets others evict a drained pod, and gives the milliseconds left before we should delete the pod ourselves.
   * `kubectl drain` evicts by name. If the pod were replaced between two of its tries, it would try for ever.
   */
  async openToEviction(record: DrainRecord, pod: RolledPod): Promise<number> {
    const { clock } = this.#context;
    const since = record.evictableSince ?? formatMicroTime(clock.now());
    this.#store.setEvictableSince(record, since);
    this.#store.noteMove(record);
    await this.#store.save();
    await this.#labelEvictable(pod);
    return Date.parse(since) + TIME_TO_EVICT - clock.now();
  }

  /** Puts the pod back under our own budget. */
  async closeToEviction(record: DrainRecord, pod: RolledPod): Promise<void> {
    if (isEvictable(pod)) await this.#patch(pod, { labels: { [EVICTABLE]: null } });
    this.#store.setEvictableSince(record, undefined);
  }

  /**
   * Scales a drained pod away, or deletes the pod for the StatefulSet to replace.
   * A pod that has another budget is evicted, so that the server checks and spends that budget in one step.
   * Gives the cause if the server refuses the eviction.
   */
  async removePod(
    record: DrainRecord,
    pod: RolledPod,
    members: Members,
    hasOtherBudget: boolean,
  ): Promise<Cause | undefined> {
    const { pod: name, purpose, reasons } = record;
    this.#store.noteMove(record);
    await this.#store.save();
    if (purpose === "Remove") {
      await this.scale(members, members.replicas - 1, {
        reason: "ChangingReplicas",
        message: `pod ${name} is drained`,
      });
      return undefined;
    }
    if (hasOtherBudget) await this.#labelEvictable(pod);
    try {
      if (!(await this.#removingClient[hasOtherBudget ? "evict" : "delete"](RolledPod, pod))) return undefined;
    } catch (error) {
      // Someone else may have spent the budget since it was read.
      if (!hasOtherBudget || !(error instanceof TooManyRequestsError)) throw error;
      return { reason: WAITING_FOR_BUDGET, message: error.message };
    }
    this.#context.event("Normal", "DeletingPod", `Deleting pod ${name}: ${reasons.join(", ")}`);
    this.explainReplacing(name, reasons);
    return undefined;
  }

  explainReplacing(pod: string, reasons: readonly Reason[]): void {
    const message = reasons.map((it) => REASONS_IN_WORDS[it]).join(", and ");
    this.#context.explain({ action: "replace", part: `pod ${pod}`, reason: reasons[0] ?? "", message });
  }

  /** The write succeeds only if the StatefulSet is as it was read, since its size says which pod goes. */
  async scale({ set, replicas: before }: Members, replicas: number, { reason, message: why }: Cause): Promise<void> {
    const { name, namespace, uid, resourceVersion } = set.metadata;
    const body = {
      apiVersion: "autoscaling/v1",
      kind: "Scale",
      metadata: { name, namespace, uid, resourceVersion },
      spec: { replicas },
    };
    const client = replicas < before ? this.#removingClient : this.#client;
    await client.subresource(RolledSet, set, "scale", { method: "PUT", body });
    this.#context.event("Normal", reason, `StatefulSet ${name} goes from ${before} to ${replicas} replicas: ${why}`);
    const message = `replicas go from ${before} to ${replicas}, because ${why}`;
    this.#context.explain({ action: "scale", part: `statefulset ${name}`, reason, message });
  }

  /** Takes the pod out of our own budget, which refuses every eviction. */
  async #labelEvictable(pod: RolledPod): Promise<void> {
    if (!isEvictable(pod)) await this.#patch(pod, { labels: { [EVICTABLE]: "" } });
  }

  async #patch(pod: RolledPod, metadata: Record<string, Record<string, string | null>>): Promise<void> {
    await this.#client.patch(RolledPod, pod, { merge: { metadata } }).catch((error) => {
      throw error instanceof NotFoundError ? new Veto() : error;
    });
  }
}
