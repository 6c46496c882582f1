import { type Clock, TokenBucket } from "../../index.ts";
import { overdueAfter } from "./heartbeats.ts";
import { failureKey, isEvictionTaint, type MonitoredNode, readyCondition } from "./nodes.ts";
import type { NodeLifecycleSettings } from "./settings.ts";
import { isUndecided, rateOf, stateOf, type ZoneHealth, type ZoneState } from "./zone-health.ts";

export function awaitsTaint(node: MonitoredNode | undefined): node is MonitoredNode {
  return !!failureKey(node) && !node?.spec?.taints?.some(isEvictionTaint);
}

/** One zone's queue of nodes to be tainted, and the rate at which they may be. */
export class Zone {
  health: ZoneHealth;
  state: ZoneState = "Normal";
  rate: number;
  readonly #clock: Clock;
  readonly #settings: NodeLifecycleSettings;
  /** The nodes' names in order of failure, each with the time from which that node may be tainted. */
  #queue = new Map<string, number>();
  #bucket: TokenBucket;
  #burst = 0;
  #judgedAt = 0;
  #isOnHold = false;

  constructor(health: ZoneHealth, clock: Clock, settings: NodeLifecycleSettings) {
    this.health = health;
    this.rate = rateOf(health, settings);
    this.#clock = clock;
    this.#settings = settings;
    // The existing taints show which tokens an earlier leader spent. Their times are cut to the second.
    const times = health.nodes
      .flatMap(({ spec }) => spec?.taints?.filter(isEvictionTaint) ?? [])
      .map((it) => Date.parse(it.timeAdded ?? "") || 0);
    const sinceLast = clock.now() - times.reduce((a, b) => Math.max(a, b), -Infinity) - 1000;
    this.#bucket = this.#bucketWith(times.length > 0 ? (Math.max(-1000, sinceLast) * this.rate) / 1000 : Infinity);
  }

  /** The key of the setting that gives the zone its present rate. */
  get setting(): string {
    if (this.state !== "PartialDisruption") return "nodeLifecycle.nodeEvictionRate";
    const isLarge = this.health.counted > this.#settings.largeClusterSizeThreshold;
    return `nodeLifecycle.${isLarge ? "secondaryNodeEvictionRate" : "largeClusterSizeThreshold"}`;
  }

  judge(health: ZoneHealth, cluster: { isAllDown: boolean; mayBeAllDown: boolean }): void {
    const { nodeMonitorPeriod: period, nodeMonitorGracePeriod: grace, awaitOverdueNodes } = this.#settings;
    const now = this.#clock.elapsed();
    const rate = cluster.isAllDown ? 0 : rateOf(health, this.#settings);
    if (rate !== this.rate || this.#burst !== this.#settings.nodeEvictionBurst) {
      const wasSpent = this.rate === 0 || this.#bucket.wait() > 0;
      this.rate = rate;
      this.#bucket = this.#bucketWith(wasSpent ? 0 : 1);
    }
    this.health = health;
    this.state = stateOf(health, this.#settings);
    this.#judgedAt = now;
    this.#isOnHold = awaitOverdueNodes && (cluster.mayBeAllDown || isUndecided(health, this.#settings));

    // A silent node is overdue for `warningTime` before its grace ends. Failures that come with less warning than that
    // get time to show, before any node is tainted.
    const warningTime = Math.max(0, grace - overdueAfter(this.#settings));
    const delayFor = (node: MonitoredNode): number =>
      readyCondition(node)?.status === "False" ? period : Math.max(0, 2 * period - warningTime);
    const failed = new Map(
      health.nodes
        .filter(awaitsTaint)
        .map((node) => [node.metadata.name, now + (awaitOverdueNodes ? delayFor(node) : 0)]),
    );
    const staying = [...this.#queue].filter(([name]) => failed.has(name));
    this.#queue = new Map([...staying, ...[...failed].filter(([name]) => !this.#queue.has(name))]);
  }

  /** Milliseconds until `take` may give a node. Infinity if that must wait until the zone is judged again. */
  wait(): number {
    return this.rate === 0 || this.#isOnHold || this.#first() === undefined ? Infinity : this.#bucket.wait();
  }

  /** Gives the next node to taint, and spends a token on it. A node that has recovered or gone costs no token. */
  take(find: (name: string) => MonitoredNode | undefined): MonitoredNode | undefined {
    while (this.wait() === 0) {
      const name = this.#first() as string;
      this.#queue.delete(name);
      const node = find(name);
      if (awaitsTaint(node) && this.#bucket.tryTake()) return node;
    }
    return undefined;
  }

  /** A taint that is sent again lands later than its token was taken, so the wait for the next token starts again. */
  noteRetry(): void {
    if (this.#bucket.wait() > 0) this.#bucket = this.#bucketWith(0);
  }

  #first(): string | undefined {
    for (const [name, from] of this.#queue) if (from <= this.#judgedAt) return name;
    return undefined;
  }

  #bucketWith(tokens: number): TokenBucket {
    this.#burst = this.#settings.nodeEvictionBurst;
    return new TokenBucket(this.#clock, this.rate, this.#burst, Math.min(tokens, this.#burst));
  }
}
