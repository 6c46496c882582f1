import { findCondition, type Manager, type Node, type Timer } from "../../index.ts";
import type { Manifest } from "../../testing/internal.ts";
import { addVirtualNodes, SIMULATED_LABEL, simulatedProvider } from "../../virtual-node/index.ts";
import type { ClusterShape } from "../cluster/shape.ts";

export const SIMULATED = { [SIMULATED_LABEL]: "true" };

/** A kubelet renews its Lease every 10 s. The nodes take turns, a tenth of them each second. */
const WAVES = 10;
const WAVE_PERIOD = 1000;

/** Why a kubelet is silent. The pods of a node that is `cutOff` keep running, and those of the others do not. */
export type NodeFault = "dead" | "deleted" | "cutOff";

/** Whether a node or pod has a Ready condition that is not True. */
export function isNotReady({ status }: Manifest): boolean {
  const conditions = (status as Node["status"])?.conditions;
  // The manifest has not been validated yet, so the list may be malformed.
  const ready = Array.isArray(conditions) && findCondition(conditions.filter(Boolean), "Ready");
  return !!ready && ready.status !== "True";
}

/** Every node's kubelet, on the simulated provider. */
export class Kubelets {
  readonly #manager: Manager;
  readonly #names: string[];
  readonly #renew: (name: string) => void;
  readonly #faults = new Map<string, Set<{ kind: NodeFault }>>();
  readonly #listeners: ((name: string) => void)[] = [];
  #timer: Timer | undefined;

  constructor(manager: Manager, nodes: Manifest[], { podStart, podStop }: ClusterShape, renew: (name: string) => void) {
    this.#manager = manager;
    this.#names = nodes.map(({ metadata }) => metadata.name);
    this.#renew = renew;
    this.addFault(
      nodes.filter(isNotReady).map(({ metadata }) => metadata.name),
      "dead",
    );
    const provider = Object.assign(simulatedProvider({ startDelay: podStart, stopDelay: podStop, jobDuration: 0 }), {
      nodeStatus: ({ name }: { name: string }) => (this.#isSilent(name) ? ("silent" as const) : undefined),
      watchNodes: (changed: (name: string) => void) => this.onChange(changed),
    });
    // Heartbeats would be most of a rehearsal's cost, so `startHeartbeats` renews the Leases without requests.
    addVirtualNodes(manager, provider, {
      nodes: 0,
      adopt: SIMULATED,
      kubelet: { enabled: false },
      events: "warnings",
      leaseDuration: "24h",
      statusPeriod: "24h",
    });
  }

  isDead(name: string): boolean {
    return [...(this.#faults.get(name) ?? [])].some(({ kind }) => kind !== "cutOff");
  }

  /** Returns a function that ends this fault, and leaves any other fault of the nodes in place. */
  addFault(names: string[], kind: NodeFault): () => void {
    const fault = { kind };
    for (const name of names) this.#change(name, (faults) => faults.add(fault));
    return () => {
      for (const name of names) this.#change(name, (faults) => faults.delete(fault));
    };
  }

  /** Ends every fault of these nodes. A node that was deleted does not return. */
  recover(names: string[]): void {
    for (const name of names) {
      this.#change(name, (faults) => {
        for (const fault of faults) if (fault.kind !== "deleted") faults.delete(fault);
      });
    }
  }

  onChange(listener: (name: string) => void): void {
    this.#listeners.push(listener);
  }

  /** Heartbeats are sent half a second off the whole seconds, so that none falls at the same instant as an event. */
  startHeartbeats(): void {
    this.#scheduleWave(0, this.#manager.clock.elapsed() + WAVE_PERIOD / 2);
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #scheduleWave(wave: number, due: number): void {
    const { clock } = this.#manager;
    this.#timer = clock.after(due - clock.elapsed(), () => {
      for (let at = wave; at < this.#names.length; at += WAVES) {
        const name = this.#names[at] as string;
        if (!this.#isSilent(name)) this.#renew(name);
      }
      this.#scheduleWave((wave + 1) % WAVES, due + WAVE_PERIOD);
    });
  }

  #change(name: string, change: (faults: Set<{ kind: NodeFault }>) => void): void {
    const faults = this.#faults.get(name) ?? new Set();
    const wasSilent = faults.size > 0;
    this.#faults.set(name, faults);
    change(faults);
    if (wasSilent && faults.size === 0) this.#renew(name);
    for (const listener of this.#listeners) listener(name);
  }

  #isSilent(name: string): boolean {
    return !!this.#faults.get(name)?.size;
  }
}
