/** What the disruption budgets of others allow. This file follows the rules of the Eviction API, which has the last word. */
import { type Client, controllerOf, isConditionTrue, type ObjectOf, Pod } from "../../index.ts";
import { Budget, selects } from "./budget.ts";
import { isStuck, type Members, positionOf, sizeOf } from "./members.ts";
import type { Cause, DrainRecord } from "./resource.ts";
import { EVICTABLE, type RolledPod, RolledSet } from "./views.ts";

export const WAITING_FOR_BUDGET = "WaitingForBudget";

const RECOUNT = "trimtab.dev/recount";

type Purpose = DrainRecord["purpose"];

const Readiness = Pod.select({
  metadata: { ownerReferences: true },
  status: { conditions: { type: true, status: true } },
});

const isReady = ({ status }: Pick<ObjectOf<typeof Readiness>, "status">): boolean =>
  isConditionTrue(status?.conditions, "Ready");

/** The budgets that cover the pod once it is labelled evictable, which takes the pod out of every rollout's own budget. */
function covering(budgets: readonly Budget[], { metadata }: RolledPod): Budget[] {
  const labels = { ...metadata.labels, [EVICTABLE]: "" };
  return budgets.filter((it) => selects(it, labels));
}

/** A tally over one reading of a namespace's budgets: what they allow, less the pods that `take` has counted. */
export class OtherBudgets {
  readonly #budgets: readonly Budget[];
  readonly #members: Members;
  readonly #spent = new Map<Budget, number>();

  constructor(budgets: readonly Budget[], members: Members) {
    this.#budgets = budgets;
    this.#members = members;
  }

  /**
   * The budgets that can keep this pod. The server evicts no unready pod under a budget that needs no healthy pod and
   * has none. A lone pod that only a newer template can mend would wait for ever, so such a budget is left out for it.
   */
  guarding(pod: RolledPod): Budget[] {
    const isBroken = !isReady(pod) && isStuck(pod) && this.#members.isOutdated(pod);
    const needsNoPod = ({ metadata, status }: Budget): boolean =>
      status?.desiredHealthy === 0 && !!status.expectedPods && status.observedGeneration === metadata.generation;
    return covering(this.#budgets, pod).filter((it) => !(isBroken && needsNoPod(it)));
  }

  /** Counts the pod as gone from its budgets, or gives the reason why the pod must stay. */
  take(pod: RolledPod, purpose: Purpose): Cause | undefined {
    const { name } = pod.metadata;
    // No budget protects a pod that has not started or has ended.
    if (["Pending", "Succeeded", "Failed"].includes(pod.status?.phase ?? "")) return undefined;
    const budgets = this.guarding(pod);
    const [first, second] = budgets.map(({ metadata }) => metadata.name);
    if (second) {
      const message = `pod ${name} is covered by both PodDisruptionBudgets ${first} and ${second}, so the server evicts it under neither: keep one`;
      return { reason: "OtherBudget", message };
    }
    const [budget] = budgets;
    if (!budget) return undefined;
    const spent = this.#spent.get(budget) ?? 0;
    const why = objectionOf(budget, spent, pod, purpose);
    if (why)
      return {
        reason: WAITING_FOR_BUDGET,
        message: `pod ${name} waits for PodDisruptionBudget ${first}, which ${why}`,
      };
    this.#spent.set(budget, spent + Number(isReady(pod)));
    return undefined;
  }
}

/**
 * Gives the budgets back, after counting afresh the healthy pods of each budget that covers one of `pods`.
 * When a pod changes, the disruption controller updates only one of the pod's budgets, which may be ours. So a wrong
 * status is corrected here, and its budget is annotated, which makes the disruption controller count again.
 */
export async function recounted(budgets: readonly Budget[], pods: RolledPod[], client: Client): Promise<Budget[]> {
  const corrected = new Map<Budget, Budget>();
  for (const budget of new Set(pods.flatMap((pod) => covering(budgets, pod).slice(0, 1)))) {
    const { metadata, spec, status } = budget;
    const { items } = await client.list(Readiness.where({ namespace: metadata.namespace, labels: spec?.selector }));
    const sets = await client.list(RolledSet.where({ namespace: metadata.namespace }));
    const byUid = new Map<string | undefined, RolledSet>(sets.items.map((it) => [it.metadata.uid, it]));
    const healthy = items.filter((it) => isReady(it) && !isGoing(it, byUid.get(controllerOf(it)?.uid))).length;
    if (!status || healthy === status.currentHealthy) continue;
    await client.patch(Budget, budget, {
      merge: { metadata: { annotations: { [RECOUNT]: metadata.resourceVersion } } },
    });
    const currentHealthy = Math.min(healthy, status.currentHealthy);
    const disruptionsAllowed = Math.min(status.disruptionsAllowed, currentHealthy - status.desiredHealthy);
    corrected.set(budget, { ...budget, status: { ...status, currentHealthy, disruptionsAllowed } });
  }
  return budgets.map((it) => corrected.get(it) ?? it);
}

/** A scale-down spends no budget, so its pod looks healthy until the StatefulSet controller gets round to deleting it. */
function isGoing({ metadata }: ObjectOf<typeof Readiness>, set: RolledSet | undefined): boolean {
  return !!metadata.deletionTimestamp || (!!set && positionOf(metadata.name, set) >= sizeOf(set));
}

function objectionOf(budget: Budget, spent: number, pod: RolledPod, purpose: Purpose): string | undefined {
  const { metadata, spec, status } = budget;
  const { observedGeneration = 0, disruptionsAllowed = 0, currentHealthy = 0, desiredHealthy = 0 } = status ?? {};
  const healthy = currentHealthy - spent;
  if (!isReady(pod)) {
    const isMet = healthy >= desiredHealthy && desiredHealthy > 0;
    if (purpose === "Remove" || isMet || spec?.unhealthyPodEvictionPolicy === "AlwaysAllow") return undefined;
  }
  if (observedGeneration < (metadata.generation ?? 0)) return "has no status for its present spec yet";
  if (purpose === "Remove") {
    const needed = neededOf(budget, (status?.expectedPods ?? 0) - 1);
    return healthy > needed ? undefined : `needs ${needed} healthy pods, and would have ${healthy - 1}`;
  }
  if (disruptionsAllowed > spent) return undefined;
  const hint = isReady(pod) ? "" : ". With unhealthyPodEvictionPolicy AlwaysAllow, a pod that is not ready could go";
  return `needs ${desiredHealthy} healthy pods and has ${healthy}${hint}`;
}

/** The healthy pods that a budget asks for out of `total`. A scale-down lowers that number, unless the budget has a fixed minimum. */
function neededOf({ spec: { minAvailable = 0, maxUnavailable } = {} }: Budget, total: number): number {
  const count = (amount: number | string): number =>
    typeof amount === "number" ? amount : Math.ceil((Number.parseInt(amount, 10) * total) / 100);
  return maxUnavailable === undefined ? count(minAvailable) : Math.max(0, total - count(maxUnavailable));
}
