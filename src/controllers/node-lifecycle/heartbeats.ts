import { type CacheChange, type Client, type Clock, NodeLease, type Watched } from "../../index.ts";
import { type MonitoredNode, readyCondition } from "./nodes.ts";
import { LONGEST_GAP, type NodeLifecycleSettings } from "./settings.ts";

/** If we could not reach the server, perhaps the kubelets could not either. They get this long to renew. */
const AFTER_OUTAGE = 20_000;

/** A silence this long puts a node in doubt. A healthy node must never reach it. */
export function doubtAfter({ nodeMonitorGracePeriod }: NodeLifecycleSettings): number {
  return Math.max(nodeMonitorGracePeriod / 2, LONGEST_GAP);
}

interface Pulse {
  /** On our own steady clock, so that a kubelet's clock does not matter. */
  seenAt: number;
  /** False while all that we know is what was there when we started. */
  wasHeard: boolean;
}

/** When each node last showed life. It runs on a standby too, so a change of leader loses nothing. */
export class Heartbeats {
  readonly #clock: Clock;
  readonly #settings: NodeLifecycleSettings;
  readonly #leases: Pick<Watched, "outageEndedAt">;
  readonly #pulses = new Map<string, Pulse>();
  readonly #renewals = new Map<string, string | undefined>();
  /** No node is silent before this. */
  #truceUntil = -Infinity;

  constructor(
    clock: Clock,
    settings: NodeLifecycleSettings,
    nodes: Watched<MonitoredNode>,
    leases: Watched<typeof NodeLease.types.seen>,
  ) {
    this.#clock = clock;
    this.#settings = settings;
    nodes.onChange((change) => this.#hearNode(change));
    leases.onChange(({ type, object: { metadata, spec }, isReplay }) => {
      if (type === "deleted") this.#renewals.delete(metadata.name);
      else this.#hearLease(metadata.name, spec?.renewTime, !isReplay);
    });
    this.#leases = leases;
  }

  /** Milliseconds until the node has been silent for longer than its grace. */
  timeLeft(node: MonitoredNode): number {
    const { nodeMonitorGracePeriod, nodeStartupGracePeriod } = this.#settings;
    const grace = readyCondition(node) ? nodeMonitorGracePeriod : nodeStartupGracePeriod;
    const seenAt = this.#pulses.get(node.metadata.name)?.seenAt ?? this.#clock.elapsed();
    return (
      Math.max(seenAt + grace + 1, this.#truceUntil, this.#leases.outageEndedAt + AFTER_OUTAGE) - this.#clock.elapsed()
    );
  }

  /** It still counts as Ready, but may well have failed along with others whose grace ended sooner. */
  isInDoubt({ metadata }: MonitoredNode): boolean {
    const pulse = this.#pulses.get(metadata.name);
    return !pulse?.wasHeard || this.#clock.elapsed() - pulse.seenAt > doubtAfter(this.#settings);
  }

  /** The cache may be behind, so only the server can confirm a silence. */
  async readLive(name: string, client: Client): Promise<void> {
    const lease = await client.find(NodeLease, { name });
    if (lease) this.#hearLease(name, lease.spec?.renewTime, true);
  }

  grantFreshGrace(): void {
    this.#truceUntil = this.#clock.elapsed() + this.#settings.nodeMonitorGracePeriod;
  }

  #hearLease(name: string, renewTime: string | undefined, isNews: boolean): void {
    if (this.#renewals.has(name) && this.#renewals.get(name) === renewTime) return;
    this.#renewals.set(name, renewTime);
    if (this.#pulses.has(name)) this.#pulses.set(name, { seenAt: this.#clock.elapsed(), wasHeard: isNews });
  }

  #hearNode({ type, object: node, previous, isReplay }: CacheChange<MonitoredNode>): void {
    const { name, creationTimestamp = "" } = node.metadata;
    const now = this.#clock.elapsed();
    const [ready, before] = [readyCondition(node), previous && readyCondition(previous)];
    if (type === "deleted") {
      this.#pulses.delete(name);
    } else if (!previous) {
      const age =
        ready || this.#renewals.has(name) ? 0 : Math.max(0, this.#clock.now() - Date.parse(creationTimestamp));
      this.#pulses.set(name, { seenAt: now - age, wasHeard: !isReplay });
    } else if (
      !ready !== !before ||
      ready?.lastHeartbeatTime !== before?.lastHeartbeatTime ||
      (ready?.status === "True" && before?.status !== "True")
    ) {
      this.#pulses.set(name, { seenAt: now, wasHeard: true });
    }
  }
}
