/** Which rollouts to reconcile when something else changes. */
import { changed, controllerOf, type Predicate, type Target } from "../../index.ts";
import type { Budget } from "./budget.ts";
import { isHeldByBudget } from "./decisions/budget-wait.ts";
import { StatefulRollout } from "./resource.ts";
import type { HostNode, RolledPod, RolledSet } from "./views.ts";
import { type World, within } from "./caches.ts";

/** What the others of its group, or of its StatefulSet, go by. */
export const hasNewRole = changed((rollout: StatefulRollout) => [
  rollout.spec,
  rollout.status?.drains?.length,
  rollout.status?.pendingReplicas,
  rollout.status?.pending?.[0]?.score,
  isHeldByBudget(rollout),
]);

/** The name of the rollout that keeps this budget, if one does. */
function rolloutOf(budget: Budget): string | undefined {
  const owner = controllerOf(budget);
  return owner?.kind === StatefulRollout.resource.kind ? owner.name : undefined;
}

/** The status of a rollout's own budget decides nothing. */
export const hasNewTerms: Predicate<Budget> = changed((it) => [it.metadata.generation, rolloutOf(it) ?? it.status]);

export class WakeUps {
  readonly #world: World;
  /** What has been looked up since the caches last let other code run. */
  readonly #recent = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  forSet = (set: RolledSet): StatefulRollout[] => [
    ...this.#world.claimantsOf(set, set.metadata.name),
    ...this.#world.concernedBy(set, set.metadata.name),
  ];

  forPod = (pod: RolledPod): StatefulRollout[] => {
    const name = controllerOf(pod)?.name;
    return name ? this.#once(`pods ${within(pod, name)}`, () => this.#world.concernedBy(pod, name)) : [];
  };

  forNode = (node: HostNode): StatefulRollout[] => this.#world.podsOn(node).flatMap(this.forPod);

  forBudget = (budget: Budget): Target[] => {
    const { namespace } = budget.metadata;
    const owner = rolloutOf(budget);
    return owner ? [{ namespace, name: owner }] : this.#once(`budgets ${namespace}`, () => this.#world.all(namespace));
  };

  /** It leaves out a rollout that is alone, which its own writes would otherwise wake. */
  forRollout = (rollout: StatefulRollout): StatefulRollout[] => {
    const { statefulSet, group = "" } = rollout.spec;
    const unlessAlone = (all: StatefulRollout[]): StatefulRollout[] =>
      all.some(({ metadata }) => metadata.uid !== rollout.metadata.uid) ? all : [];
    return [
      ...this.#once(`claimants ${within(rollout, statefulSet)}`, () =>
        unlessAlone(this.#world.claimantsOf(rollout, statefulSet)),
      ),
      ...this.#once(`group ${within(rollout, group)}`, () => unlessAlone(this.#world.groupOf(rollout))),
    ];
  };

  /**
   * A list replays all its objects at once, and thousands of them may each concern the same thousand rollouts.
   * No reconcile starts in the middle of that, so to name those rollouts once is enough.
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
