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
import { NodeWriter } from "./node-writer.ts";
import { KubeletVersion } from "./version.ts";

/** Nodes that start together renew their Leases in this many waves. */
const WAVES = 64;

export interface Endpoints {
  open(nodeName: string): Promise<Endpoint>;
  close(nodeName: string): void;
}

interface NodesOptions {
  manager: Manager;
  name: string;
  provider: Provider<KubeObject>;
  calls: Calls;
  settings: Settings;
  endpoints(): Endpoints | undefined;
  /** Called when a node stops being silent or its readiness changes, since its pods may have been waiting for that. */
  onStateChange(nodeName: string): void;
}

/** The state of one node's heartbeat. `renewAt` is on the clock's `elapsed`. */
interface Heartbeat {
  uid: string;
  state: "silent" | "notReady" | "ready";
  renewAt: number | undefined;
}

/** Knows which nodes this provider serves, asks it for the status of each, and renews their Leases. */
export class Nodes {
  readonly #options: NodesOptions;
  /** The names of the nodes that this controller registers, each with its index. */
  readonly #own: Map<string, number>;
  readonly #cache: Watched<ServedNode>;
  readonly #controller: Controller;
  readonly #writer: NodeWriter;
  readonly #version: KubeletVersion;
  readonly #heartbeats = new Map<string, Heartbeat>();
  readonly #problems = new Map<string, string>();
  #started = 0;

  constructor(options: NodesOptions) {
    const { manager, name, settings } = options;
    this.#options = options;
    this.#own = new Map(nodeNamesOf(settings.nodeName, settings.nodes).map((it, index) => [it, index]));
    const view = this.only ? ServedNode.where({ fields: `metadata.name=${this.only}` }) : ServedNode;
    this.#cache = manager.watch(view);
    // While a node was not this provider's, however briefly, its pods were skipped. Marking the node silent makes its
    // next heartbeat queue them again.
    this.#cache.onChange(({ object, previous }) => {
      const heartbeat = this.#heartbeats.get(object.metadata.name);
      if (heartbeat && !(previous && this.#isOurs(previous) && this.#isOurs(object))) heartbeat.state = "silent";
    });
    const isOfInterest = (node: ServedNode): boolean =>
      this.#own.has(node.metadata.name) || this.#heartbeats.has(node.metadata.name) || this.#isAdopted(node);
    // Retries have no rate limit, because after an outage every node must send a heartbeat within its grace period.
    const tuning = { workers: 32, retryRate: 0, backoff: 200, maxBackoff: Math.min(7000, settings.leaseDuration / 4) };
    const providerName = options.provider.name;
    const version = new KubeletVersion(manager.log);
    this.#version = version;
    this.#writer = new NodeWriter({ manager, name: `${name}/status`, providerName, settings, view, tuning, version });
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
    this.#controller = builder.reconcile((key, context) => this.#reconcile(key, context));
  }

  /** The node's name, if there can be no other node. */
  get only(): string | undefined {
    const { nodes, adopt, nodeName } = this.#options.settings;
    return nodes === 1 && !adopt ? nodeName : undefined;
  }

