import { scaled } from "./workload.ts";

export interface SetSize {
  wanted: number;
  /** Pods that exist, and those that are available. */
  present: number;
  available: number;
}

export interface Strategy {
  type?: string;
  rollingUpdate?: { maxSurge?: number | string; maxUnavailable?: number | string };
}

export function allowances(
  replicas: number,
  { type, rollingUpdate }: Strategy = {},
): { surge: number; unavailable: number } {
  if (type === "Recreate") return { surge: 0, unavailable: 0 };
  const surge = scaled(rollingUpdate?.maxSurge, replicas, Math.ceil);
  // With no surge and no unavailable pod allowed, the rollout could never move, so one pod may be unavailable.
  const unavailable = scaled(rollingUpdate?.maxUnavailable, replicas, Math.floor) || (surge === 0 ? 1 : 0);
  return { surge, unavailable: Math.min(unavailable, replicas) };
}

/** The next size of a Deployment's current ReplicaSet, and of each old one. `old` is oldest first. */
export function nextSizes(
  replicas: number,
  strategy: Strategy | undefined,
  current: SetSize,
  old: SetSize[],
): { current: number; old: number[] } {
  if (strategy?.type === "Recreate") {
    return {
      current: old.every(({ wanted, present }) => wanted + present === 0) ? replicas : current.wanted,
      old: old.map(() => 0),
    };
  }
  const { surge, unavailable } = allowances(replicas, strategy);
  const usable = ({ wanted, available }: SetSize): number => Math.min(wanted, available);
  const sum = (size: (set: SetSize) => number): number => old.reduce((total, set) => total + size(set), 0);
  const room = replicas + surge - current.wanted - sum(({ wanted }) => wanted);
  // Removing an unavailable pod costs no availability. But such a pod may yet become available, so it too counts
  // against the minimum.
  let droppable = sum(({ wanted }) => wanted) + usable(current) - (replicas - unavailable);
  const sizes = old.map(({ wanted }) => wanted);
  for (const floorOf of [usable, (): number => 0]) {
    for (const [at, set] of old.entries()) {
      const dropped = Math.max(0, Math.min(droppable, (sizes[at] as number) - floorOf(set)));
      sizes[at] = (sizes[at] as number) - dropped;
      droppable -= dropped;
    }
  }
  return { current: Math.min(replicas, current.wanted + Math.max(0, room)), old: sizes };
}
