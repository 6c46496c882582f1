import { saturate, scaled } from "./arithmetic.ts";
import type { Rules, Spec } from "./resource.ts";

type Policies = NonNullable<Rules["policies"]>;
type Bounds = Pick<Spec, "minReplicas" | "maxReplicas" | "behavior">;

const USUAL_POLICIES: Record<"up" | "down", Policies> = {
  up: [
    { type: "Pods", value: 4, periodSeconds: 15 },
    { type: "Percent", value: 100, periodSeconds: 15 },
  ],
  down: [{ type: "Percent", value: 100, periodSeconds: 15 }],
};
const LONGEST_PERIOD = 1_800_000;

export interface Verdict {
  replicas: number;
  /** Set if an earlier proposal, within the stabilization window, overrode the present one. */
  stabilized: "ScaleUpStabilized" | "ScaleDownStabilized" | undefined;
  limited: "ScaleUpLimit" | "ScaleDownLimit" | "TooManyReplicas" | "TooFewReplicas" | undefined;
}

/** A window is kept in this many steps at most, however often the autoscaler is synced. */
const STEPS = 300;
/** Rescales that come within this long count as one. */
const RESCALE_STEP = 1000;

/** The highest, or the lowest, of the proposals within a window. */
class Extreme {
  readonly #pick: (a: number, b: number) => number;
  /** Each step stands for the proposals from `since` until `at`. */
  #steps: { since: number; at: number; replicas: number }[];

  constructor(pick: (a: number, b: number) => number, first: number, now: number) {
    this.#pick = pick;
    this.#steps = [{ since: now, at: now, replicas: first }];
  }

  /**
   * Records the proposal, and gives the window's extreme, this proposal included. A proposal may count for one step too
   * long, but never for too short a time.
   */
  add(proposal: number, now: number, window: number, includesEdge: boolean): number {
    // A step cannot matter once a later proposal is as extreme.
    const steps = this.#steps.filter(
      ({ at, replicas }) =>
        (now - at < window || (includesEdge && now - at === window)) && this.#pick(replicas, proposal) !== proposal,
    );
    const last = steps.at(-1);
    if (last && now - last.since < window / STEPS) last.at = now;
    else steps.push({ since: now, at: now, replicas: proposal });
    this.#steps = steps;
    return steps[0]?.replicas ?? proposal;
  }
}

/** One autoscaler's recent proposals and rescales, which limit its next rescale. Times are milliseconds. */
export class History {
  readonly #lowest: Extreme;
  readonly #highest: Extreme;
  #rescales: { since: number; at: number; change: number }[] = [];

  /** The target's size at the start counts as a proposal, so a restart never hastens a scale-down. */
  constructor(current: number, now: number) {
    this.#lowest = new Extreme(Math.min, current, now);
    this.#highest = new Extreme(Math.max, current, now);
  }

  rescaled(change: number, now: number): void {
    this.#rescales = this.#rescales.filter(({ at }) => now - at < LONGEST_PERIOD);
    const last = this.#rescales.at(-1);
    if (last && now - last.since < RESCALE_STEP) Object.assign(last, { at: now, change: last.change + change });
    else this.#rescales.push({ since: now, at: now, change });
  }

  /** Records the proposal, and gives the size to go to now. */
  decide(proposal: number, current: number, bounds: Bounds, usualWindow: number, now: number): Verdict {
    const { minReplicas, maxReplicas, behavior } = bounds;
    const upWindow = (behavior?.scaleUp?.stabilizationWindowSeconds ?? 0) * 1000;
    const downWindow = (behavior?.scaleDown?.stabilizationWindowSeconds ?? usualWindow / 1000) * 1000;
    const lowest = this.#lowest.add(proposal, now, upWindow, false);
    const highest = this.#highest.add(proposal, now, downWindow, !behavior);
    const stable = behavior ? Math.min(Math.max(current, lowest), highest) : highest;

    const ceiling = behavior ? this.#limit("up", behavior.scaleUp, current, now) : Math.max(2 * current, 4);
    const floor = behavior ? this.#limit("down", behavior.scaleDown, current, now) : 0;
    const replicas = Math.max(Math.min(stable, ceiling, maxReplicas), floor, minReplicas);
    const tooMany = ceiling < maxReplicas ? "ScaleUpLimit" : "TooManyReplicas";
    const tooFew = floor > minReplicas ? "ScaleDownLimit" : "TooFewReplicas";
    const direction = behavior && proposal >= current ? "ScaleUpStabilized" : "ScaleDownStabilized";
    return {
      replicas,
      stabilized: stable === proposal ? undefined : direction,
      limited: replicas === stable ? undefined : replicas < stable ? tooMany : tooFew,
    };
  }

  /** The furthest size that the policies allow in this direction. */
  #limit(direction: "up" | "down", rules: Rules | undefined, current: number, now: number): number {
    const { selectPolicy = "Max", policies = USUAL_POLICIES[direction] } = rules ?? {};
    if (selectPolicy === "Disabled") return current;
    const isUp = direction === "up";
    const limits = policies.map(({ type, value, periodSeconds }) => {
      const recent = this.#rescales.filter(({ at }) => now - at < periodSeconds * 1000);
      const start = recent.reduce((size, { change }) => size - change, current);
      if (type === "Pods") return isUp ? start + value : start - value;
      return isUp
        ? scaled({ used: BigInt(100 + value), wanted: 100n }, start)
        : saturate((BigInt(start) * BigInt(100 - value)) / 100n);
    });
    const limit = (isUp === (selectPolicy === "Max") ? Math.max : Math.min)(...limits);
    return (isUp ? Math.max : Math.min)(limit, current);
  }
}
