import { type Client, ConnectionError, type Manager, type Pod, type WireRequest, type WireResponse } from "trimtab";
import { parseResourcePath } from "../../src/sandbox/server/request.ts";
import { type ClusterState, holderIn, named, readClusterState, readinessOf } from "./cluster-state.ts";
import { ELECTION } from "./fixtures.ts";
import { type Case, checkFor, ruleName, type Write } from "./rules.ts";
import { Tally } from "./tally.ts";

/** Each controller, and the names of the flows in which it sends requests. */
export const CONTROLLERS = {
  "pod GC": /^pod-garbage-collector/,
  "node lifecycle": /^node-lifecycle/,
  "taint eviction": /^taint-eviction/,
  "node IPAM": /^node-ipam/,
  autoscaler: /autoscaler/,
  rollout: /^rollout/,
  pool: /^pool/,
  "virtual node": /^virtual-node|Pod/,
};

/** Pod GC's page says that its count of finished pods can be this stale. */
const STALEST_COUNT = 45_000;
const LIVE_READS_KEPT = 16;

interface Process {
  /** The identity that the process last wrote into the election's Lease. */
  identity?: string;
}

type Send = (request: WireRequest) => Promise<WireResponse>;

/**
 * Intercepts requests between the injected faults and the server. It reads the cluster's state before each write, and
 * judges the write if the server accepts it.
 */
export class Auditor {
  readonly violations: string[] = [];
  /** Writes that landed, by controller. */
  readonly work = new Tally();
  /** Writes that were judged right, by rule. */
  readonly entitled = new Tally();
  readonly #client: Client;
  readonly #context: Pick<Case, "pace" | "script" | "db">;
  readonly #senders = new WeakMap<WireRequest, Process>();
  /**
   * In real time the cluster can change between a controller's last look and its write, and no controller can help that.
   * So there a rule may also hold by the state at one of that controller's latest live reads. Virtual time has no such excuse.
   */
  readonly #liveReads: Map<string, Partial<ClusterState>[]> | undefined;
  #collected: { pod: Pod; at: number }[] = [];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(client: Client, context: Pick<Case, "pace" | "script" | "db">, isRealTime: boolean) {
    const { transport } = client.connection;
    const send = transport.send.bind(transport);
    this.#client = client.with({ urgent: true });
    this.#context = context;
    this.#liveReads = isRealTime ? new Map() : undefined;
    transport.send = (request) => {
      const sender = this.#senders.get(request);
      return sender ? this.#admit(request, sender, send) : send(request);
    };
  }

  follow(manager: Manager): void {
    const { transport } = manager.client.connection;
    const send = transport.send.bind(transport);
    const process: Process = {};
    transport.send = (request) => {
      this.#senders.set(request, process);
      return send(request);
    };
  }

  async #admit(request: WireRequest, sender: Process, send: Send): Promise<WireResponse> {
    const { method, path, flow, body = "{}" } = request;
    const target = parseResourcePath(path.split("?")[0] ?? "");
    if (!target || target.plural === "events") return send(request);
    const { plural, namespace, name, subresource } = target;
    const controller = Object.entries(CONTROLLERS).find(([, flows]) => flows.test(flow))?.[0];
    if (method === "GET") {
      if (controller && ["nodes", "pods", "leases"].includes(plural)) await this.#noteLiveRead(controller);
      return send(request);
    }
    if (plural === "leases" && namespace === ELECTION.namespace)
      sender.identity ||= JSON.parse(body).spec.holderIdentity;
    const action = `${method} ${plural}${subresource ? `/${subresource}` : ""}`;
    const write = { controller: controller ?? flow, action, name, body: JSON.parse(body) };
    const response = await this.#judge(write, sender, () => send(request));
    if (controller && response.status < 300) this.work.add(controller);
    return response;
  }

  #judge(write: Write, sender: Process, send: () => Promise<WireResponse>): Promise<WireResponse> {
    const check = checkFor(write);
    if (!check) return send();
    const { clock } = this.#client;
    // Writes pass one at a time, so that two writes are never both judged by the state from before either.
    const judging = this.#turn.then(async () => {
      const state = await this.#read(["leases", ...check.reads]);
      const now = clock.now();
      this.#collected = this.#collected.filter(({ at }) => at + STALEST_COUNT > now);
      const facts = { ...state, ...this.#context, write, now, lately: this.#collected.map(({ pod }) => pod) };
      const cases = [facts, ...(this.#liveReads?.get(write.controller) ?? []).map((seen) => ({ ...facts, ...seen }))];
      const [rule] = cases.flatMap((it) => Object.keys(check.rules).filter((name) => check.rules[name]?.(it)));
      const response = await send();
      if (response.status < 300) this.#record(facts, rule, sender);
      return response;
    });
    this.#turn = judging.catch(() => {});
    return judging;
  }

  #record(facts: Case, rule: string | undefined, sender: Process): void {
    const { write, now } = facts;
    const { controller, action, name, body } = write;
    const wrongs = [
      !rule && `no rule entitles it${circumstancesOf(facts)}`,
      action.startsWith("DELETE") && !body.preconditions?.uid && "it names no UID",
      (!sender.identity || sender.identity !== holderIn(facts)) && "its sender does not hold the Lease",
    ].filter(Boolean);
    if (rule && wrongs.length === 0) this.entitled.add(ruleName(write, rule));
    else
      this.violations.push(`${new Date(now).toISOString()} ${controller}, ${action} ${name}: ${wrongs.join(", and ")}`);
    const pod = action === "DELETE pods" && controller === "pod GC" && named(facts.pods, name);
    if (pod && rule !== "over the threshold") this.#collected.push({ pod, at: now });
  }

  async #noteLiveRead(controller: string): Promise<void> {
    if (!this.#liveReads) return;
    const seen = await this.#read(["nodes", "pods", "leases"]);
    this.#liveReads.set(controller, [seen, ...(this.#liveReads.get(controller) ?? [])].slice(0, LIVE_READS_KEPT));
  }

  /** If the state cannot be read, the write is not sent, since it could not be judged. */
  #read(parts: (keyof ClusterState)[]): Promise<ClusterState> {
    return readClusterState(this.#client, parts).catch((cause) => {
      throw new ConnectionError("the server is away", { cause, maybeSent: false });
    });
  }
}

function circumstancesOf({ write, pods = [], nodes = [] }: Case): string {
  const pod = named(pods, write.name);
  if (!pod) return "";
  const node = named(nodes, pod.spec?.nodeName);
  const taints = node?.spec?.taints?.map(({ key, effect, timeAdded = "" }) => `${key}:${effect} ${timeAdded}`) ?? [];
  return ` (${pod.status?.phase} on ${pod.spec?.nodeName}, ${node ? `Ready=${readinessOf(node)} [${taints}]` : "gone"})`;
}
