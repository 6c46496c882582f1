import { type Client, controllerOf, type Index, keyOf, type Manager, type Watched } from "../../index.ts";
import { Budget } from "./budget.ts";
import { geographyOf, type NodeFacts } from "./geography.ts";
import { Members } from "./members.ts";
import { StatefulRollout } from "./resource.ts";
import type { RolloutSettings } from "./settings.ts";
import { HostNode, RolledPod, RolledSet } from "./views.ts";

const within = ({ metadata }: { metadata: { namespace?: string } }, name: string): string =>
  keyOf({ namespace: metadata.namespace, name });

/** The caches, and the ways from one object to the others. */
export class World {
  readonly rollouts: Watched<StatefulRollout>;
  readonly geography: NodeFacts;
  readonly budgetsIn: Index<Budget>;
  readonly #manager: Manager;
  readonly #sets: Watched<RolledSet>;
  readonly #podsOf: Index<RolledPod>;
  readonly #podsOn: Index<RolledPod>;
  readonly #naming: Index<StatefulRollout>;
  readonly #groups: Index<StatefulRollout>;
  readonly #inNamespace: Index<StatefulRollout>;
  #hasRollouts = false;

  constructor(manager: Manager, settings: RolloutSettings) {
    const pods = manager.watch(RolledPod);
    this.#manager = manager;
    this.rollouts = manager.watch(StatefulRollout);
    this.geography = geographyOf(manager.watch(HostNode), settings);
    this.budgetsIn = manager.watch(Budget).index(({ metadata }) => metadata.namespace);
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

  /** The rollouts that name a StatefulSet. The first has the say: one with open drains, or else the oldest. */
  claimantsOf(near: { metadata: { namespace?: string } }, name: string): StatefulRollout[] {
    const order = (it: StatefulRollout): string =>
      `${Number(drainedSetOf(it) !== name)} ${it.metadata.creationTimestamp} ${it.metadata.name}`;
    return this.#hasRollouts ? this.#naming.get(within(near, name)).sort((a, b) => (order(a) < order(b) ? -1 : 1)) : [];
  }

  /** The others of its group. */
  fellowsOf(rollout: StatefulRollout): StatefulRollout[] {
    const { group } = rollout.spec;
    return group
      ? this.#groups.get(within(rollout, group)).filter((it) => it.metadata.uid !== rollout.metadata.uid)
      : [];
  }

  /** The rollouts that a change to this StatefulSet, or to a pod of it, concerns. */
  concernedBy(near: { metadata: { namespace?: string } }, name: string | undefined): StatefulRollout[] {
    return name ? this.claimantsOf(near, name).flatMap((it) => [it, ...this.fellowsOf(it)]) : [];
  }

  concernedByNode({ metadata }: HostNode): StatefulRollout[] {
    return this.#hasRollouts
      ? this.#podsOn.get(metadata.name).flatMap((pod) => this.concernedBy(pod, controllerOf(pod)?.name))
      : [];
  }

  cached({ metadata: { namespace } }: StatefulRollout, name: string): Members | undefined {
    const set = this.#sets.get({ namespace, name });
    return set && new Members(set, this.#podsOf.get(set.metadata.uid), this.#manager.clock.now());
  }

  /** From the server. The set is read last, so that no pod is newer than the revision that it is compared with. */
  async live(rollout: StatefulRollout, name: string, client: Client): Promise<Members | undefined> {
    const { namespace } = rollout.metadata;
    const known = this.#sets.get({ namespace, name }) ?? (await client.find(RolledSet, { namespace, name }));
    if (!known) return undefined;
    const { items } = await client.list(RolledPod.where({ namespace, labels: known.spec?.selector }));
    const set = await client.find(RolledSet, { namespace, name });
    return set && new Members(set, items, this.#manager.clock.now());
  }
}

function drainedSetOf({ status }: StatefulRollout): string | undefined {
  return status?.drains?.length ? status.statefulSet : undefined;
}
