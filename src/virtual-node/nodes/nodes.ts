import {
  type Client,
  ConfigMap,
  type Context,
  type Controller,
  isConditionTrue,
  type KubeObject,
  type Manager,
  messageOf,
  NodeLease,
  type Outcome,
  TrimtabError,
  type Watched,
} from "../../index.ts";
import type { Calls } from "../calls.ts";
import { AccessReview, CLUSTER_TRUST, TokenReview } from "../kubelet/reviews.ts";
import type { ProvidedNode, Provider } from "../provider.ts";
import { checkNodeReport, type NodeReport } from "../reports.ts";
import { nodeNamesOf, type Settings } from "../settings.ts";
import { renewLease } from "./lease.ts";
import { describeHealth, describeOwn, type Endpoint, PROVIDER_LABEL, ServedNode } from "./node-status.ts";
import { Records } from "./records.ts";
import { KubeletVersion } from "./version.ts";

/** Nodes that start together renew their Leases in this many waves. */
const WAVES = 64;

export interface Endpoints {
  open(nodeName: string): Promise<Endpoint>;
  close(nodeName: string): void;
}

interface Surroundings {
  manager: Manager;
  name: string;
  provider: Provider<KubeObject>;
  calls: Calls;
  settings: Settings;
  endpoints(): Endpoints | undefined;
  /** The node's pods may have work that was waiting for it. */
  onAwake(nodeName: string): void;
}

/** Times are on the clock's `elapsed`. */
interface Pulse {
  uid: string;
  state: "silent" | "unwell" | "ready";
  renewAt: number | undefined;
}

/** Knows which nodes are ours, asks the provider after each, and renews their Leases. */
export class Nodes {
  readonly #surroundings: Surroundings;
  /** Each with its place in the order. */
  readonly #own: Map<string, number>;
  readonly #cache: Watched<ServedNode>;
  readonly #controller: Controller;
  readonly #records: Records;
  readonly #version: KubeletVersion;
  readonly #pulses = new Map<string, Pulse>();
  readonly #problems = new Map<string, string>();
  #started = 0;

  constructor(surroundings: Surroundings) {
    const { manager, name, settings } = surroundings;
    this.#surroundings = surroundings;
    this.#own = new Map(nodeNamesOf(settings.nodeName, settings.nodes).map((it, index) => [it, index]));
    const view = this.only ? ServedNode.where({ fields: `metadata.name=${this.only}` }) : ServedNode;
    this.#cache = manager.watch(view);
    // However briefly it was not ours, its pods were passed over, and must be woken when it is back.
    this.#cache.onChange(({ object, previous }) => {
      const pulse = this.#pulses.get(object.metadata.name);
      if (pulse && !(previous && this.#isOurs(previous) && this.#isOurs(object))) pulse.state = "silent";
    });
    const isOfInterest = (node: ServedNode): boolean =>
      this.#own.has(node.metadata.name) || this.#pulses.has(node.metadata.name) || this.#isAdopted(node);
    // Never the retry budget: after an outage, every node must be heard from within its grace period.
    const tuning = { workers: 32, retryRate: 0, backoff: 200, maxBackoff: Math.min(7000, settings.leaseDuration / 4) };
    const providerName = surroundings.provider.name;
    const version = new KubeletVersion(manager.log);
    this.#version = version;
    this.#records = new Records({ manager, name: `${name}/status`, providerName, settings, view, tuning, version });
    const builder = manager
      .controller(name, { ...tuning, resync: 0 })
      .watches(view, (node) => (isOfInterest(node) ? node.metadata.name : undefined));
    if (!manager.dryRun) {
      builder.needs(NodeLease.where({ fields: view.query.fieldSelector }), ["create", "patch"]);
      const trust = ConfigMap.where({ ...CLUSTER_TRUST, fields: `metadata.name=${CLUSTER_TRUST.name}` });
      if (settings.kubelet.enabled && !settings.kubelet.clientCAFile) builder.mayNeed(trust, ["get"]);
      for (const review of settings.kubelet.enabled ? [TokenReview, AccessReview] : [])
        builder.needs(review, ["create"]);
    }
    this.#controller = builder.reconcile((key, context) => this.#tend(key, context));
  }

  /** The name, if there can be no other node. */
  get only(): string | undefined {
    const { nodes, adopt, nodeName } = this.#surroundings.settings;
    return nodes === 1 && !adopt ? nodeName : undefined;
  }

