import { isDeepStrictEqual } from "node:util";
import {
  ConflictError,
  type Controller,
  changed,
  type Index,
  including,
  isFinished,
  type Manager,
  NotFoundError,
  type ObjectContext,
  type Outcome,
  Veto,
  type Watched,
} from "../../index.ts";
import type { Verdict } from "./finished.ts";
import { forceDelete } from "./force-delete.ts";
import { HeldPods } from "./held-pods.ts";
import { Ledger } from "./ledger.ts";
import { GCNode, GCPod, RETENTION_FIELDS } from "./pods.ts";
import { QUARANTINE, Quarantine } from "./quarantine.ts";
import { NAME, needsWhole, type PodGCSettings } from "./settings.ts";
import { isHeld, isOutOfService, sweep } from "./sweeps.ts";

const SETTING_BEHIND: Record<Verdict["reason"], string | undefined> = {
  terminated: "podGC.terminatedPodGCThreshold",
  retention: "podGC.retention.rules",
  orphaned: "podGC.sweeps",
  "out-of-service": "podGC.sweeps",
  unscheduled: "podGC.sweeps",
  interrupted: undefined,
};

/** How long to wait when the server contradicts the cache. */
const CACHE_LAG = 1000;

const RetainedPod = including(GCPod, RETENTION_FIELDS);

const viewFor = ({ retention }: PodGCSettings): typeof GCPod => (retention.rules.length > 0 ? RetainedPod : GCPod);

/** Carries out the verdicts of the sweeps and the ledger, one pod at a time. */
export class Collector {
  readonly #manager: Manager;
  readonly #controller: Controller;
  #settings: PodGCSettings;
  #ledger!: Ledger;
  #closeLedger = (): void => {};
  readonly #quarantine: Quarantine;
  readonly #held: HeldPods;
  readonly #count: (outcome: "attempts" | "errors", pod: GCPod, verdict: Verdict) => void;
  /** UIDs that a dry run has listed. */
  readonly #listed = new Set<string>();
  readonly #pods: Watched<GCPod>;
  /** Unset when no sweep looks at nodes, so that retention alone needs no rights to them. */
  readonly #nodes: Watched<GCNode> | undefined;

  constructor(manager: Manager, settings: PodGCSettings) {
    const { sweeps, queue } = settings;
    const counter = (name: string, help: string) =>
      manager.metrics.counter(`pod_gc_collector_force_delete_${name}_total`, help, ["namespace", "reason"]);
    const counters = {
      attempts: counter("pods", "Deletions tried."),
      errors: counter("pod_errors", "Deletions that failed."),
    };
    this.#manager = manager;
    this.#settings = settings;
    this.#count = (outcome, { metadata: { namespace } }, { reason }) => counters[outcome].inc({ namespace, reason });
    this.#quarantine = new Quarantine(manager.clock);
    this.#held = new HeldPods(manager);
    const pods = this.#openLedger();
    const view = viewFor(settings);
    this.#pods = pods;
    const builder = manager.controller(view, {
      name: NAME,
      needsWhole: needsWhole(settings),
      tunedBy: "podGC.queue",
      ...queue,
      when: (pod) => this.#isOfInterest(pod),
    });
    pods.onDelete((pod) => {
      this.#held.forget(pod);
      this.#listed.delete(pod.metadata.uid);
    });
    if (sweeps.includes("orphaned") || sweeps.includes("out-of-service")) {
      this.#nodes = manager.watch(GCNode);
      const podsByNode = pods.index((pod) => pod.spec?.nodeName);
      this.#endQuarantines(pods, this.#nodes, podsByNode);
      const affectedBy = ({ metadata: { name } }: GCNode): GCPod[] => {
        const node = this.#nodes?.get(name);
        return !node || isOutOfService(node) ? podsByNode.get(name) : [];
      };
      builder.watches(GCNode, affectedBy, { when: changed(isOutOfService) }).needs(GCNode, ["get"]);
    }
    if (!manager.dryRun) builder.needs(GCPod, ["delete"]);
    if (!manager.dryRun && sweeps.some((name) => name !== "terminated")) builder.needs(GCPod, ["patch"], "status");
    this.#controller = builder.reconcile((pod, context) => this.#reconcile(pod, context));
  }

