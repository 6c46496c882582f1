import type { Clock, Index, Watched } from "../../index.ts";
import {
  type EvictingTaint,
  evictingTaints,
  idOf,
  isFailureTaint,
  type TaintedNode,
  type TolerantPod,
} from "./deadline.ts";

/** Two clocks that are this close count as agreeing. A timestamp has only whole seconds, and a watch lags a little. */
const CLOCK_TOLERANCE = 5000;

interface Remembered extends EvictingTaint {
  /** The taint's `timeAdded` as it is on the node. */
  writtenAt: string | undefined;
  /**
   * When the taint's countdown began, in elapsed time, which no wrong or stepped clock can move. Undefined while the
   * taint has no `timeAdded`.
   */
  since: number | undefined;
}

/**
 * The taints that evict, by node. A deleted node's taints stand for as long as it has pods, if its deletion was seen.
 */
export class NodeTaints {
  readonly #clock: Clock;
  readonly #byNode = new Map<string, Remembered[]>();

  constructor(clock: Clock, nodes: Watched<TaintedNode>, pods: Watched<TolerantPod>, podsOn: Index<TolerantPod>) {
    this.#clock = clock;
    const forgetIfGone = (name: string): void => {
      if (this.#byNode.has(name) && !nodes.has(name) && pods.isLive && !podsOn.has(name)) this.#byNode.delete(name);
    };
    nodes.onChange(({ type, object: node, isReplay, isFinalStateUnknown }) => {
      const isAsItHappens = !isReplay && nodes.isLive && clock.elapsed() - nodes.outageEndedAt > CLOCK_TOLERANCE;
      const taints = isFinalStateUnknown ? [] : this.#remember(node, isAsItHappens);
      if (taints.length > 0) this.#byNode.set(node.metadata.name, taints);
      else this.#byNode.delete(node.metadata.name);
      if (type === "deleted") forgetIfGone(node.metadata.name);
    });
    pods.onDelete(({ spec }) => forgetIfGone(spec?.nodeName ?? ""));
  }

  /** The taints of a node that was just read from the server. */
  of(node: TaintedNode): EvictingTaint[] {
    return this.#remember(node, true).map((taint) => this.#corrected(taint));
  }

  on({ spec }: TolerantPod): EvictingTaint[] {
    return this.#byNode.get(spec?.nodeName ?? "")?.map((taint) => this.#corrected(taint)) ?? [];
  }

  #remember(node: TaintedNode, isAsItHappens: boolean): Remembered[] {
    const known = this.#byNode.get(node.metadata.name) ?? [];
    const failures = known.filter(isFailureTaint);
    return evictingTaints(node).map((taint) => {
      const writtenAt = taint.timeAdded;
      const same = known.find((it) => idOf(it) === idOf(taint));
      // Another lifecycle controller gives a swapped taint a new time. The countdown still runs from the first taint.
      const first = same ? same.writtenAt === writtenAt && same : isFailureTaint(taint) && failures[0];
      if (first && (first.timeAdded ?? "") < (writtenAt ?? "")) {
        return { ...taint, writtenAt, timeAdded: first.timeAdded, swappedAt: writtenAt, since: first.since };
      }
      const continued = first && first.timeAdded === writtenAt ? first.since : undefined;
      // A taint that was here before without a time is not new: it has been given the time at which it was first seen.
      const isNew = isAsItHappens && !same && !first;
      return { ...taint, writtenAt, since: continued ?? this.#startOf(taint, isNew) };
    });
  }

  /**
   * When a taint's countdown began. A taint that has just appeared starts now, whatever its writer's clock said, and so
   * does a taint from the future.
   */
  #startOf({ timeAdded = "" }: EvictingTaint, isNew: boolean): number | undefined {
    const age = this.#clock.now() - Date.parse(timeAdded);
    if (Number.isNaN(age)) return undefined;
    const isWrong = age < -CLOCK_TOLERANCE || (isNew && age > CLOCK_TOLERANCE);
    return this.#clock.elapsed() - (isWrong ? 0 : age);
  }

  #corrected(taint: Remembered): EvictingTaint {
    if (taint.since === undefined) return taint;
    const began = this.#clock.now() - (this.#clock.elapsed() - taint.since);
    const correction = began - Date.parse(taint.timeAdded ?? "");
    return Math.abs(correction) > CLOCK_TOLERANCE ? { ...taint, correction } : taint;
  }
}
