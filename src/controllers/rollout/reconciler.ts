import { type ExclusiveJob, InvalidSpecError, type Manager, type ObjectContext, type Outcome } from "../../index.ts";
import { keepBudget, removeBudget } from "./budget.ts";
import { budgetTimedOut, isHeldTooLong } from "./decisions/budget-wait.ts";
import type { Callers } from "./hook-limiter.ts";
import { Drainer } from "./hook-runner.ts";
import { type CustomHooks, hookFor } from "./hooks/index.ts";
import { Ledger } from "./drain-store.ts";
import type { Locks } from "./locks.ts";
import type { Members } from "./members.ts";
import { WAITING_FOR_BUDGET } from "./other-budgets.ts";
import { type Idleness, Pass } from "./sync.ts";
import type { Hold } from "./decisions/ranking.ts";
import { type Spec, StatefulRollout } from "./resource.ts";
import { Steps } from "./writer.ts";
import { activityOf, conditionsOf, countsOf, isStandingStill, longUnready, overdue, unschedulable } from "./decisions/status.ts";
import { RolledSet } from "./views.ts";
import type { World } from "./caches.ts";

const USUAL_CHECK_PERIOD = 10_000;

export interface Shared {
  manager: Manager;
  /** The clean-up has none, since it acts only where no manager has answered. */
  job?: ExclusiveJob;
  world: World;
  locks: Locks;
  callers: Callers;
  idleness: Idleness;
  hooks: CustomHooks;
}

interface Findings {
  activity?: Hold | undefined;
  holds: Hold[];
  /** Set if another budget is all that it waits for. */
  held?: Hold | undefined;
  counts?: StatefulRollout["status"];
  /** Milliseconds until it must look again, even with no event. */
  dueIn?: number;
}

/** One reconcile: finds whether the rollout is to work, wind down or stay still, and says what came of it. */
export class Reconciler {
  readonly ledger: Ledger;
  readonly #rollout: StatefulRollout;
  readonly #context: ObjectContext<StatefulRollout>;
  readonly #shared: Shared;
  readonly #spec: Spec | undefined;
  readonly #fault: Hold | undefined;
  readonly #drainer: Drainer;
  readonly #steps: Steps;

  constructor(rollout: StatefulRollout, context: ObjectContext<StatefulRollout>, shared: Shared) {
    this.#rollout = rollout;
    this.#context = context;
    this.#shared = shared;
    try {
      const spec = StatefulRollout.readSpec(rollout);
      hookFor(spec.drain, shared.hooks);
      this.#spec = spec;
      const excess = shared.world.excessOf(rollout);
      if (excess) this.#fault = { reason: "TooLarge", message: excess };
    } catch (error) {
      if (!(error instanceof InvalidSpecError)) throw error;
      this.#fault = { reason: "InvalidSpec", message: error.message };
    }
    const ledger = new Ledger(rollout, context);
    this.ledger = ledger;
    this.#drainer = new Drainer({ ...shared, rollout, spec: this.#spec?.drain, ledger, context });
    this.#steps = new Steps({ rollout, rollouts: shared.world.rollouts, ledger, drainer: this.#drainer, context });
  }

