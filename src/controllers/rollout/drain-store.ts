import type { ObjectContext } from "../../index.ts";
import type { DrainRecord, Move, StatefulRollout } from "./resource.ts";

type Status = NonNullable<StatefulRollout["status"]>;

/**
 * A rollout's open drains, which live in its status. Each write is guarded by version, so a step that follows one was
 * decided on the newest spec, and is known to the next manager.
 */
export class Ledger {
  drains: DrainRecord[];
  moves: Move[];
  /** The StatefulSet that the open drains belong to, or else the one that the spec names. */
  readonly statefulSet: string;
  readonly #context: ObjectContext<StatefulRollout>;

  constructor({ spec, status }: StatefulRollout, context: ObjectContext<StatefulRollout>) {
    this.drains = structuredClone(status?.drains ?? []);
    this.statefulSet = (this.drains.length > 0 && status?.statefulSet) || spec.statefulSet;
    this.moves = status?.statefulSet === this.statefulSet ? (status.moves ?? []) : [];
    this.#context = context;
  }

  /** Notes that the drain's pod is about to be deleted for its node's sake. */
  noteMove({ pod, uid, node = "", reasons }: DrainRecord): void {
    const placement = reasons.filter((it) => it === "UnschedulableNode" || it === "NodeSelector");
    const earlier = this.moves.find((it) => it.pod === pod);
    if (placement.length === 0) return;
    const from = [...new Set([...(earlier?.from ?? []), node])].slice(-10);
    const move = { pod, uid, from, reasons: [...new Set([...(earlier?.reasons ?? []), ...placement])] };
    this.moves = [...this.moves.filter((it) => it !== earlier), move];
  }

  /** Writes nothing if nothing has changed. */
  save(more: Status = {}): Promise<void> {
    const { drains, moves, statefulSet } = this;
    const lists = { drains: drains.length > 0 ? drains : undefined, moves: moves.length > 0 ? moves : undefined };
    return this.#context.setStatus({ ...more, ...lists, statefulSet });
  }
}
