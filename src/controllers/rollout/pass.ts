import { formatTime, keyOf, type ObjectContext, Veto } from "../../index.ts";
import { type Drainer, isUntouched } from "./drainer.ts";
import { aheadOf, drainingAmong, type Fellow, isAnyRecovering, unreadyAmong } from "./group.ts";
import { hookKindOf } from "./hooks/index.ts";
import type { Ledger } from "./ledger.ts";
import type { Locks } from "./locks.ts";
import { isRunning, isStuck, type Members, restartsOf } from "./members.ts";
import type { DrainRecord, Spec, StatefulRollout } from "./resource.ts";
import { type Beginning, Scene } from "./scene.ts";
import type { Steps } from "./steps.ts";
import type { RolledPod } from "./views.ts";
import type { World } from "./world.ts";

/** A departing pod that is missing or still starting gets this long to come up and be drained. */
const TIME_TO_START = 120_000;
/** A group's two locks. A pod that is down has its own, since the holder of the other may be waiting for it. */
export const [ROLLING, MENDING] = ["rolling", "mending"];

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
  readonly #setup: PassSetup;
  #members: Members;
  #fellows: Fellow[];

  constructor(setup: PassSetup, members: Members) {
    const { world, rollout } = setup;
    this.#setup = setup;
    this.#members = members;
    this.#fellows = world
      .fellowsOf(rollout)
      .map((it) => ({ rollout: it, members: world.cached(it, it.spec.statefulSet) }));
  }

  get scene(): Scene {
    const { spec, world, ledger } = this.#setup;
    const { drains, moves } = ledger;
    return new Scene({
      spec,
      members: this.#members,
      geography: world.geography,
      drains,
      moves,
      isGroupWell: !unreadyAmong(this.#fellows),
      isGroupRecovering: isAnyRecovering(this.#fellows, world.geography),
    });
  }

  async run(): Promise<void> {
    const { ledger, steps, drainer } = this.#setup;
    const scene = this.scene;
    // While the set's status lags, every pod looks current, and no drain wanted.
    await steps.closeDrains(
      this.#members,
      (it) => drainer.isSuperseded(it) || scene.isInTheWay(it) || (scene.members.isObserved && !scene.isWanted(it)),
    );
    ledger.moves = scene.ranking.moves;
    if (this.#resizing() !== undefined || this.#beginnings().length > 0) {
      await this.#lookAgain();
      const size = this.#resizing();
      if (size !== undefined) return this.#resize(size);
      await this.#begin(this.#beginnings());
    }
    await this.#advance();
  }

  /** The cache may lag, and what follows cannot be taken back. */
  async #lookAgain(): Promise<void> {
    const { world, rollout, ledger, context } = this.#setup;
    const members = await world.live(rollout, ledger.statefulSet, context.client);
    const { metadata, spec } = members?.set ?? {};
    if (!members || metadata?.uid !== this.#members.set.metadata.uid || metadata.deletionTimestamp) throw new Veto();
    if (spec?.updateStrategy?.type !== "OnDelete") throw new Veto();
    const looking = this.#fellows.map(async ({ rollout }) => ({
      rollout,
      members: await world.live(rollout, rollout.spec.statefulSet, context.client),
    }));
    [this.#members, this.#fellows] = [members, await Promise.all(looking)];
  }

  /** A size that can be set with no drain: a larger one, or one without the pods at the top that run nothing. */
  #resizing(): number | undefined {
    const { rollout, spec, idleness, context } = this.#setup;
    const { uid } = rollout.metadata;
    const { scene } = this;
    const { size, members } = scene;
    if (members.replicas < (spec.replicas ?? 0)) return spec.replicas;
    if (members.replicas < size) return members.isObserved && !this.#turnTaker() ? size : undefined;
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

  #turnTaker(): string | undefined {
    const { ranking, unavailable } = this.scene;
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

  #beginnings(): Beginning[] {
    const isWaiting = this.#turnTaker();
    return this.scene.beginnings().filter((it) => it.wasDown || !isWaiting);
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
    const { ledger, drainer, steps, context } = this.#setup;
    const before = this.scene;
    const drained: DrainRecord[] = [];
    for (const record of ledger.drains) {
      const pod = before.podOf(record);
      if (!pod || before.isLeaving(record) || record.phase === "Undoing") continue;
      if (record.purpose === "Replace") await steps.mark(pod);
      // A crash-looping pod runs now and then, so its drain may have begun before it was seen to be stuck.
      const isLate = context.clock.now() - Date.parse(record.startedAt) >= TIME_TO_START;
      const mayGoStuck = this.#members.isOutdated(pod) || (record.purpose === "Remove" && isLate);
      if (mayGoStuck && isStuck(pod) && isUntouched(record)) Object.assign(record, { isStuck: true, wasDown: true });
      if (this.#members.untilAvailable(pod) < Infinity) record.isStuck = undefined;
      const wasDrained = record.phase === "Drained";
      if (!(await drainer.advance(record, this.#members))) continue;
      drained.push(record);
      if (!wasDrained) steps.announceDrained(record);
    }
    if (drained.some((it) => before.mayFinish(it, []))) await this.#lookAgain();
    // A container that has started since its check may have taken up work again.
    const { scene } = this;
    const livesOf = (pod: RolledPod | undefined): string => String(pod && [restartsOf(pod), isRunning(pod)]);
    await this.#finish(drained.filter((it) => !it.hook || livesOf(scene.podOf(it)) === livesOf(before.podOf(it))));
  }

  async #finish(drained: DrainRecord[]): Promise<void> {
    const { spec, world, ledger, steps } = this.#setup;
    const { scene } = this;
    const going: string[] = [];
    for (const record of ledger.drains) {
      const pod = scene.podOf(record);
      if (!pod || scene.isLeaving(record)) continue;
      if (
        !drained.includes(record) ||
        !scene.mayFinish(record, going) ||
        !(record.wasDown || this.#takeTurn(ROLLING))
      ) {
        await steps.shield(record, pod);
        continue;
      }
      going.push(record.pod);
      const isAwaited = spec.disruptionBudget && world.geography.placeOf(pod.spec?.nodeName)?.isUnschedulable;
      const wait = isAwaited && record.purpose === "Replace" ? await steps.offer(record, pod) : 0;
      if (wait > 0) this.dueIn = Math.min(this.dueIn, wait);
      else await steps.finish(record, this.#members);
    }
  }
}