  async run(): Promise<Outcome> {
    const rollout = this.#rollout;
    const { clock, event } = this.#context;
    const { activity, holds, held, counts = { pending: [], pendingReplicas: 0 }, dueIn = Infinity } = await this.#act();
    const messages = holds.slice(0, 5).map(({ message }) => message);
    const stall = holds[0] && { reason: holds[0].reason, message: messages.join("; ") };
    const said = rollout.status?.conditions?.find(({ type }) => type === "Stalled")?.message;
    const conditions = conditionsOf(rollout, activity, stall, held, clock.now());
    await this.ledger.save({ ...counts, conditions, observedGeneration: rollout.metadata.generation });
    if (stall && stall.message !== said) event("Warning", stall.reason, stall.message);
    const checkIn = this.ledger.drains.length > 0 ? (this.#spec?.drain.checkPeriod ?? USUAL_CHECK_PERIOD) : Infinity;
    const wait = Math.min(dueIn, checkIn);
    return { requeueAfter: Number.isFinite(wait) ? wait : undefined };
  }

  /** Only undoes the open drains, whatever the spec says. */
  async windDown(): Promise<void> {
    await this.#dropDrains(this.#shared.world.cached(this.#rollout, this.ledger.statefulSet));
    await this.ledger.save();
  }

  async #act(): Promise<Findings> {
    const { metadata, spec: given } = this.#rollout;
    const { statefulSet } = this.ledger;
    const members = this.#shared.world.cached(this.#rollout, statefulSet);
    const isMovingOn = statefulSet !== given.statefulSet;
    const objection = this.#objectionTo(members);
    if (this.#spec && !this.#fault && members && !objection && !isMovingOn && !metadata.deletionTimestamp)
      return this.#work(this.#spec, members);

    await this.#dropDrains(members);
    const isDone = this.ledger.drains.length === 0;
    // With no one to move the pods, a budget would block a node's drain for ever.
    const fault = metadata.deletionTimestamp ? undefined : this.#fault;
    if (isDone && (!fault || objection)) await this.#keepBudget(undefined);
    return {
      activity: { reason: "Undoing", message: "its open drains are being undone" },
      holds: [fault, ...this.#drainer.failures, objection].filter((it) => it !== undefined),
      dueIn: isDone && isMovingOn ? 0 : Infinity,
    };
  }

  /** Why this rollout has no business with the set. */
  #objectionTo(members: Members | undefined): Hold | undefined {
    const name = this.ledger.statefulSet;
    const first = this.#shared.world.holderOf(this.#rollout, name) ?? this.#rollout;
    const fault = (reason: string, message: string): Hold => ({ reason, message: `spec.statefulSet: ${message}` });
    if (!members || members.set.metadata.deletionTimestamp)
      return fault("StatefulSetNotFound", `there is no StatefulSet ${name}`);
    if (first.metadata.uid !== this.#rollout.metadata.uid)
      return fault("AlreadyClaimed", `rollout ${first.metadata.name} has ${name}`);
    const { type } = members.set.spec?.updateStrategy ?? {};
    return type === "OnDelete"
      ? undefined
      : fault("NotOnDelete", `${name} has updateStrategy ${type}, and must have OnDelete`);
  }

  async #work(spec: Spec, members: Members): Promise<Findings> {
    const { ledger } = this;
    const [rollout, context, drainer, steps] = [this.#rollout, this.#context, this.#drainer, this.#steps];
    const budgetHolds = await this.#keepBudget(spec.disruptionBudget ? members.set : undefined);
    const pass = new Pass({ ...this.#shared, rollout, spec, ledger, drainer, steps, context }, members);
    if (spec.paused) await this.#dropDrains(members);
    else if (!this.#shared.manager.dryRun) await pass.run();
    // A hook cannot be told to pretend, so a dry run lists the order and stops there.
    else
      for (const { pod, reasons } of pass.scene.ranking.candidates) steps.explainReplacing(pod.metadata.name, reasons);

    await context.yieldIfBusy();
    const { scene, budgetWait, kept } = pass;
    // A budget's wait usually ends by itself, so it is no stall at first.
    const [wait, refusal] = budgetWait?.reason === WAITING_FOR_BUDGET ? [budgetWait] : [undefined, budgetWait];
    const held = !pass.hasMoved && isStandingStill(scene, ledger.drains) ? budgetWait : undefined;
    const late =
      held && wait && isHeldTooLong(rollout, spec, context.clock.now()) ? budgetTimedOut(wait, spec) : undefined;
    const lingering = longUnready(scene, spec, context.clock.now());
    const waits = scene.members.pods.map((it) => scene.members.untilAvailable(it) || Infinity);
    return {
      activity: spec.paused
        ? { reason: "Paused", message: "spec.paused is true" }
        : activityOf(scene, ledger.drains, pass.turn, wait),
      holds: [
        ...overdue(ledger.drains, spec, context.clock.now()),
        ...drainer.failures,
        ...[kept, refusal, late].filter((it) => it !== undefined),
        ...unschedulable(scene.members, ledger.moves),
        ...scene.ranking.holds,
        ...lingering.holds,
        ...budgetHolds,
      ],
      held,
      counts: countsOf(scene),
      dueIn: waits.reduce((a, b) => Math.min(a, b), Math.min(pass.dueIn, lingering.dueIn)),
    };
  }

  async #dropDrains(members: Members | undefined): Promise<void> {
    const { client, event } = this.#context;
    const { statefulSet: name, drains } = this.ledger;
    if (drains.length === 0 || this.#shared.manager.dryRun) return;
    if (members) return this.#steps.closeDrains(members, () => true);
    if (await client.find(RolledSet, { name, namespace: this.#rollout.metadata.namespace })) return;
    // With the StatefulSet gone, a hook has nothing left that it may reach.
    for (const { pod, memo = {} } of drains.splice(0)) {
      const message = `The StatefulSet is gone, so the drain of pod ${pod} was not cleaned up. Its hook noted ${JSON.stringify(memo)}`;
      event("Warning", "DrainAbandoned", message);
    }
  }

  async #keepBudget(set: RolledSet | undefined): Promise<Hold[]> {
    const known = this.#shared.world.budgetsBeside(this.#rollout);
    if (set?.spec) return keepBudget(this.#rollout, set.spec, known, this.#context);
    await removeBudget(this.#rollout, known, this.#context.client);
    return [];
  }
}
