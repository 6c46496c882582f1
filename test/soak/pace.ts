/** The times of a soak, in milliseconds. Controllers get them as settings, and the oracles judge by them. */
export interface Pace {
  /** The longest pause between two steps of the script. */
  pause: number;
  /** The longest outage of the API server. A real one also takes some seconds to start. */
  outage: number;
  staleness: number;
  election: { leaseDuration: number; renewDeadline: number; retryPeriod: number };
  nodeLease: number;
  nodeGrace: number;
  nodePeriod: number;
  /** The time between the tainting of one node and of the next in its zone. */
  evictionGap: number;
  toleration: number;
  reportAge: number;
  removalDelay: number;
  drain: number;
  syncPeriod: number;
  /** How often the end state is looked for, and for how long. */
  poll: number;
  patience: number;
}

/** The defaults, but for those that would leave nothing to see in a few minutes. */
export const VIRTUAL_PACE: Pace = {
  pause: 10_000,
  outage: 30_000,
  staleness: 8000,
  election: { leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000 },
  nodeLease: 40_000,
  nodeGrace: 50_000,
  nodePeriod: 5000,
  evictionGap: 10_000,
  toleration: 10_000,
  reportAge: 30_000,
  removalDelay: 20_000,
  drain: 4000,
  syncPeriod: 15_000,
  poll: 20_000,
  // This is longer than any backoff that the soak's faults can cause.
  patience: 600_000,
};

export const REAL_PACE: Pace = {
  pause: 400,
  outage: 0,
  staleness: 500,
  election: { leaseDuration: 3000, renewDeadline: 2500, retryPeriod: 300 },
  nodeLease: 4000,
  nodeGrace: 4000,
  nodePeriod: 500,
  evictionGap: 1000,
  toleration: 1000,
  reportAge: 3000,
  removalDelay: 2000,
  drain: 200,
  syncPeriod: 1000,
  poll: 500,
  patience: 240_000,
};
