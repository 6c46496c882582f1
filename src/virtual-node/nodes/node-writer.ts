import { type Context, type Controller, type Manager, messageOf, type QueueTuning, type Watched } from "../../index.ts";
import type { Settings } from "../settings.ts";
import { conditionsAt, type Description, hasDrifted, PROVIDER_LABEL, ServedNode, taintsFor } from "./node-status.ts";
import type { KubeletVersion } from "./version.ts";

interface NodeWriterOptions {
  manager: Manager;
  name: string;
  providerName: string;
  settings: Settings;
  view: typeof ServedNode;
  tuning: QueueTuning;
  version: KubeletVersion;
}

interface StatusWrite {
  uid: string;
  /** The status to write. It is cleared once it has been written. */
  wanted: Description | undefined;
  written: string;
  /** When the status must be written again even if unchanged, on the clock's `elapsed`. */
  staleAt: number;
}

/**
 * Writes Nodes and their statuses. These writes are paced, and Lease renewals are not, so the two have separate queues.
 */
export class NodeWriter {
  readonly problems = new Map<string, string>();
  readonly #options: NodeWriterOptions;
  readonly #cache: Watched<ServedNode>;
  readonly #controller: Controller;
  readonly #writes = new Map<string, StatusWrite>();
  readonly #unregistered = new Set<string>();

  constructor(options: NodeWriterOptions) {
    const { manager, name, settings, view, tuning } = options;
    this.#options = options;
    this.#cache = manager.watch(view);
    const builder = manager.controller(name, { ...tuning, resync: 0 }).reads(view);
    if (!manager.dryRun) builder.needs(view, settings.nodes > 0 ? ["create"] : []).needs(view, ["patch"], "status");
    this.#controller = builder.reconcile(async (key, context) => {
      try {
        await this.#write(key, context);
        this.problems.delete(key);
      } catch (error) {
        this.problems.set(key, `node ${key} cannot be written: ${messageOf(error)}`);
        throw error;
      }
    });
  }

  register(name: string): void {
    this.#unregistered.add(name);
    this.#controller.enqueue(name);
  }

  /**
   * Queues a write of the status if it differs from the last write, or that write is old or has been changed by someone
   * else.
   */
  report(node: ServedNode, wanted: Description): void {
    const { name, uid } = node.metadata;
    const known = this.#writes.get(name);
    const report = known?.uid === uid ? known : { uid, wanted: undefined, written: "", staleAt: 0 };
    const isWaiting = report.wanted !== undefined;
    this.#writes.set(name, report);
    if (!isWaiting && !this.#isDue(node, report, wanted)) return;
    report.wanted = wanted;
    this.#controller.enqueue(name);
  }

  /** Drops any status that has yet to be written. */
  forget(name: string): void {
    this.#writes.delete(name);
  }

  #isDue(node: ServedNode, { staleAt, written }: StatusWrite, wanted: Description): boolean {
    const isStale = this.#options.manager.clock.elapsed() >= staleAt;
    return isStale || JSON.stringify(wanted) !== written || hasDrifted(node, wanted);
  }

  async #write(name: string, { client, clock }: Context): Promise<void> {
    const { providerName, settings, version } = this.#options;
    // This controller writes no `nodeInfo` to an adopted node, which keeps its own version.
    if (this.#writes.get(name)?.wanted?.status.nodeInfo) await version.refresh(client);
    const node = this.#cache.get(name);
    if (!node && this.#unregistered.has(name)) {
      // The other labels are applied with the status, so that a label that is dropped from the settings is removed.
      const metadata = { name, labels: { [PROVIDER_LABEL]: providerName } };
      await client.create(ServedNode, { metadata, spec: { taints: taintsFor(providerName, settings) } });
    }
    this.#unregistered.delete(name);
    const report = this.#writes.get(name);
    const wanted = report?.wanted;
    if (!wanted || report.uid !== node?.metadata.uid) return;
    if (this.#isDue(node, report, wanted)) {
      const staleAt = clock.elapsed() + settings.statusPeriod;
      const nodeInfo =
        wanted.status.nodeInfo && ({ ...wanted.status.nodeInfo, kubeletVersion: version.current } as never);
      const status = { ...wanted.status, nodeInfo, conditions: conditionsAt(clock.now(), node, wanted) };
      const draft = { metadata: { name, uid: report.uid, labels: wanted.labels }, status };
      await client.apply(ServedNode, draft, { subresource: "status", force: true, fieldManager: "virtual-node" });
      Object.assign(report, { staleAt, written: JSON.stringify(wanted) });
    }
    if (report.wanted === wanted) report.wanted = undefined;
  }
}
