import { controllerOf, findCondition, keyOf, type Manager, type ObjectContext, withPodCondition } from "../../index.ts";
import type { Rival } from "./controller.ts";
import { KINDS, type Workload } from "./workload.ts";
import { POOL, REVISION, requiredFieldsOf, UPDATED, YurtAppDaemon } from "./yurt-resource.ts";

/** A running copy of OpenYurt's controller writes a status or a workload within this many milliseconds. */
const RESPONSE_TIME = 5000;
const PROBE_PERIOD = 60_000;
/** A reconcile of OpenYurt's that fails writes no status, so nothing shows when that controller stops. */
const FAILED_RECONCILE_LASTS = 3_600_000;
const TAKING_OVER = "TakingOver";
const LEFT_ALONE = "OpenYurt's own controller serves this YurtAppDaemon, so Trimtab leaves it alone until that stops";

/** Times on the clock's `elapsed`. */
interface History {
  probedAt?: number | undefined;
  /** When OpenYurt last wrote one of the daemon's workloads, if OpenYurt has written no status since. */
  workloadWrittenAt?: number | undefined;
  warnedAt?: number;
}

const conditionOf = ({ status }: YurtAppDaemon) => findCondition(status?.conditions, UPDATED);

const revisionOf = (workload: Workload | undefined): string | undefined =>
  workload?.spec.template.metadata?.labels?.[REVISION];

/**
 * Leaves a YurtAppDaemon to OpenYurt's controller while that controller is running. It looks at a daemon after every
 * change, and takes any reason off the condition WorkLoadUpdated. So we probe by setting a reason, and serve the daemon
 * if the reason stays. Each daemon is judged alone, so that a tenant who forges the signs holds up only its own daemon.
 */
export class OpenYurtRival implements Rival<YurtAppDaemon> {
  readonly #manager: Manager;
  /** By daemon's key. */
  readonly #histories = new Map<string, History>();

  constructor(manager: Manager) {
    const daemons = manager.watch(manager.inShard(YurtAppDaemon));
    this.#manager = manager;
    daemons.onDelete((daemon) => this.#histories.delete(keyOf(daemon)));
    // OpenYurt serves only Deployments, and gives their pods its revision. We never add or change that label.
    manager.watch(KINDS.Deployment.where({ labels: POOL })).onChange(({ type, object, previous, isReplay }) => {
      if (isReplay || type === "deleted" || !revisionOf(object) || revisionOf(object) === revisionOf(previous)) return;
      const owner = controllerOf(object);
      const daemon = owner && daemons.isLive && daemons.get({ name: owner.name, namespace: object.metadata.namespace });
      if (daemon && daemon.metadata.uid === owner.uid) this.#historyOf(daemon).workloadWrittenAt = this.#now();
    });
  }

  mayServe(daemon: YurtAppDaemon): boolean {
    const { workloadWrittenAt = -Infinity } = this.#historyOf(daemon);
    return !conditionOf(daemon)?.reason || this.#now() < workloadWrittenAt + FAILED_RECONCILE_LASTS;
  }

  async waitBeforeActing(daemon: YurtAppDaemon, context: ObjectContext<YurtAppDaemon>): Promise<number> {
    const history = this.#historyOf(daemon);
    const reason = conditionOf(daemon)?.reason;
    if (!reason) {
      history.workloadWrittenAt = undefined;
      const untilProbe = (history.probedAt ?? -Infinity) + PROBE_PERIOD - this.#now();
      return untilProbe > 0 ? this.#leaveAlone(daemon, context, untilProbe) : this.#probe(daemon, context);
    }
    if (this.mayServe(daemon)) return this.#leaveAlone(daemon, context, PROBE_PERIOD);
    // After a restart of the manager, the wait for an answer begins again.
    history.probedAt = reason === TAKING_OVER ? (history.probedAt ?? this.#now()) : undefined;
    return Math.max(0, (history.probedAt ?? -Infinity) + RESPONSE_TIME - this.#now());
  }

  async #probe(daemon: YurtAppDaemon, context: ObjectContext<YurtAppDaemon>): Promise<number> {
    const history = this.#historyOf(daemon);
    const condition = { type: UPDATED, status: conditionOf(daemon)?.status ?? "Unknown", reason: TAKING_OVER };
    const conditions = withPodCondition(daemon.status?.conditions, condition, context.clock.now());
    // The write may land even if it throws, and the last probe's time must not then be taken for this probe's.
    history.probedAt = undefined;
    await context.setStatus({ ...requiredFieldsOf(daemon), conditions });
    history.probedAt = this.#now();
    return RESPONSE_TIME;
  }

  #leaveAlone(daemon: YurtAppDaemon, { event, log }: ObjectContext<YurtAppDaemon>, wait: number): number {
    const history = this.#historyOf(daemon);
    if (this.#now() >= (history.warnedAt ?? -Infinity) + PROBE_PERIOD) {
      history.warnedAt = this.#now();
      event("Warning", "ServedByOpenYurt", LEFT_ALONE);
      log.warn({}, `left yurtappdaemon ${keyOf(daemon)} alone, because OpenYurt's own controller serves it`);
    }
    return wait;
  }

  #historyOf(daemon: YurtAppDaemon): History {
    const history = this.#histories.get(keyOf(daemon)) ?? {};
    this.#histories.set(keyOf(daemon), history);
    return history;
  }

  #now(): number {
    return this.#manager.clock.elapsed();
  }
}
