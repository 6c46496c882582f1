import { formatTime, keyOf, type ObjectContext, Veto } from "../../index.ts";
import { Budget } from "./budget.ts";
import { isHeldTooLong } from "./decisions/budget-wait.ts";
import { type Drainer, isUntouched } from "./hook-runner.ts";
import { aheadOf, drainingAmong, type Fellow, isAnyRecovering, unreadyAmong } from "./decisions/group.ts";
import { hookKindOf } from "./hooks/index.ts";
import type { Ledger } from "./drain-store.ts";
import type { Locks } from "./locks.ts";
import { isRunning, isStuck, type Members, restartsOf } from "./members.ts";
import { OtherBudgets, recounted } from "./other-budgets.ts";
import type { Hold } from "./decisions/ranking.ts";
import type { DrainRecord, Spec, StatefulRollout } from "./resource.ts";
import { type Beginning, Scene, type Sight } from "./decisions/state.ts";
import type { Steps } from "./writer.ts";
import type { RolledPod } from "./views.ts";
import type { World } from "./caches.ts";

/** A departing pod that is missing or still starting gets this long to come up and be drained. */
const TIME_TO_START = 120_000;
/** A group's two locks. A pod that is down has its own, since the holder of the other may be waiting for it. */
export const [ROLLING, MENDING] = ["rolling", "mending"];
/** What a budget's lock is held for. It lasts for a few requests, so a rollout that finds it taken soon tries again. */
const SPENDING = "spending";
const SPENDING_RETRY = 1000;

/** Since when a rollout's departing pods have run nothing, by its UID. A restart only makes the wait longer. */
export type Idleness = Map<string, { sizes: string; since: number }>;

export interface PassSetup {
  rollout: StatefulRollout;
  spec: Spec;
  world: World;
  ledger: Ledger;
  locks: Locks;
  drainer: Drainer;
  steps: Steps;
  idleness: Idleness;
  context: ObjectContext<StatefulRollout>;
}

/** One turn of a working rollout. It never waits: whatever is not ready is left for the next. */
export class Pass {
  /** Why it is not this rollout's turn in its group. */
  turn: string | undefined;
  /** Milliseconds until something falls due that no event will tell of. */
  dueIn = Infinity;
  /** The first thing that someone else's budget has put off. */
  budgetWait: Hold | undefined;
  /** Whether a drained pod has been sent on its way. */
  hasMoved = false;
  /** Set if departing pods that run nothing are kept. */
  kept: Hold | undefined;
  readonly #setup: PassSetup;
  #members: Members;
  #fellows: Fellow[];
  #budgets: Budget[];
  /** The pod that `budgetWait` is about. */
  #awaitsBudget: RolledPod | undefined;
  #group: Pick<Sight, "isGroupWell" | "isGroupRecovering"> | undefined;

  constructor(setup: PassSetup, members: Members) {
    const { world, rollout } = setup;
    this.#setup = setup;
    this.#members = members;
    this.#budgets = world.budgetsBeside(rollout);
    this.#fellows = world
      .fellowsOf(rollout)
      .map((it) => ({ rollout: it, members: world.cached(it, it.spec.statefulSet) }));
  }

