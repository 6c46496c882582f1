import { keyOf, type Manager, type ObjectContext, withPodCondition } from "../../index.ts";
import type { Rival } from "./spread.ts";
import { requiredFieldsOf, UPDATED, YurtAppDaemon } from "./yurt-resource.ts";

/** A running copy of OpenYurt's controller rewrites a status within this many milliseconds. */
const RESPONSE_TIME = 5000;
const ASK_AGAIN_AFTER = 60_000;
const TAKING_OVER = "TakingOver";
const LEFT_ALONE = "OpenYurt's own controller serves this YurtAppDaemon, so Trimtab leaves it alone until that stops";

const conditionOf = ({ status }: YurtAppDaemon) => status?.conditions?.find(({ type }) => type === UPDATED);

/**
 * Leaves a YurtAppDaemon to OpenYurt's controller while that is running. That controller looks at a daemon after every
 * change, and takes any reason off its condition WorkLoadUpdated. We always give one, so a reason that stays shows that
 * the daemon is ours. Each daemon is judged alone, so that a tenant who writes a status holds up only its own.
 */
export class OpenYurtRival implements Rival<YurtAppDaemon> {
  /** By daemon's key: when we last gave the reason TakingOver, on the clock's `elapsed`. */
  readonly #askedAt = new Map<string, number>();

  constructor(manager: Manager) {
    manager.watch(manager.inShard(YurtAppDaemon)).onDelete((daemon) => this.#askedAt.delete(keyOf(daemon)));
  }

  mayServe(daemon: YurtAppDaemon): boolean {
    return !conditionOf(daemon)?.reason;
  }

  async waitBeforeActing(daemon: YurtAppDaemon, context: ObjectContext<YurtAppDaemon>): Promise<number> {
    const [key, now] = [keyOf(daemon), context.clock.elapsed()];
    const askedAt = this.#askedAt.get(key);
    const reason = conditionOf(daemon)?.reason;
    if (reason === TAKING_OVER) {
      // After a restart of the manager, the wait begins again.
      this.#askedAt.set(key, askedAt ?? now);
      return Math.max(0, (askedAt ?? now) + RESPONSE_TIME - now);
    }
    if (reason) {
      this.#askedAt.delete(key);
      return 0;
    }
    if (askedAt !== undefined && now < askedAt + ASK_AGAIN_AFTER) {
      context.event("Warning", "ServedByOpenYurt", LEFT_ALONE);
      context.log.warn({}, LEFT_ALONE);
      return askedAt + ASK_AGAIN_AFTER - now;
    }
    const condition = { type: UPDATED, status: conditionOf(daemon)?.status ?? "Unknown", reason: TAKING_OVER };
    const conditions = withPodCondition(daemon.status?.conditions, condition, context.clock.now());
    await context.setStatus({ ...requiredFieldsOf(daemon), conditions });
    this.#askedAt.set(key, context.clock.elapsed());
    return RESPONSE_TIME;
  }
}
