import { type Client, controllerOf, type Index, keyOf, type Manager, type Watched } from "../../index.ts";
import { Budget } from "./budget.ts";
import { geographyOf, type NodeFacts } from "./nodes.ts";
import { LARGEST_BUDGETS, LARGEST_SELECTOR, MOST_IN_GROUP, MOST_PODS, sizeOf } from "./limits.ts";
import { Members } from "./members.ts";
import { StatefulRollout } from "./resource.ts";
import type { RolloutSettings } from "./settings.ts";
import { HostNode, type RolledPod, RolledSet } from "./views.ts";

type Namespaced = { metadata: { namespace?: string } };

export const within = ({ metadata }: Namespaced, name: string): string =>
  keyOf({ namespace: metadata.namespace, name });

/** The caches, and the ways from one object to the others. */
export class World {
  readonly rollouts: Watched<StatefulRollout>;
  readonly geography: NodeFacts;
  readonly #budgetsIn: Index<Budget>;
  readonly #podView: typeof RolledPod;
  readonly #manager: Manager;
  readonly #sets: Watched<RolledSet>;
  readonly #podsOf: Index<RolledPod>;
  readonly #podsOn: Index<RolledPod>;
  readonly #naming: Index<StatefulRollout>;
  readonly #groups: Index<StatefulRollout>;
  readonly #inNamespace: Index<StatefulRollout>;
  #hasRollouts = false;

