/** Which rollouts to reconcile when something else changes. */
import { changed, controllerOf, type Predicate, type Target } from "../../index.ts";
import type { Budget } from "./budget.ts";
import { type Caches, keyBeside } from "./caches.ts";
import { isHeldByBudget } from "./decisions/budget-wait.ts";
import { StatefulRollout } from "./resource.ts";
import type { HostNode, RolledPod, RolledSet } from "./views.ts";

/** Passes a change to the fields that other rollouts read: those of the same group, or that name the same StatefulSet. */
export const affectsOtherRollouts = changed((rollout: StatefulRollout) => [
  rollout.spec,
  rollout.status?.drains?.length,
  rollout.status?.pendingReplicas,
  rollout.status?.pending?.[0]?.score,
  isHeldByBudget(rollout),
]);

/** The name of the rollout that keeps this budget, if any rollout does. */
function rolloutOf(budget: Budget): string | undefined {
  const owner = controllerOf(budget);
  return owner?.kind === StatefulRollout.resource.kind ? owner.name : undefined;
}

/** Ignores the status of a rollout's own budget, on which no decision depends. */
export const hasBudgetChanged: Predicate<Budget> = changed((it) => [
  it.metadata.generation,
  rolloutOf(it) ?? it.status,
]);

export class EventHandlers {
  readonly #caches: Caches;
  /** The keys of the look-ups made since the caches last yielded to other code. */
  readonly #recent = new Set<string>();

  constructor(caches: Caches) {
    this.#caches = caches;
  }

  forSet = (set: RolledSet): StatefulRollout[] => [
    ...this.#caches.claimantsOf(set, set.metadata.name),
    ...this.#caches.concernedBy(set, set.metadata.name),
  ];

  forPod = (pod: RolledPod): StatefulRollout[] => {
    const name = controllerOf(pod)?.name;
    return name ? this.#once(`pods ${keyBeside(pod, name)}`, () => this.#caches.concernedBy(pod, name)) : [];
  };

  forNode = (node: HostNode): StatefulRollout[] => this.#caches.podsOn(node).flatMap(this.forPod);

  forBudget = (budget: Budget): Target[] => {
    const { namespace } = budget.metadata;
    const owner = rolloutOf(budget);
    return owner
      ? [{ namespace, name: owner }]
      : this.#once(`budgets ${namespace}`, () => this.#caches.allRollouts(namespace));
  };

  /** A rollout that shares nothing with another is left out, or its own writes would queue it again. */
  forRollout = (rollout: StatefulRollout): StatefulRollout[] => {
    const { statefulSet, group = "" } = rollout.spec;
    const unlessAlone = (all: StatefulRollout[]): StatefulRollout[] =>
      all.some(({ metadata }) => metadata.uid !== rollout.metadata.uid) ? all : [];
    return [
      ...this.#once(`claimants ${keyBeside(rollout, statefulSet)}`, () =>
        unlessAlone(this.#caches.claimantsOf(rollout, statefulSet)),
      ),
      ...this.#once(`group ${keyBeside(rollout, group)}`, () => unlessAlone(this.#caches.groupOf(rollout))),
    ];
  };

  /**
   * A list replays all its objects at once, and thousands of them may each concern the same thousand rollouts.
   * No reconcile starts in the middle of a replay, so it is enough to queue those rollouts once.
   */
  #once(key: string, lookUp: () => StatefulRollout[]): StatefulRollout[] {
    if (this.#recent.has(key)) return [];
    const found = lookUp();
    if (found.length === 0) return found;
    if (this.#recent.size === 0) queueMicrotask(() => this.#recent.clear());
    this.#recent.add(key);
    return found;
  }
}