  get ownNames(): string[] {
    return [...this.#own.keys()];
  }

  get(name: string): ServedNode | undefined {
    return this.#cache.get(name);
  }

  /** Whether the controller may act on this node's pods now. */
  serves(name: string): boolean {
    const node = this.#cache.get(name);
    return !!node && this.#isOurs(node) && (this.#heartbeats.get(name)?.state ?? "silent") !== "silent";
  }

  isReady(name: string): boolean {
    return this.#heartbeats.get(name)?.state === "ready";
  }

  problems(): string[] {
    return [...this.#problems.values(), ...this.#writer.problems.values()].slice(0, 1);
  }

  /** Throws if a node that is not this provider's has one of the names. */
  checkNames(): void {
    for (const name of this.#own.keys()) {
      const node = this.#cache.get(name);
      if (node && !this.#isOurs(node)) throw this.#nameTakenError(name);
    }
  }

  /** Throws if the provider cannot give the first node's status. */
  async start(client: Client): Promise<void> {
    const [first] = this.#own.keys();
    if (first && !this.#options.manager.dryRun) {
      await this.#askProvider({ name: first, annotations: {} });
      await this.#version.refresh(client);
    }
    for (const name of this.#own.keys()) this.#controller.enqueue(name);
  }

  changed(name: string): void {
    if (this.#heartbeats.has(name)) this.#controller.enqueue(name);
  }

  async #reconcile(name: string, context: Context): Promise<Outcome> {
    const { manager, endpoints } = this.#options;
    const cached = this.#cache.get(name);
    if (cached ? !this.#isOurs(cached) : !this.#own.has(name)) {
      this.#heartbeats.delete(name);
      this.#writer.forget(name);
      this.#problems.delete(name);
      if (!this.#own.has(name)) return endpoints()?.close(name);
      this.#problems.set(name, this.#nameTakenError(name).message);
      return context.log.error({}, this.#nameTakenError(name).message);
    }
    if (manager.dryRun) return this.#explain(name, cached);
    // The node's arrival in the cache causes its first heartbeat.
    if (!cached) return this.#writer.register(name);
    try {
      const outcome = await this.#sendHeartbeat(cached, context);
      this.#problems.delete(name);
      return outcome;
    } catch (error) {
      this.#problems.set(name, `node ${name} has no heartbeat: ${messageOf(error)}`);
      throw error;
    }
  }

  async #sendHeartbeat(node: ServedNode, { client, clock, sleep }: Context): Promise<Outcome> {
    const { provider, settings, endpoints } = this.#options;
    const { name, uid, annotations = {} } = node.metadata;
    const period = settings.leaseDuration / 4;
    const known = this.#heartbeats.get(name);
    const heartbeat: Heartbeat = known?.uid === uid ? known : { uid, state: "silent", renewAt: undefined };
    this.#heartbeats.set(name, heartbeat);

    const report = await this.#askProvider({ name, annotations }, sleep).catch((error) => {
      this.#setState(name, heartbeat, "notReady");
      this.#writer.forget(name);
      throw error;
    });
    if (report === "silent") {
      heartbeat.state = "silent";
      this.#writer.forget(name);
      return { requeueAfter: period };
    }
    const endpoint = await endpoints()?.open(name);
    const index = this.#own.get(name);
    const wanted =
      index === undefined
        ? describeHealth(report, endpoint)
        : describeOwn({ name, index, provider: provider.name }, settings, report, endpoint);
    this.#setState(name, heartbeat, isConditionTrue(wanted.conditions, "Ready") ? "ready" : "notReady");
    this.#writer.report(node, wanted);

    const now = clock.elapsed();
    if (now >= (heartbeat.renewAt ?? now)) {
      await renewLease(client, node, settings.leaseDuration);
      heartbeat.renewAt = now + period * (heartbeat.renewAt === undefined ? 1 - (this.#started++ % WAVES) / WAVES : 1);
    }
    return { requeueAfter: Math.max(1, Math.min((heartbeat.renewAt ?? now) - clock.elapsed(), settings.statusPeriod)) };
  }

  async #askProvider(node: ProvidedNode, sleep?: Context["sleep"]): Promise<NodeReport | "silent"> {
    const { provider, calls } = this.#options;
    const report = await calls.make({ method: "nodeStatus", sleep }, (call) => provider.nodeStatus?.(node, call));
    return report === "silent" ? report : report === undefined ? {} : checkNodeReport(report);
  }

  #setState(name: string, heartbeat: Heartbeat, state: Heartbeat["state"]): void {
    if (heartbeat.state === state) return;
    heartbeat.state = state;
    this.#options.onStateChange(name);
  }

  #explain(name: string, node: ServedNode | undefined): void {
    this.#controller.about(ServedNode, node ?? { metadata: { name, uid: "", resourceVersion: "" } }).explain({
      action: node ? "serve" : "register",
      reason: "VirtualNode",
      message: `provider ${this.#options.provider.name} would run the node's pods`,
    });
  }

  #isOurs(node: ServedNode): boolean {
    if (!this.#own.has(node.metadata.name)) return this.#isAdopted(node);
    return node.metadata.labels?.[PROVIDER_LABEL] === this.#options.provider.name;
  }

  #isAdopted({ metadata: { labels = {} } }: ServedNode): boolean {
    const { adopt } = this.#options.settings;
    return !!adopt && Object.entries(adopt).every(([key, value]) => labels[key] === value);
  }

  #nameTakenError(name: string): TrimtabError {
    const label = `${PROVIDER_LABEL}=${this.#options.provider.name}`;
    return new TrimtabError(
      `node ${name} exists, and without the label ${label} it may have a kubelet of its own: choose another --nodename, or delete it`,
    );
  }
}