  /** A delete that is waiting for its turn is judged again by the new limits before it leaves. */
  configure(next: PodGCSettings): void {
    const hasNewLimits = !isDeepStrictEqual({ ...next, queue: undefined }, { ...this.#settings, queue: undefined });
    this.#settings = next;
    this.#controller.configure(next.queue);
    if (!hasNewLimits) return;
    const pods = this.#openLedger();
    // The first rule needs more of each pod's fields, which takes a new list. Until then the ledger condemns no pod.
    const stop = pods.observe(() => resyncIfLive());
    const resyncIfLive = (): void => {
      if (!pods.isLive) return;
      stop();
      this.#controller.resync();
    };
    resyncIfLive();
  }

  #openLedger(): Watched<GCPod> {
    const pods = this.#manager.watch(viewFor(this.#settings));
    const ledger = new Ledger(this.#settings, this.#manager.clock, (key) => this.#controller.enqueue(key));
    this.#closeLedger();
    this.#ledger = ledger;
    this.#closeLedger = pods.onChange((change) => ledger.hear(change));
    return pods;
  }

  /** A name starts afresh once its node is back, or no pod is left on it. */
  #endQuarantines(pods: Watched<GCPod>, nodes: Watched<GCNode>, podsByNode: Index<GCPod>): void {
    nodes.onChange(({ object }) => this.#quarantine.release(object.metadata.name));
    pods.onDelete(({ spec }) => {
      if (spec?.nodeName && !podsByNode.has(spec.nodeName)) this.#quarantine.release(spec.nodeName);
    });
  }

  #verdicts(pod: GCPod): Verdict[] {
    const nodeName = pod.spec?.nodeName;
    const swept = sweep(pod, nodeName ? this.#nodes?.get(nodeName) : undefined, this.#settings.sweeps);
    const limited = isFinished(pod.status) ? this.#ledger.verdicts(pod) : [];
    return swept ? [...limited, swept] : limited;
  }

  #isOfInterest(pod: GCPod): boolean {
    return isHeld(pod) || this.#verdicts(pod).length > 0;
  }

  async #reconcile(pod: GCPod, context: ObjectContext): Promise<Outcome> {
    if (isHeld(pod)) return this.#held.report(pod, context);
    if (this.#listed.has(pod.metadata.uid)) return;

    let wait = Infinity;
    for (const verdict of this.#verdicts(pod)) {
      const left = await this.#waitBefore(verdict, pod, context);
      if (left <= 0) return this.#collect(pod, verdict, context);
      wait = Math.min(wait, left);
    }
    return wait === Infinity ? undefined : { requeueAfter: wait };
  }

  async #waitBefore({ reason, notBefore = 0 }: Verdict, pod: GCPod, { client, clock }: ObjectContext): Promise<number> {
    const nodeName = pod.spec?.nodeName ?? "";
    if (reason === "out-of-service") {
      // If the node is back, its kubelet may be running the pod still.
      const live = await client.find(GCNode, { name: nodeName });
      return live && isOutOfService(live) ? 0 : CACHE_LAG;
    }
    if (reason !== "orphaned") return notBefore - clock.now();
    return (
      this.#quarantine.remaining(nodeName) || ((await this.#quarantine.confirmGone(nodeName, client)) ? 0 : QUARANTINE)
    );
  }

  /** A write can wait long for its turn or a retry, and other pods and nodes change meanwhile. */
  #stillHolds({ reason }: Verdict, pod: GCPod): boolean {
    const now = this.#manager.clock.now();
    const isCurrent = this.#pods.isLive && (this.#nodes?.isLive ?? true);
    return (
      isCurrent && this.#verdicts(pod).some((verdict) => verdict.reason === reason && (verdict.notBefore ?? 0) <= now)
    );
  }

  async #collect(pod: GCPod, verdict: Verdict, { client, clock, explain }: ObjectContext): Promise<Outcome> {
    const decision = {
      action: "delete",
      reason: verdict.reason,
      message: verdict.message,
      setting: SETTING_BEHIND[verdict.reason],
    };
    if (this.#manager.dryRun) {
      this.#listed.add(pod.metadata.uid);
      return explain(decision);
    }
    const restsOnLiveRead = verdict.reason === "orphaned" || verdict.reason === "out-of-service";
    const beforeWrite = ({ isRetry }: { isRetry: boolean }): void => {
      if ((isRetry && restsOnLiveRead) || !this.#stillHolds(verdict, pod)) throw new Veto();
    };
    this.#count("attempts", pod, verdict);
    try {
      if (await forceDelete(pod, verdict, client.with({ beforeWrite }), clock.now())) explain(decision);
    } catch (error) {
      if (error instanceof NotFoundError && error.status.details?.name === pod.metadata.name) return;
      // A conflict means that it changed since it was judged, and the retry will judge it again.
      if (!(error instanceof ConflictError || error instanceof Veto)) this.#count("errors", pod, verdict);
      throw error;
    }
  }
}
