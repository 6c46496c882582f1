import type { Manager, Node, Timer } from "../../index.ts";
import type { Manifest } from "../../testing/manifests.ts";
import { addVirtualNodes, SIMULATED_LABEL, simulatedProvider } from "../../virtual-node/index.ts";
import type { ClusterShape } from "../cluster/shape.ts";

export const SIMULATED = { [SIMULATED_LABEL]: "true" };

/** A kubelet renews its Lease every 10 s. The nodes take turns, a tenth of them each second. */
const WAVES = 10;
const WAVE_PERIOD = 1000;

/** Only under `cutOff` do the pods run on. */
export type Trouble = "dead" | "deleted" | "cutOff";

export function isDown({ status }: Manifest): boolean {
  const conditions = (status as Node["status"])?.conditions;
  return Array.isArray(conditions) && conditions.some((it) => it?.type === "Ready" && it.status !== "True");
}

/** Every node's kubelet, on the simulated provider. */
export class Kubelets {
  readonly #manager: Manager;
  readonly #names: string[];
  readonly #renew: (name: string) => void;
  readonly #troubles = new Map<string, Set<{ kind: Trouble }>>();
  readonly #listeners: ((name: string) => void)[] = [];
  #timer: Timer | undefined;

  constructor(manager: Manager, nodes: Manifest[], { podStart, podStop }: ClusterShape, renew: (name: string) => void) {
    this.#manager = manager;
    this.#names = nodes.map(({ metadata }) => metadata.name);
    this.#renew = renew;
    this.afflict(
      nodes.filter(isDown).map(({ metadata }) => metadata.name),
      "dead",
    );
    const provider = Object.assign(simulatedProvider({ startDelay: podStart, stopDelay: podStop, jobDuration: 0 }), {
      nodeStatus: ({ name }: { name: string }) => (this.#isSilent(name) ? ("silent" as const) : undefined),
      watchNodes: (changed: (name: string) => void) => this.onChange(changed),
    });
    // Heartbeats would be most of a rehearsal's cost, so `beat` sends them by a shorter way.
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
    return [...(this.#troubles.get(name) ?? [])].some(({ kind }) => kind !== "cutOff");
  }

  /** Gives a function that ends this trouble, and no other that the nodes may have. */
  afflict(names: string[], kind: Trouble): () => void {
    const trouble = { kind };
    for (const name of names) this.#change(name, (troubles) => troubles.add(trouble));
    return () => {
      for (const name of names) this.#change(name, (troubles) => troubles.delete(trouble));
    };
  }

  /** Ends all their troubles. A node that was deleted does not return. */
  recover(names: string[]): void {
    for (const name of names) {
      this.#change(name, (troubles) => {
        for (const trouble of troubles) if (trouble.kind !== "deleted") troubles.delete(trouble);
      });
    }
  }

  onChange(listener: (name: string) => void): void {
    this.#listeners.push(listener);
  }

  /** Begins the heartbeats. Each wave is half a second off the whole, so that none ties with an event. */
  beat(wave = 0, due = this.#manager.clock.elapsed() + WAVE_PERIOD / 2): void {
    const { clock } = this.#manager;
    this.#timer = clock.after(due - clock.elapsed(), () => {
      for (let at = wave; at < this.#names.length; at += WAVES) {
        const name = this.#names[at] as string;
        if (!this.#isSilent(name)) this.#renew(name);
      }
      this.beat((wave + 1) % WAVES, due + WAVE_PERIOD);
    });
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #change(name: string, change: (troubles: Set<{ kind: Trouble }>) => void): void {
    const troubles = this.#troubles.get(name) ?? new Set();
    const wasSilent = troubles.size > 0;
    this.#troubles.set(name, troubles);
    change(troubles);
    if (wasSilent && troubles.size === 0) this.#renew(name);
    for (const listener of this.#listeners) listener(name);
  }

  #isSilent(name: string): boolean {
    return !!this.#troubles.get(name)?.size;
  }
}
