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
import type { Drainer } from "./hook-runner.ts";
import type { Ledger } from "./drain-store.ts";
import type { Members } from "./members.ts";
import { WAITING_FOR_BUDGET } from "./other-budgets.ts";
import type { Hold } from "./decisions/ranking.ts";
import type { DrainRecord, Reason, StatefulRollout } from "./resource.ts";
import { DRAINING, EVICTABLE, RolledPod, RolledSet } from "./views.ts";

/** Tells our mark from one that a person has set, which stays when a drain is undone. */
const OUR_MARK = "started";

/** `kubectl drain` tries every 5 s. */
const TIME_TO_EVICT = 7000;

const isEvictable = ({ metadata }: RolledPod): boolean => metadata.labels?.[EVICTABLE] !== undefined;

interface StepsSetup {
  rollout: StatefulRollout;
  rollouts: Watched<StatefulRollout>;
  ledger: Ledger;
  drainer: Drainer;
  context: ObjectContext<StatefulRollout>;
}

/** A rollout's writes. Each can be repeated, so a manager can die between any two. */
export class Steps {
  readonly #setup: StepsSetup;
  readonly #client: Client;
  /** For a write that removes a pod. Before it is tried again, the pods must be read afresh. */
  readonly #once: Client;

  constructor(setup: StepsSetup) {
    const { rollout, rollouts, context } = setup;
    const beforeWrite = (): void => {
      const { uid, generation } = rollouts.get(keyOf(rollout))?.metadata ?? {};
      if (uid !== rollout.metadata.uid || generation !== rollout.metadata.generation) throw new Veto();
    };
    this.#setup = setup;
    this.#client = context.client.with({ beforeWrite });
    this.#once = this.#client.with({
      beforeWrite({ isRetry }) {
        if (isRetry) throw new Veto();
      },
    });
  }

  /** Cleans up after each drain whose pod has gone, and undoes those that `isDropped` picks. */
  async closeDrains(members: Members, isDropped: (record: DrainRecord) => boolean): Promise<void> {
    const { ledger, drainer, context } = this.#setup;
    const { client, event } = context;
    for await (const record of drainer.round()) {
      const { pod: name, uid } = record;
      const cached = members.named(name);
      // A cache that has not caught up with the pod would show none too.
      const pod =
        cached?.metadata.uid === uid
          ? cached
          : await client.find(RolledPod, { name, namespace: members.set.metadata.namespace });
      if (pod?.metadata.uid !== uid) {
        if (!(await drainer.close(record, members, "cleanUp"))) continue;
        if (record.phase === "Drained") event("Normal", "DeletedPod", `Pod ${name} has gone`);
        else event("Warning", "PodLost", `Pod ${name} was deleted by someone else before it was drained`);
      } else {
        if (pod !== cached || pod.metadata.deletionTimestamp || !members.keeps(name)) continue;
        if (record.phase !== "Undoing" && !isDropped(record)) continue;
        // From here on it must not count as drained, even if it is wanted again.
        record.phase = "Undoing";
        await this.shield(record, pod);
        await ledger.save();
        if (!(await drainer.close(record, members, "undo"))) continue;
        if (pod.metadata.annotations?.[DRAINING] === OUR_MARK)
          await this.#patch(pod, { annotations: { [DRAINING]: null } });
        event("Normal", "UndidDrain", `The drain of pod ${name} was dropped, and is undone`);
      }
      ledger.drains = ledger.drains.filter((it) => it !== record);
      await ledger.save();
    }
  }

  async mark(pod: RolledPod): Promise<void> {
    if (pod.metadata.annotations?.[DRAINING] === undefined)
      await this.#patch(pod, { annotations: { [DRAINING]: OUR_MARK } });
  }

  announce({ pod, purpose, reasons }: DrainRecord): void {
    const why = purpose === "Remove" ? "the StatefulSet is shrinking" : reasons.join(", ");
    this.#setup.context.event("Normal", "DrainingPod", `Draining pod ${pod}: ${why}`);
  }

  announceDrained({ pod }: DrainRecord): void {
    this.#setup.context.event("Normal", "DrainedPod", `Pod ${pod} is drained`);
  }

  /**
   * Lets a drained pod be evicted, and gives the milliseconds left before we should delete it ourselves.
   * `kubectl drain` evicts by name. If the pod were replaced between two of its tries, it would try for ever.
   */
  async offer(record: DrainRecord, pod: RolledPod): Promise<number> {
    const { ledger, context } = this.#setup;
    record.evictableSince ??= formatMicroTime(context.clock.now());
    ledger.noteMove(record);
    await ledger.save();
    await this.#unshield(pod);
    return Date.parse(record.evictableSince) + TIME_TO_EVICT - context.clock.now();
  }

  /** Takes an offer back. */
  async shield(record: DrainRecord, pod: RolledPod): Promise<void> {
    if (isEvictable(pod)) await this.#patch(pod, { labels: { [EVICTABLE]: null } });
    record.evictableSince = undefined;
  }

  /**
   * Removes a drained pod, or deletes it for the StatefulSet to replace.
   * One that has another budget is evicted, so that the server checks and spends that budget in one step.
   * Gives the reason if the server refuses that.
   */
  async finish(
    record: DrainRecord,
    pod: RolledPod,
    members: Members,
    hasOtherBudget: boolean,
  ): Promise<Hold | undefined> {
    const { ledger, context } = this.#setup;
    const { pod: name, purpose, reasons } = record;
    ledger.noteMove(record);
    await ledger.save();
    if (purpose === "Remove") {
      await this.resize(members, members.replicas - 1, "ChangingReplicas", `pod ${name} is drained`);
      return undefined;
    }
    if (hasOtherBudget) await this.#unshield(pod);
    try {
      if (!(await this.#once[hasOtherBudget ? "evict" : "delete"](RolledPod, pod))) return undefined;
    } catch (error) {
      // Someone else may have spent the budget since it was read.
      if (!hasOtherBudget || !(error instanceof TooManyRequestsError)) throw error;
      return { reason: WAITING_FOR_BUDGET, message: error.message };
    }
    context.event("Normal", "DeletingPod", `Deleting pod ${name}: ${reasons.join(", ")}`);
    this.explainReplacing(name, reasons);
    return undefined;
  }

  explainReplacing(pod: string, reasons: Reason[]): void {
    this.#setup.context.explain({ action: `replace ${pod} of`, reason: reasons[0] ?? "", message: reasons.join(", ") });
  }

  /** Only if the set is as it was read, since its size says which pod goes. */
  async resize({ set, replicas: before }: Members, replicas: number, reason: string, why: string): Promise<void> {
    const { name, namespace, uid, resourceVersion } = set.metadata;
    const body = {
      apiVersion: "autoscaling/v1",
      kind: "Scale",
      metadata: { name, namespace, uid, resourceVersion },
      spec: { replicas },
    };
    const message = `StatefulSet ${name} goes from ${before} to ${replicas} replicas: ${why}`;
    await (replicas < before ? this.#once : this.#client).subresource(RolledSet, set, "scale", { method: "PUT", body });
    this.#setup.context.event("Normal", reason, message);
    this.#setup.context.explain({ action: `scale ${name} of`, reason, message });
  }

  /** Takes the pod out of our own budget, which refuses every eviction. */
  async #unshield(pod: RolledPod): Promise<void> {
    if (!isEvictable(pod)) await this.#patch(pod, { labels: { [EVICTABLE]: "" } });
  }

  async #patch(pod: RolledPod, metadata: Record<string, Record<string, string | null>>): Promise<void> {
    await this.#client.patch(RolledPod, pod, { merge: { metadata } }).catch((error) => {
      throw error instanceof NotFoundError ? new Veto() : error;
    });
  }
}
