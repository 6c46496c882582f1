import type { ObjectContext } from "../../index.ts";
import type { StuckChange } from "./decisions/open-drain.ts";
import { withMoveOf } from "./decisions/ranking.ts";
import type { DrainRecord, Move, RolloutStatus, StatefulRollout } from "./resource.ts";

/**
 * The only writer of a rollout's open drains and of its moves, for one reconcile. Both lists live in the status.
 *
 * A record that this class hands out is read-only, and always shows the latest change. A change stays in memory until
 * `save`. Each save is guarded by the rollout's version, so a step that follows a save was decided on the newest spec,
 * and is known to the next manager.
 */
export class DrainStore {
  /** The StatefulSet that the open drains belong to, or else the one that the spec names. */
  readonly statefulSet: string;
  readonly #context: ObjectContext<StatefulRollout>;
  #drains: readonly DrainRecord[];
  #moves: readonly Move[];

  constructor({ spec, status }: StatefulRollout, context: ObjectContext<StatefulRollout>) {
    this.#drains = structuredClone(status?.drains ?? []);
    this.statefulSet = (this.#drains.length > 0 && status?.statefulSet) || spec.statefulSet;
    this.#moves = status?.statefulSet === this.statefulSet ? (status.moves ?? []) : [];
    this.#context = context;
  }

  get drains(): readonly DrainRecord[] {
    return this.#drains;
  }

  get moves(): readonly Move[] {
    return this.#moves;
  }

  add(records: readonly DrainRecord[]): void {
    this.#drains = [...this.#drains, ...records];
  }

  remove(record: DrainRecord): void {
    this.#drains = this.#drains.filter((it) => it !== record);
  }

  moveToFront(records: readonly DrainRecord[]): void {
    this.#drains = [...records, ...this.#drains.filter((it) => !records.includes(it))];
  }

  setPhase(record: DrainRecord, phase: DrainRecord["phase"]): void {
    this.#change(record, { phase });
  }

  /** The message says what the drain waits for, or why its hook failed. */
  setMessage(record: DrainRecord, message: string | undefined): void {
    this.#change(record, { message });
  }

  setEvictableSince(record: DrainRecord, evictableSince: string | undefined): void {
    this.#change(record, { evictableSince });
  }

  /** `restarts` counts the restarts of the pod's containers just before the hook's `start` was called. */
  noteHookStarted(record: DrainRecord, restarts: number | undefined): void {
    this.#change(record, { restarts });
  }

  noteStuckChange(record: DrainRecord, change: StuckChange): void {
    this.#change(record, change);
  }

  noteLock(record: DrainRecord, lock: string): void {
    this.#change(record, { lock });
  }

  addToMemo(record: DrainRecord, values: Record<string, string>): void {
    this.#change(record, { memo: { ...record.memo, ...values } });
  }

  /** Notes that the drain's pod is about to be deleted, if that is because of its node. */
  noteMove(record: DrainRecord): void {
    this.#moves = withMoveOf(record, this.#moves);
  }

  setMoves(moves: readonly Move[]): void {
    this.#moves = moves;
  }

  /** Writes both lists to the status, with any other fields given. No request is sent if nothing has changed. */
  save(otherFields: RolloutStatus = {}): Promise<void> {
    return this.#context.setStatus({
      ...otherFields,
      drains: this.#drains.length > 0 ? [...this.#drains] : undefined,
      moves: this.#moves.length > 0 ? [...this.#moves] : undefined,
      statefulSet: this.statefulSet,
    });
  }

  #change(record: DrainRecord, fields: Partial<DrainRecord>): void {
    Object.assign(record, fields);
  }
}