  get ownNames(): string[] {
    return [...this.#own.keys()];
  }

  get(name: string): ServedNode | undefined {
    return this.#cache.get(name);
  }

  /** Whether its pods are ours to act on now. */
  serves(name: string): boolean {
    const node = this.#cache.get(name);
    return !!node && this.#isOurs(node) && (this.#pulses.get(name)?.state ?? "silent") !== "silent";
  }

  isReady(name: string): boolean {
    return this.#pulses.get(name)?.state === "ready";
  }

  problems(): string[] {
    return [...this.#problems.values(), ...this.#records.problems.values()].slice(0, 1);
  }

  /** Throws if a name is taken. */
  checkNames(): void {
    for (const name of this.#own.keys()) {
      const node = this.#cache.get(name);
      if (node && !this.#isOurs(node)) throw this.#taken(name);
    }
  }

  /** Throws if the provider is not well. */
  async start(client: Client): Promise<void> {
    const [first] = this.#own.keys();
    if (first && !this.#surroundings.manager.dryRun) {
      await this.#ask({ name: first, annotations: {} });
      await this.#version.refresh(client);
    }
    for (const name of this.#own.keys()) this.#controller.enqueue(name);
  }

  changed(name: string): void {
    if (this.#pulses.has(name)) this.#controller.enqueue(name);
  }

  async #tend(name: string, context: Context): Promise<Outcome> {
    const { manager, endpoints } = this.#surroundings;
    const cached = this.#cache.get(name);
    if (cached ? !this.#isOurs(cached) : !this.#own.has(name)) {
      this.#pulses.delete(name);
      this.#records.forget(name);
      this.#problems.delete(name);
      if (!this.#own.has(name)) return endpoints()?.close(name);
      this.#problems.set(name, this.#taken(name).message);
      return context.log.error({}, this.#taken(name).message);
    }
    if (manager.dryRun) return this.#explain(name, cached);
    // Its arrival in the cache brings its first heartbeat.
    if (!cached) return this.#records.register(name);
    try {
      const outcome = await this.#beat(cached, context);
      this.#problems.delete(name);
      return outcome;
    } catch (error) {
      this.#problems.set(name, `node ${name} has no heartbeat: ${messageOf(error)}`);
      throw error;
    }
  }

  async #beat(node: ServedNode, { client, clock, sleep }: Context): Promise<Outcome> {
    const { provider, settings, endpoints } = this.#surroundings;
    const { name, uid, annotations = {} } = node.metadata;
    const period = settings.leaseDuration / 4;
    const known = this.#pulses.get(name);
    const pulse: Pulse = known?.uid === uid ? known : { uid, state: "silent", renewAt: undefined };
    this.#pulses.set(name, pulse);

    const report = await this.#ask({ name, annotations }, sleep).catch((error) => {
      this.#setState(name, pulse, "unwell");
      this.#records.forget(name);
      throw error;
    });
    if (report === "silent") {
      pulse.state = "silent";
      this.#records.forget(name);
      return { requeueAfter: period };
    }
    const endpoint = await endpoints()?.open(name);
    const index = this.#own.get(name);
    const wanted =
      index === undefined
        ? describeHealth(report, endpoint)
        : describeOwn({ name, index, provider: provider.name }, settings, report, endpoint);
    this.#setState(name, pulse, isConditionTrue(wanted.conditions, "Ready") ? "ready" : "unwell");
    this.#records.report(node, wanted);

    const now = clock.elapsed();
    if (now >= (pulse.renewAt ?? now)) {
      await renewLease(client, node, settings.leaseDuration);
      pulse.renewAt = now + period * (pulse.renewAt === undefined ? 1 - (this.#started++ % WAVES) / WAVES : 1);
    }
    return { requeueAfter: Math.max(1, Math.min((pulse.renewAt ?? now) - clock.elapsed(), settings.statusPeriod)) };
  }

  async #ask(node: ProvidedNode, sleep?: Context["sleep"]): Promise<NodeReport | "silent"> {
    const { provider, calls } = this.#surroundings;
    const report = await calls.make({ method: "nodeStatus", sleep }, (call) => provider.nodeStatus?.(node, call));
    return report === "silent" ? report : report === undefined ? {} : checkNodeReport(report);
  }

  #setState(name: string, pulse: Pulse, state: Pulse["state"]): void {
    if (pulse.state === state) return;
    pulse.state = state;
    this.#surroundings.onAwake(name);
  }

  #explain(name: string, node: ServedNode | undefined): void {
    this.#controller.about(ServedNode, node ?? { metadata: { name, uid: "", resourceVersion: "" } }).explain({
      action: node ? "serve" : "register",
      reason: "VirtualNode",
      message: `provider ${this.#surroundings.provider.name} would run its pods`,
    });
  }

  #isOurs(node: ServedNode): boolean {
    if (!this.#own.has(node.metadata.name)) return this.#isAdopted(node);
    return node.metadata.labels?.[PROVIDER_LABEL] === this.#surroundings.provider.name;
  }

  #isAdopted({ metadata: { labels = {} } }: ServedNode): boolean {
    const { adopt } = this.#surroundings.settings;
    return !!adopt && Object.entries(adopt).every(([key, value]) => labels[key] === value);
  }

  #taken(name: string): TrimtabError {
    const label = `${PROVIDER_LABEL}=${this.#surroundings.provider.name}`;
    return new TrimtabError(
      `node ${name} exists, and without the label ${label} it may have a kubelet of its own: choose another --nodename, or delete it`,
    );
  }
}
