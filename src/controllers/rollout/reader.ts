import { type Context, Veto } from "../../index.ts";
import { Budget } from "./budget.ts";
import type { Caches } from "./caches.ts";
import { type GroupHealth, groupHealthOf, type OtherRollout } from "./decisions/group.ts";
import { type RolloutState, stateOf } from "./decisions/state.ts";
import type { DrainStore } from "./drain-store.ts";
import type { Members } from "./members.ts";
import { recounted } from "./other-budgets.ts";
import type { Spec, StatefulRollout } from "./resource.ts";
import type { RolledPod } from "./views.ts";

interface ReaderOptions {
  rollout: StatefulRollout;
  spec: Spec;
  caches: Caches;
  store: Pick<DrainStore, "statefulSet" | "drains" | "moves">;
  context: Context;
}

/** Holds what one reconcile has read of the pods, the group and the budgets. The first reading is the cache's. */
export class Reader {
  readonly #options: ReaderOptions;
  #members: Members;
  #others: readonly OtherRollout[];
  #budgets: readonly Budget[];
  /** Worked out once for each reading, since it takes time in proportion to the pods of the whole group. */
  #groupHealth: GroupHealth | undefined;

  constructor(options: ReaderOptions, members: Members) {
    const { caches, rollout } = options;
    this.#options = options;
    this.#members = members;
    this.#budgets = caches.budgetsBeside(rollout);
    this.#others = caches
      .othersInGroup(rollout)
      .map((it) => ({ rollout: it, members: caches.cachedMembers(it, it.spec.statefulSet) }));
  }

  get members(): Members {
    return this.#members;
  }

  /** All the budgets of the namespace. */
  get budgets(): readonly Budget[] {
    return this.#budgets;
  }

  /** Takes time in proportion to the pods. */
  state(): RolloutState {
    const { rollout, spec, store, caches } = this.#options;
    const { nodes } = caches;
    this.#groupHealth ??= groupHealthOf(this.#others, nodes);
    return stateOf({
      rollout,
      spec,
      nodes,
      members: this.#members,
      others: this.#others,
      drains: store.drains,
      moves: store.moves,
      ...this.#groupHealth,
    });
  }

  /**
   * Reads everything again from the server, for a step that cannot be taken back: the cache may lag.
   * Throws a Veto if the StatefulSet has gone, is going, was made anew, or is no longer OnDelete.
   */
  async readFromServer(): Promise<void> {
    const { caches, rollout, store, context } = this.#options;
    const names = [store.statefulSet, ...this.#others.map((it) => it.rollout.spec.statefulSet)];
    const [[members, ...membersOfOthers], { items: budgets }] = await Promise.all([
      caches.liveMembers(rollout, names, context.client),
      context.client.list(Budget.where({ namespace: rollout.metadata.namespace })),
    ]);
    const { metadata, spec } = members?.set ?? {};
    if (!members || metadata?.uid !== this.#members.set.metadata.uid || metadata.deletionTimestamp) throw new Veto();
    if (spec?.updateStrategy?.type !== "OnDelete") throw new Veto();
    this.#members = members;
    this.#others = this.#others.map(({ rollout }, at) => ({ rollout, members: membersOfOthers[at] }));
    this.#budgets = budgets;
    this.#groupHealth = undefined;
  }

  /** Corrects the budgets that cover these pods, by counting the healthy pods of each on the server. */
  async recountBudgets(pods: RolledPod[]): Promise<void> {
    this.#budgets = await recounted(this.#budgets, pods, this.#options.context.client);
  }
}
