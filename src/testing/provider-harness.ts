import { setTimeout as waitForReal } from "node:timers/promises";
import { TrimtabError } from "../api/errors.ts";
import { Namespace, Pod } from "../api/kinds.ts";
import type { Draft, KubeObject } from "../api/objects.ts";
import { createManager, type Manager } from "../runtime/manager.ts";
import { ApiServer } from "../sandbox/index.ts";
import { systemClock } from "../time/clock.ts";
import { formatDuration } from "../time/duration.ts";
import { systemRandom } from "../time/random.ts";
import { Calls } from "../virtual-node/calls.ts";
import { type Call, type HeldPod, type Provider, WorkloadNotFoundError } from "../virtual-node/index.ts";
import { checkHeldPods, checkPodReport, type PodReport } from "../virtual-node/reports.ts";

export const NODE_NAME = "conformance";

/** A provider under test, in real time, with an API server in memory to give its pods their defaults and UIDs. */
export class ProviderHarness {
  readonly provider: Provider<KubeObject>;
  readonly manager: Manager;
  /** The last status that the provider pushed for each pod, by UID. */
  readonly pushed = new Map<string, PodReport | undefined>();
  readonly #calls: Calls;
  readonly #timeout: number;
  readonly #namespace: string;
  #isStarted = false;

  constructor(provider: Provider<KubeObject>, manager: Manager, timeout: number) {
    this.provider = provider;
    this.manager = manager;
    this.#calls = new Calls({ clock: systemClock, isLeading: true }, timeout);
    this.#timeout = timeout;
    this.#namespace = provider.namespaces?.[0] ?? "default";
  }

  static async open(provider: Provider<KubeObject>, timeout: number): Promise<ProviderHarness> {
    const transport = new ApiServer({ clock: systemClock, random: systemRandom });
    const manager = await createManager({ name: NODE_NAME, transport, leaderElection: false, log: "silent" });
    const harness = new ProviderHarness(provider, manager, timeout);
    await manager.client.apply(Namespace, { metadata: { name: harness.#namespace } });
    return harness;
  }

  /** Starts the provider with no controller, for a check that calls the provider directly. */
  async startAlone(): Promise<void> {
    const { client, clock, log } = this.manager;
    await this.provider.start?.({ client, clock, log, nodeName: NODE_NAME, address: "127.0.0.1" });
    this.#isStarted = true;
    this.provider.watchPods?.((uid, report) => this.pushed.set(uid, structuredClone(report)));
  }

  async close(): Promise<void> {
    await this.manager.stop();
    if (!this.#isStarted) return;
    try {
      for (const pod of await this.list()) await this.delete(pod, 0);
    } finally {
      await this.provider.stop?.();
    }
  }

  /** Stores a pod, and gives it as the provider would get it. */
  store({ metadata, spec }: Draft<Pod>, name = "pod"): Promise<KubeObject> {
    const placed = {
      metadata: { ...metadata, name, namespace: this.#namespace },
      spec: spec && { ...spec, nodeName: NODE_NAME },
    };
    return this.manager.client.create(this.provider.pods ?? Pod, placed);
  }

  call<T>(method: string, invoke: (call: Call) => T | Promise<T>): Promise<T> {
    return this.#calls.make({ method }, invoke);
  }

  create(pod: KubeObject): Promise<void> {
    return this.call("createPod", (call) => this.provider.createPod(pod, call));
  }

  async delete(pod: HeldPod, gracePeriod: number): Promise<void> {
    await this.call("deletePod", (call) => this.provider.deletePod(pod, Object.assign(call, { gracePeriod }))).catch(
      unlessNotFound,
    );
  }

  async status(pod: HeldPod): Promise<PodReport | undefined> {
    const report = await this.call("podStatus", (call) => this.provider.podStatus(pod, call)).catch(unlessNotFound);
    return report && checkPodReport(report);
  }

  async list(): Promise<HeldPod[]> {
    return checkHeldPods([...(await this.call("listPods", (call) => this.provider.listPods(call)))]);
  }

  async timesListed({ metadata }: HeldPod): Promise<number> {
    return (await this.list()).filter((it) => it.metadata.uid === metadata.uid).length;
  }

  /** Polls until the check passes. `wanted` completes the error message "expected …". */
  async until(wanted: string, isSo: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = systemClock.elapsed() + this.#timeout;
    while (!(await isSo())) {
      if (systemClock.elapsed() > deadline)
        throw new TrimtabError(`expected ${wanted} within ${formatDuration(this.#timeout)}`);
      await waitForReal(10);
    }
  }

  untilPhase(pod: HeldPod, phase: PodReport["phase"]): Promise<void> {
    return this.until(`podStatus to give ${phase}`, async () => (await this.status(pod))?.phase === phase);
  }

  untilForgotten(pod: HeldPod): Promise<void> {
    const isGone = async (): Promise<boolean> => !(await this.status(pod)) && (await this.timesListed(pod)) === 0;
    return this.until("podStatus and listPods to forget the deleted pod", isGone);
  }
}

function unlessNotFound(error: unknown): undefined {
  if (!(error instanceof WorkloadNotFoundError)) throw error;
}