  constructor(manager: Manager, settings: RolloutSettings, podView: typeof RolledPod) {
    const pods = manager.watch(podView);
    this.#podView = podView;
    this.#manager = manager;
    this.rollouts = manager.watch(StatefulRollout);
    this.geography = geographyOf(manager.watch(HostNode), settings);
    this.#budgetsIn = manager.watch(Budget).index(({ metadata }) => metadata.namespace);
    this.#sets = manager.watch(RolledSet);
    this.#podsOf = pods.index((pod) => controllerOf(pod)?.uid);
    this.#podsOn = pods.index(({ spec }) => spec?.nodeName);
    this.#naming = this.rollouts.index((it) =>
      [...new Set([it.spec.statefulSet, drainedSetOf(it) ?? it.spec.statefulSet])].map((name) => within(it, name)),
    );
    this.#groups = this.rollouts.index((it) => it.spec.group && within(it, it.spec.group));
    this.#inNamespace = this.rollouts.index(({ metadata }) => metadata.namespace);
    this.rollouts.onChange(() => {
      this.#hasRollouts = true;
    });
  }

  /** All of them, or a namespace's. Like the other look-ups, it is empty while the kind is not installed. */
  all(namespace?: string): StatefulRollout[] {
    if (!this.#hasRollouts) return [];
    return namespace ? this.#inNamespace.get(namespace) : this.rollouts.list();
  }

  claimantsOf(near: Namespaced, name: string): StatefulRollout[] {
    return this.#hasRollouts ? this.#naming.get(within(near, name)) : [];
  }

  /** Of the rollouts that name a StatefulSet, the one that has the say: one with open drains, or else the oldest. */
  holderOf(near: Namespaced, name: string): StatefulRollout | undefined {
    const order = (it: StatefulRollout): string =>
      `${Number(drainedSetOf(it) !== name)} ${it.metadata.creationTimestamp} ${it.metadata.name}`;
    const [first, ...others] = this.claimantsOf(near, name);
    return first && others.reduce((best, it) => (order(it) < order(best) ? it : best), first);
  }

  /** Its whole group, whatever the size. */
  groupOf(rollout: StatefulRollout): StatefulRollout[] {
    return rollout.spec.group ? this.#groups.get(within(rollout, rollout.spec.group)) : [];
  }

  /** The others of its group. A group that is too large does nothing, and counts as empty. */
  fellowsOf(rollout: StatefulRollout): StatefulRollout[] {
    if (this.#sizeOfGroup(rollout) > MOST_IN_GROUP) return [];
    return this.groupOf(rollout).filter((it) => it.metadata.uid !== rollout.metadata.uid);
  }

  /** The rollouts that a change to a pod of this StatefulSet concerns. */
  concernedBy(near: Namespaced, name: string): StatefulRollout[] {
    const holder = this.holderOf(near, name);
    return holder ? [holder, ...this.fellowsOf(holder)] : [];
  }

  podsOn({ metadata }: HostNode): RolledPod[] {
    return this.#hasRollouts ? this.#podsOn.get(metadata.name) : [];
  }

  /** The budgets of its namespace, its own included. */
  budgetsBeside({ metadata }: StatefulRollout): Budget[] {
    return this.#budgetsIn.get(metadata.namespace ?? "");
  }

  /** Which limit the rollout is past, if any. It takes no time in proportion to the pods. */
  excessOf(rollout: StatefulRollout): string | undefined {
    const { namespace } = rollout.metadata;
    const { group, statefulSet } = rollout.spec;
    const sets = [rollout, ...this.fellowsOf(rollout)].map(({ spec }) =>
      this.#sets.get({ namespace, name: spec.statefulSet }),
    );
    const pods = sets.reduce((sum, it) => sum + (it ? this.#podsOf.count(it.metadata.uid) : 0), 0);
    const selector = Math.max(...sets.map((it) => sizeOf(it?.spec?.selector)));
    const budgets = this.budgetsBeside(rollout).reduce((sum, { spec }) => sum + 1 + sizeOf(spec?.selector), 0);
    const subject = group ? `group ${group}` : `StatefulSet ${statefulSet}`;
    const measures = [
      [subject, this.#sizeOfGroup(rollout), "rollouts", MOST_IN_GROUP],
      [subject, pods, "pods", MOST_PODS],
      [subject, selector, "keys and values in one selector", LARGEST_SELECTOR],
      [`namespace ${namespace}`, budgets, "budgets, and keys and values in their selectors", LARGEST_BUDGETS],
    ] as const;
    const excess = measures.find(([, amount, , limit]) => amount > limit);
    // The amount is left out, or each change to it would be another write of the status and another Warning.
    return excess && `${excess[0]} is past the limit of ${excess[3]} ${excess[2]}`;
  }

  cached({ metadata: { namespace } }: StatefulRollout, name: string): Members | undefined {
    const set = this.#sets.get({ namespace, name });
    return set && new Members(set, this.#podsOf.get(set.metadata.uid), this.#manager.clock.now());
  }

  /**
   * These StatefulSets of a namespace, from the server. The sets are read last, so that no pod is newer than the revision
   * that it is compared with. A group shares one list of pods, since the server reads the whole namespace for each.
   */
  async live(
    { metadata: { namespace } }: StatefulRollout,
    names: string[],
    client: Client,
  ): Promise<(Members | undefined)[]> {
    const [only] = names.length === 1 ? names : [];
    const labels = only && this.#sets.get({ namespace, name: only })?.spec?.selector;
    const { items } = await client.list(this.#podView.where({ namespace, labels }));
    const byOwner = new Map<string | undefined, RolledPod[]>();
    for (const pod of items) {
      const uid = controllerOf(pod)?.uid;
      if (!byOwner.get(uid)?.push(pod)) byOwner.set(uid, [pod]);
    }
    const sets = await Promise.all(names.map((name) => client.find(RolledSet, { namespace, name })));
    return sets.map((set) => set && new Members(set, byOwner.get(set.metadata.uid) ?? [], this.#manager.clock.now()));
  }

  #sizeOfGroup(rollout: StatefulRollout): number {
    return rollout.spec.group ? this.#groups.count(within(rollout, rollout.spec.group)) : 0;
  }
}

function drainedSetOf({ status }: StatefulRollout): string | undefined {
  return status?.drains?.length ? status.statefulSet : undefined;
}