  get scene(): Scene {
    const { spec, world, ledger } = this.#setup;
    const { drains, moves } = ledger;
    this.#group ??= {
      isGroupWell: !unreadyAmong(this.#fellows),
      isGroupRecovering: isAnyRecovering(this.#fellows, world.geography),
    };
    return new Scene({ spec, members: this.#members, geography: world.geography, drains, moves, ...this.#group });
  }

  async run(): Promise<void> {
    const { rollout, spec, ledger, steps, drainer, context } = this.#setup;
    let scene = await this.#nextScene();
    const isKeptByBudget = (record: DrainRecord): boolean => {
      const pod = scene.podOf(record);
      return !!pod && !!this.#otherBudgets().take(pod, record.purpose);
    };
    // A drained pod serves nothing and may hold a lock. Once undone, it is not drained again until the budget allows.
    const isGivingUp = isHeldTooLong(rollout, spec, context.clock.now());
    // While the set's status lags, every pod looks current, and no drain wanted.
    await steps.closeDrains(
      this.#members,
      (it) =>
        drainer.isSuperseded(it) ||
        scene.isInTheWay(it, isKeptByBudget) ||
        (isGivingUp && it.phase === "Drained" && isKeptByBudget(it)) ||
        (scene.members.isObserved && !scene.isWanted(it)),
    );
    ledger.moves = scene.ranking.moves;
    scene = await this.#nextScene();
    const size = await this.#unlessKept(this.#resizing(scene));
    if (size !== undefined || this.#beginnings(scene).length > 0) {
      const { replicas } = this.#members;
      await this.#lookAgain();
      scene = await this.#nextScene();
      const fresh = this.#resizing(scene);
      // The hook has answered for these very pods alone.
      const isAgreed = fresh === size && replicas === this.#members.replicas;
      if (fresh !== undefined && (fresh > this.#members.replicas || isAgreed)) return this.#resize(fresh);
      await this.#recount([...this.#drainingPods(), ...scene.beginnings().map(({ pod }) => pod)]);
      await this.#begin(this.#beginnings(scene));
    }
    await this.#advance();
    if (!this.#awaitsBudget) return;
    // The budget's status may be wrong, and then no event would end the wait.
    await this.#recount([this.#awaitsBudget]);
    this.dueIn = Math.min(this.dueIn, spec.drain.checkPeriod);
  }

  /** A scene takes time in proportion to the pods, so other work may run first. */
  async #nextScene(): Promise<Scene> {
    await this.#setup.context.yieldIfBusy();
    return this.scene;
  }

  /** The cache may lag, and what follows cannot be taken back. */
  async #lookAgain(): Promise<void> {
    const { world, rollout, ledger, context } = this.#setup;
    const names = [ledger.statefulSet, ...this.#fellows.map((it) => it.rollout.spec.statefulSet)];
    const [[members, ...others], { items: budgets }] = await Promise.all([
      world.live(rollout, names, context.client),
      context.client.list(Budget.where({ namespace: rollout.metadata.namespace })),
    ]);
    const { metadata, spec } = members?.set ?? {};
    if (!members || metadata?.uid !== this.#members.set.metadata.uid || metadata.deletionTimestamp) throw new Veto();
    if (spec?.updateStrategy?.type !== "OnDelete") throw new Veto();
    const fellows = this.#fellows.map(({ rollout }, at) => ({ rollout, members: others[at] }));
    [this.#members, this.#fellows, this.#budgets, this.#group] = [members, fellows, budgets, undefined];
  }

  async #recount(pods: RolledPod[]): Promise<void> {
    this.#budgets = await recounted(this.#budgets, pods, this.#setup.context.client);
  }

  #otherBudgets(): OtherBudgets {
    return new OtherBudgets(this.#budgets, this.#members);
  }

  #drainingPods(): RolledPod[] {
    return this.#setup.ledger.drains.flatMap(({ pod }) => this.#members.named(pod) ?? []);
  }

  /** The server does not check a scale-down against a budget, so of those that share one, one at a time counts and acts. */
  #lockBudgets(): boolean {
    const { rollout, locks } = this.#setup;
    const others = this.#otherBudgets();
    const budgets = this.#drainingPods().flatMap((pod) => others.guarding(pod));
    const isOurs = budgets.every((it) => !locks.take(`budget ${keyOf(it)}`, { rollout, id: SPENDING }));
    if (!isOurs) this.dueIn = Math.min(this.dueIn, SPENDING_RETRY);
    return isOurs;
  }

  /** A size that can be set with no drain: a larger one, or one without the pods at the top that run nothing. */
  #resizing(scene: Scene): number | undefined {
    const { rollout, spec, idleness, context } = this.#setup;
    const { uid } = rollout.metadata;
    const { size, members } = scene;
    if (members.replicas < (spec.replicas ?? 0)) return spec.replicas;
    if (members.replicas < size) return members.isObserved && !this.#turnTaker(scene) ? size : undefined;
    const wanted = scene.sizeWithoutIdle;
    if (wanted >= members.replicas || !members.isObserved) return void idleness.delete(uid);
    const sizes = `${members.replicas} to ${wanted}`;
    const now = context.clock.elapsed();
    const { since } = (idleness.get(uid)?.sizes === sizes && idleness.get(uid)) || { since: now };
    idleness.set(uid, { sizes, since });
    if (!hookKindOf(spec.drain) || scene.isHopelessPast(wanted) || now - since >= TIME_TO_START) return wanted;
    this.dueIn = since + TIME_TO_START - now;
    return undefined;
  }

  /** A pod that runs nothing may still hold the only copy of some data, so the hook must agree to a smaller size. */
  async #unlessKept(size: number | undefined): Promise<number | undefined> {
    const { spec, drainer } = this.#setup;
    const { replicas } = this.#members;
    const why = size !== undefined && size < replicas && (await drainer.objectionToStopped(this.#members, size));
    if (typeof why !== "string") return size;
    const message = `the StatefulSet stays at ${replicas} replicas, since the pods that would go cannot be drained: ${why}`;
    this.kept = { reason: "PodMayHoldData", message };
    this.dueIn = Math.min(this.dueIn, spec.drain.checkPeriod);
    return undefined;
  }

  async #resize(size: number): Promise<void> {
    const { spec, steps } = this.#setup;
    const isSpare = size > this.#members.replicas && size > (spec.replicas ?? 0);
    const why = size < this.#members.replicas ? "the pods that go are not running" : "spec.replicas asks for it";
    await steps.resize(
      this.#members,
      size,
      isSpare ? "ScaledStatefulSet" : "ChangingReplicas",
      isSpare ? "a spare pod is added" : why,
    );
  }

  #turnTaker({ ranking, unavailable }: Scene): string | undefined {
    const { rollout, ledger } = this.#setup;
    // One that is already disrupted holds all the others up, so it must not wait for them.
    const isDisrupted = unavailable.length + ledger.drains.length > 0;
    const ahead = isDisrupted ? undefined : aheadOf(rollout, ranking.candidates[0]?.score ?? 0, this.#fellows);
    const [unready, first] = [unreadyAmong(this.#fellows), drainingAmong(this.#fellows) ?? ahead];
    this.turn =
      (unready && `pod ${unready}, of the same group, is not ready`) ?? (first && `rollout ${first} goes first`);
    return this.turn;
  }

  /** Two passes of one group can run at once, and each find the other at rest. */
  #takeTurn(id: string): boolean {
    const { rollout, spec, locks } = this.#setup;
    const group = spec.group && keyOf({ namespace: rollout.metadata.namespace, name: spec.group });
    const holder = group && locks.take(`${id} ${group}`, { rollout, id });
    if (holder) this.turn = `rollout ${holder} goes first`;
    return !holder;
  }

  /** No pod is drained that another budget would then keep, idle, for as long as it likes. */
  #beginnings(scene: Scene): Beginning[] {
    const isWaiting = this.#turnTaker(scene);
    const wanted = scene.beginnings().filter((it) => it.wasDown || !isWaiting);
    const budgets = this.#otherBudgets();
    for (const record of wanted.length > 0 ? this.#setup.ledger.drains : []) {
      const pod = scene.podOf(record);
      if (pod && !scene.isLeaving(record)) budgets.take(pod, record.purpose);
    }
    return wanted.filter(({ pod, purpose }) => this.#isAllowedBy(budgets, pod, purpose));
  }

  #isAllowedBy(budgets: OtherBudgets, pod: RolledPod, purpose: DrainRecord["purpose"]): boolean {
    const objection = budgets.take(pod, purpose);
    this.budgetWait ??= objection;
    if (objection) this.#awaitsBudget ??= pod;
    return !objection;
  }

  async #begin(beginnings: Beginning[]): Promise<void> {
    const { rollout, spec, ledger, steps, context } = this.#setup;
    const records = beginnings
      .filter((it) => it.isIdle || this.#takeTurn(it.wasDown ? MENDING : ROLLING))
      .map(
        ({ pod, purpose, reasons, isStuck, wasDown }): DrainRecord => ({
          pod: pod.metadata.name,
          uid: pod.metadata.uid,
          ip: pod.status?.podIP,
          node: pod.spec?.nodeName,
          purpose,
          reasons,
          phase: "Starting",
          startedAt: formatTime(context.clock.now()),
          isStuck: isStuck || undefined,
          wasDown: wasDown || undefined,
          hook: hookKindOf(spec.drain) ? rollout.spec.drain : undefined,
        }),
      );
    ledger.drains.push(...records);
    await ledger.save();
    for (const record of records) steps.announce(record);
  }

  async #advance(): Promise<void> {
    const { rollout, locks, drainer, steps } = this.#setup;
    const before = await this.#nextScene();
    const drained: DrainRecord[] = [];
    const undrained = new Set<DrainRecord>();
    for await (const record of drainer.round()) {
      const pod = before.podOf(record);
      if (!pod || before.isLeaving(record) || record.phase === "Undoing") continue;
      this.#noteIfStuck(record, pod, before);
      if (record.purpose === "Replace") await steps.mark(pod);
      const wasDrained = record.phase === "Drained";
      const isDrained = await drainer.advance(record, this.#members);
      if (isDrained === false) undrained.add(record);
      if (!isDrained) continue;
      drained.push(record);
      if (!wasDrained) steps.announceDrained(record);
    }
    const mayFinish = drained.some((it) => before.mayFinish(it, []));
    if (mayFinish) await this.#lookAgain();
    // A container that has started since its check may have taken up work again.
    const scene = await this.#nextScene();
    const livesOf = (pod: RolledPod | undefined): string => String(pod && [restartsOf(pod), isRunning(pod)]);
    for (const it of drained) if (it.hook && livesOf(scene.podOf(it)) !== livesOf(before.podOf(it))) undrained.add(it);
    try {
      const hasLocks = mayFinish && this.#lockBudgets();
      if (mayFinish) await this.#recount(this.#drainingPods());
      await this.#finish(scene, hasLocks ? drained : [], undrained);
    } finally {
      locks.release(rollout, (id) => id === SPENDING);
    }
  }

  /** A crash-looping pod runs now and then, so its drain may have begun before it was seen to be stuck. */
  #noteIfStuck(record: DrainRecord, pod: RolledPod, scene: Scene): void {
    const isLate = this.#setup.context.clock.now() - Date.parse(record.startedAt) >= TIME_TO_START;
    const mayGoStuck = scene.members.isOutdated(pod) || (record.purpose === "Remove" && isLate);
    if (mayGoStuck && isStuck(pod) && isUntouched(record)) {
      Object.assign(record, { isStuck: true, wasDown: true });
      // A departing pod that a newer template may mend is replaced first, and drained once it runs.
      const candidate = scene.candidateOf(record);
      if (candidate?.isStuck) Object.assign(record, { purpose: "Replace", reasons: candidate.reasons });
    }
    if (scene.members.untilAvailable(pod) < Infinity) record.isStuck = undefined;
  }

  /** A drain that is in neither list had no call or no lock in this pass. Its pod does not go now, and an open offer stands. */
  async #finish(scene: Scene, drained: DrainRecord[], undrained: Set<DrainRecord>): Promise<void> {
    const { spec, world, ledger, steps, context } = this.#setup;
    const budgets = this.#otherBudgets();
    const going: string[] = [];
    for (const record of ledger.drains) {
      await context.yieldIfBusy();
      const pod = scene.podOf(record);
      if (!pod || scene.isLeaving(record)) continue;
      if (
        record.phase !== "Drained" ||
        undrained.has(record) ||
        !scene.mayFinish(record, going) ||
        !this.#isAllowedBy(budgets, pod, record.purpose) ||
        !(record.wasDown || this.#takeTurn(ROLLING))
      ) {
        await steps.shield(record, pod);
        continue;
      }
      going.push(record.pod);
      if (!drained.includes(record)) continue;
      const isAwaited = spec.disruptionBudget && world.geography.placeOf(pod.spec?.nodeName)?.isUnschedulable;
      const wait = isAwaited && record.purpose === "Replace" ? await steps.offer(record, pod) : 0;
      if (wait > 0) this.dueIn = Math.min(this.dueIn, wait);
      else {
        const refusal = await steps.finish(record, pod, this.#members, budgets.guarding(pod).length > 0);
        this.budgetWait ??= refusal;
        this.hasMoved ||= !refusal;
      }
    }
  }
}
