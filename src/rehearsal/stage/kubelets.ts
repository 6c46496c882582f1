import { isConditionTrue, type Manager, type Node, type Timer } from "../../index.ts";
import type { Manifest } from "../../testing/manifests.ts";
import { addVirtualNodes, SIMULATED_LABEL, simulatedProvider } from "../../virtual-node/index.ts";
import type { ClusterShape } from "../cluster/shape.ts";

export const SIMULATED = { [SIMULATED_LABEL]: "true" };

/** A kubelet renews its Lease every 10 s. The nodes take turns, a tenth of them each second. */
const WAVES = 10;
const WAVE_PERIOD = 1000;

/** `dead` takes its pods with it. Those of a node that is only `cutOff` run on. */
export type Trouble = "dead" | "cutOff";

/** Every node's kubelet, on the simulated provider. */
export class Kubelets {
  readonly #manager: Manager;
  readonly #names: string[];
  readonly #renew: (name: string) => void;
  readonly #troubles: Record<Trouble, Set<string>> = { dead: new Set(), cutOff: new Set() };
  readonly #listeners: ((name: string) => void)[] = [];
  #timer: Timer | undefined;

  constructor(manager: Manager, nodes: Manifest[], { podStart, podStop }: ClusterShape, renew: (name: string) => void) {
    this.#manager = manager;
    this.#names = nodes.map(({ metadata }) => metadata.name);
    this.#renew = renew;
    for (const { metadata, status } of nodes as unknown as Node[]) {
      const hasReported = status?.conditions?.some(({ type }) => type === "Ready");
      if (hasReported && !isConditionTrue(status?.conditions, "Ready")) this.#troubles.dead.add(metadata.name);
    }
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
    return this.#troubles.dead.has(name);
  }

  set(names: string[], trouble: Trouble, isSo: boolean): void {
    for (const name of names) {
      if (isSo) this.#troubles[trouble].add(name);
      else if (this.#troubles[trouble].delete(name) && !this.#isSilent(name)) this.#renew(name);
      for (const listener of this.#listeners) listener(name);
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

  #isSilent(name: string): boolean {
    return this.isDead(name) || this.#troubles.cutOff.has(name);
  }
}
