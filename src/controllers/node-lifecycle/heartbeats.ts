import { type CacheChange, type Client, type Clock, NodeLease, type Watched } from "../../index.ts";
import { type MonitoredNode, readyCondition } from "./nodes.ts";
import { LONGEST_GAP, type NodeLifecycleSettings } from "./settings.ts";

/** If the manager could not reach the server, perhaps the kubelets could not either. They get this long to renew. */
const AFTER_OUTAGE = 20_000;

/** A node that is silent for this long is overdue. A healthy node must never be silent for so long. */
export function overdueAfter({ nodeMonitorGracePeriod }: NodeLifecycleSettings): number {
  return Math.max(nodeMonitorGracePeriod / 2, LONGEST_GAP);
}

interface Heartbeat {
  /** When the heartbeat was seen, on the manager's monotonic clock, so that a kubelet's clock does not matter. */
  seenAt: number;
  /** False until a heartbeat is seen to happen. What was stored when the manager started may be old. */
  isObserved: boolean;
}

/** Tracks each node's last heartbeat. It runs on a standby too, so a change of leader loses nothing. */
export class Heartbeats {
  readonly #clock: Clock;
  readonly #settings: NodeLifecycleSettings;
  readonly #leases: Pick<Watched, "outageEndedAt">;
  readonly #latest = new Map<string, Heartbeat>();
  readonly #renewals = new Map<string, string | undefined>();
  /** No node's grace ends before this time. */
  #graceExtendedUntil = -Infinity;

  constructor(
    clock: Clock,
    settings: NodeLifecycleSettings,
    nodes: Watched<MonitoredNode>,
    leases: Watched<typeof NodeLease.types.seen>,
  ) {
    this.#clock = clock;
    this.#settings = settings;
    nodes.onChange((change) => this.#onNodeChange(change));
    leases.onChange(({ type, object: { metadata, spec }, isReplay }) => {
      if (type === "deleted") this.#renewals.delete(metadata.name);
      else this.#onRenewal(metadata.name, spec?.renewTime, !isReplay);
    });
    this.#leases = leases;
  }

  /** Milliseconds until the node has been silent for longer than its grace. */
  timeLeft(node: MonitoredNode): number {
    const { nodeMonitorGracePeriod, nodeStartupGracePeriod } = this.#settings;
    const grace = readyCondition(node) ? nodeMonitorGracePeriod : nodeStartupGracePeriod;
    const seenAt = this.#latest.get(node.metadata.name)?.seenAt ?? this.#clock.elapsed();
    return (
      Math.max(seenAt + grace + 1, this.#graceExtendedUntil, this.#leases.outageEndedAt + AFTER_OUTAGE) -
      this.#clock.elapsed()
    );
  }

  /** An overdue node still counts as Ready, but may well have failed along with others whose grace ended sooner. */
  isOverdue({ metadata }: MonitoredNode): boolean {
    const heartbeat = this.#latest.get(metadata.name);
    return !heartbeat?.isObserved || this.#clock.elapsed() - heartbeat.seenAt > overdueAfter(this.#settings);
  }

  /** Reads the node's Lease from the server. The cache may be behind, so only the server can confirm a silence. */
  async readLive(name: string, client: Client): Promise<void> {
    const lease = await client.find(NodeLease, { name });
    if (lease) this.#onRenewal(name, lease.spec?.renewTime, true);
  }

  grantFreshGrace(): void {
    this.#graceExtendedUntil = this.#clock.elapsed() + this.#settings.nodeMonitorGracePeriod;
  }

  #onRenewal(name: string, renewTime: string | undefined, isObserved: boolean): void {
    if (this.#renewals.has(name) && this.#renewals.get(name) === renewTime) return;
    this.#renewals.set(name, renewTime);
    if (this.#latest.has(name)) this.#latest.set(name, { seenAt: this.#clock.elapsed(), isObserved });
  }

  #onNodeChange({ type, object: node, previous, isReplay }: CacheChange<MonitoredNode>): void {
    const { name, creationTimestamp = "" } = node.metadata;
    const now = this.#clock.elapsed();
    const [ready, before] = [readyCondition(node), previous && readyCondition(previous)];
    if (type === "deleted") {
      this.#latest.delete(name);
    } else if (!previous) {
      const age =
        ready || this.#renewals.has(name) ? 0 : Math.max(0, this.#clock.now() - Date.parse(creationTimestamp));
      this.#latest.set(name, { seenAt: now - age, isObserved: !isReplay });
    } else if (
      !ready !== !before ||
      ready?.lastHeartbeatTime !== before?.lastHeartbeatTime ||
      (ready?.status === "True" && before?.status !== "True")
    ) {
      this.#latest.set(name, { seenAt: now, isObserved: true });
    }
  }
}
