import { type Clock, TokenBucket } from "../../index.ts";
import { type Census, isUndecided, rateOf, stateOf, type ZoneState } from "./census.ts";
import { doubtAfter } from "./heartbeats.ts";
import { failureKey, isEvictionTaint, type MonitoredNode, readyCondition } from "./nodes.ts";
import type { NodeLifecycleSettings } from "./settings.ts";

export function awaitsTaint(node: MonitoredNode | undefined): node is MonitoredNode {
  return !!failureKey(node) && !node?.spec?.taints?.some(isEvictionTaint);
}

/** One zone's line of nodes to be tainted, and the rate at which it moves. */
export class Zone {
  census: Census;
  state: ZoneState = "Normal";
  rate: number;
  readonly #clock: Clock;
  readonly #settings: NodeLifecycleSettings;
  /** Names in order of failure, each with the time from which it may go. */
  #line = new Map<string, number>();
  #bucket: TokenBucket;
  #burst = 0;
  #judgedAt = 0;
  #isOnHold = false;

  constructor(census: Census, clock: Clock, settings: NodeLifecycleSettings) {
    this.census = census;
    this.rate = rateOf(census, settings);
    this.#clock = clock;
    this.#settings = settings;
    // The taints show what an earlier leader spent. Their times are cut to the second.
    const times = census.nodes
      .flatMap(({ spec }) => spec?.taints?.filter(isEvictionTaint) ?? [])
      .map((it) => Date.parse(it.timeAdded ?? "") || 0);
    const sinceLast = clock.now() - times.reduce((a, b) => Math.max(a, b), -Infinity) - 1000;
    this.#bucket = this.#bucketWith(times.length > 0 ? (Math.max(-1000, sinceLast) * this.rate) / 1000 : Infinity);
  }

  /** The one that gives it its rate. */
  get setting(): string {
    if (this.state !== "PartialDisruption") return "nodeLifecycle.nodeEvictionRate";
    const isLarge = this.census.counted > this.#settings.largeClusterSizeThreshold;
    return `nodeLifecycle.${isLarge ? "secondaryNodeEvictionRate" : "largeClusterSizeThreshold"}`;
  }

  judge(census: Census, cluster: { isLost: boolean; mayBeLost: boolean }): void {
    const { nodeMonitorPeriod: period, nodeMonitorGracePeriod: grace, awaitOverdueNodes } = this.#settings;
    const now = this.#clock.elapsed();
    const rate = cluster.isLost ? 0 : rateOf(census, this.#settings);
    if (rate !== this.rate || this.#burst !== this.#settings.nodeEvictionBurst) {
      const wasSpent = this.rate === 0 || this.#bucket.wait() > 0;
      this.rate = rate;
      this.#bucket = this.#bucketWith(wasSpent ? 0 : 1);
    }
    this.census = census;
    this.state = stateOf(census, this.#settings);
    this.#judgedAt = now;
    this.#isOnHold = awaitOverdueNodes && (cluster.mayBeLost || isUndecided(census, this.#settings));

    // Doubt foresees silences, but only so far. What it cannot foresee gets time to show before anything is decided.
    const foresight = Math.max(0, grace - doubtAfter(this.#settings));
    const patience = (node: MonitoredNode): number =>
      readyCondition(node)?.status === "False" ? period : Math.max(0, 2 * period - foresight);
    const failed = new Map(
      census.nodes
        .filter(awaitsTaint)
        .map((node) => [node.metadata.name, now + (awaitOverdueNodes ? patience(node) : 0)]),
    );
    const staying = [...this.#line].filter(([name]) => failed.has(name));
    this.#line = new Map([...staying, ...[...failed].filter(([name]) => !this.#line.has(name))]);
  }

  /** Milliseconds until `take` may give a node. Infinity if that must wait for another census. */
  wait(): number {
    return this.rate === 0 || this.#isOnHold || this.#first() === undefined ? Infinity : this.#bucket.wait();
  }

  /** The next node to taint, paid for. One that has recovered or gone costs nothing. */
  take(find: (name: string) => MonitoredNode | undefined): MonitoredNode | undefined {
    while (this.wait() === 0) {
      const name = this.#first() as string;
      this.#line.delete(name);
      const node = find(name);
      if (awaitsTaint(node) && this.#bucket.tryTake()) return node;
    }
    return undefined;
  }

  /** A taint that is sent again is later than its token, so the wait for the next token starts again. */
  noteRetry(): void {
    if (this.#bucket.wait() > 0) this.#bucket = this.#bucketWith(0);
  }

  #first(): string | undefined {
    for (const [name, from] of this.#line) if (from <= this.#judgedAt) return name;
    return undefined;
  }

  #bucketWith(tokens: number): TokenBucket {
    this.#burst = this.#settings.nodeEvictionBurst;
    return new TokenBucket(this.#clock, this.rate, this.#burst, Math.min(tokens, this.#burst));
  }
}
