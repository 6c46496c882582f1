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
  /** Set if an earlier proposal changed this one. */
  stabilized: "ScaleUpStabilized" | "ScaleDownStabilized" | undefined;
  limited: "ScaleUpLimit" | "ScaleDownLimit" | "TooManyReplicas" | "TooFewReplicas" | undefined;
}

/** One autoscaler's recent proposals and rescales, which damp its next. Times are milliseconds. */
export class History {
  #proposals: { at: number; replicas: number }[];
  #rescales: { at: number; change: number }[] = [];

  /** The size that it starts at counts as a proposal, so a restart never hastens a scale-down. */
  constructor(current: number, now: number) {
    this.#proposals = [{ at: now, replicas: current }];
  }

  rescaled(change: number, now: number): void {
    this.#rescales = [...this.#rescales.filter(({ at }) => now - at < LONGEST_PERIOD), { at: now, change }];
  }

  /** Records the proposal, and gives the size to go to now. */
  decide(proposal: number, current: number, bounds: Bounds, usualWindow: number, now: number): Verdict {
    const { minReplicas, maxReplicas, behavior } = bounds;
    const upWindow = (behavior?.scaleUp?.stabilizationWindowSeconds ?? 0) * 1000;
    const downWindow = (behavior?.scaleDown?.stabilizationWindowSeconds ?? usualWindow / 1000) * 1000;
    const kept = this.#proposals.filter(({ at }) => now - at <= Math.max(upWindow, downWindow));
    const inside = (window: number): number[] =>
      kept.flatMap(({ at, replicas }) => (now - at < window ? replicas : []));
    const stable = behavior
      ? Math.min(Math.max(current, least(proposal, inside(upWindow))), most(proposal, inside(downWindow)))
      : most(proposal, inside(Infinity));
    // Of a run of equal proposals, only the last can matter.
    if (kept.at(-1)?.replicas === proposal) kept.pop();
    this.#proposals = [...kept, { at: now, replicas: proposal }];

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

  /** The furthest that the policies let it go. */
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

const least = (first: number, others: number[]): number => others.reduce((a, b) => Math.min(a, b), first);
const most = (first: number, others: number[]): number => others.reduce((a, b) => Math.max(a, b), first);
