import { type Client, controllerOf, type Index, keyOf, type Manager, type Watched } from "../../index.ts";
import { Budget } from "./budget.ts";
import { LARGEST_BUDGETS, LARGEST_SELECTOR, MOST_IN_GROUP, MOST_PODS, sizeOf } from "./limits.ts";
import { Members } from "./members.ts";
import { type NodeLookup, nodeLookupOf } from "./nodes.ts";
import { StatefulRollout } from "./resource.ts";
import type { RolloutSettings } from "./settings.ts";
import { HostNode, type RolledPod, RolledSet } from "./views.ts";

type Namespaced = { metadata: { namespace?: string } };

/** The key of an object with this name, in the namespace of another object. */
export const keyBeside = ({ metadata }: Namespaced, name: string): string =>
  keyOf({ namespace: metadata.namespace, name });

/** The controller's watches, and the indexes that lead from one object to the related objects. */
export class Caches {
  readonly rollouts: Watched<StatefulRollout>;
  readonly nodes: NodeLookup;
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
    this.nodes = nodeLookupOf(manager.watch(HostNode), settings);
    this.#budgetsIn = manager.watch(Budget).index(({ metadata }) => metadata.namespace);
    this.#sets = manager.watch(RolledSet);
    this.#podsOf = pods.index((pod) => controllerOf(pod)?.uid);
    this.#podsOn = pods.index(({ spec }) => spec?.nodeName);
    this.#naming = this.rollouts.index((it) =>
      [...new Set([it.spec.statefulSet, drainedSetOf(it) ?? it.spec.statefulSet])].map((name) => keyBeside(it, name)),
    );
    this.#groups = this.rollouts.index((it) => it.spec.group && keyBeside(it, it.spec.group));
    this.#inNamespace = this.rollouts.index(({ metadata }) => metadata.namespace);
    this.rollouts.onChange(() => {
      this.#hasRollouts = true;
    });
  }

  /** Every rollout, or those of one namespace. Like the other look-ups, this gives none while the kind is not installed. */
  allRollouts(namespace?: string): StatefulRollout[] {
    if (!this.#hasRollouts) return [];
    return namespace ? this.#inNamespace.get(namespace) : this.rollouts.list();
  }

  /** The rollouts that name this StatefulSet, or have open drains on it. */
  claimantsOf(near: Namespaced, name: string): StatefulRollout[] {
    return this.#hasRollouts ? this.#naming.get(keyBeside(near, name)) : [];
  }

  /** Of the rollouts that name a StatefulSet, the one that manages it: the rollout with open drains, or else the oldest. */
  holderOf(near: Namespaced, name: string): StatefulRollout | undefined {
    const order = (it: StatefulRollout): string =>
      `${Number(drainedSetOf(it) !== name)} ${it.metadata.creationTimestamp} ${it.metadata.name}`;
    const [first, ...others] = this.claimantsOf(near, name);
    return first && others.reduce((best, it) => (order(it) < order(best) ? it : best), first);
  }

  /** The rollout's whole group, however large. */
  groupOf(rollout: StatefulRollout): StatefulRollout[] {
    return rollout.spec.group ? this.#groups.get(keyBeside(rollout, rollout.spec.group)) : [];
  }

  /** The other rollouts of the group. A group that is too large does nothing, and counts as empty. */
  othersInGroup(rollout: StatefulRollout): StatefulRollout[] {
    if (this.#sizeOfGroup(rollout) > MOST_IN_GROUP) return [];
    return this.groupOf(rollout).filter((it) => it.metadata.uid !== rollout.metadata.uid);
  }

  /** The rollouts that a change to a pod of this StatefulSet concerns. */
  concernedBy(near: Namespaced, name: string): StatefulRollout[] {
    const holder = this.holderOf(near, name);
    return holder ? [holder, ...this.othersInGroup(holder)] : [];
  }

  podsOn({ metadata }: HostNode): RolledPod[] {
    return this.#hasRollouts ? this.#podsOn.get(metadata.name) : [];
  }

  /** The budgets of the rollout's namespace, its own included. */
  budgetsBeside({ metadata }: StatefulRollout): Budget[] {
    return this.#budgetsIn.get(metadata.namespace ?? "");
  }

  /** Which limit the rollout is past, if any. The check takes no time in proportion to the pods. */
  exceededLimitOf(rollout: StatefulRollout): string | undefined {
    const { namespace } = rollout.metadata;
    const { group, statefulSet } = rollout.spec;
    const sets = [rollout, ...this.othersInGroup(rollout)].map(({ spec }) =>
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

  cachedMembers({ metadata: { namespace } }: StatefulRollout, name: string): Members | undefined {
    const set = this.#sets.get({ namespace, name });
    return set && new Members(set, this.#podsOf.get(set.metadata.uid), this.#manager.clock.now());
  }

  /**
   * Reads these StatefulSets and their pods from the server. The sets are read last, so that no pod is newer than the
   * revision that it is compared with. A group shares one list of pods, since each list makes the server read the whole
   * namespace.
   */
  async liveMembers(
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
      const owned = byOwner.get(uid) ?? [];
      owned.push(pod);
      byOwner.set(uid, owned);
    }
    const sets = await Promise.all(names.map((name) => client.find(RolledSet, { namespace, name })));
    return sets.map((set) => set && new Members(set, byOwner.get(set.metadata.uid) ?? [], this.#manager.clock.now()));
  }

  #sizeOfGroup(rollout: StatefulRollout): number {
    return rollout.spec.group ? this.#groups.count(keyBeside(rollout, rollout.spec.group)) : 0;
  }
}

function drainedSetOf({ status }: StatefulRollout): string | undefined {
  return status?.drains?.length ? status.statefulSet : undefined;
}
