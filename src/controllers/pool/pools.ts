/** Where pools come from: the values of a node label, or OpenYurt's NodePools. */
import {
  type Context,
  changed,
  defineKind,
  isConditionTrue,
  type Manager,
  matchesSelector,
  Node,
  type ObjectOf,
  type Taint,
  TrimtabError,
  type Watched,
} from "../../index.ts";
import type { PoolChoice } from "./resource.ts";
import { isOfThePool, type PoolTaint } from "./taints.ts";

export const OPENYURT = "apps.openyurt.io";
const NODE_POOL_LABEL = `${OPENYURT}/nodepool`;

export const PooledNode = Node.select({
  metadata: { labels: true },
  spec: { taints: true },
  status: { conditions: { type: true, status: true } },
});
type PooledNode = ObjectOf<typeof PooledNode>;

export const nodePoolsIn = (apiVersion: string) =>
  defineKind<{ spec?: { taints?: Taint[] } }>({
    apiVersion,
    kind: "NodePool",
    plural: "nodepools",
    namespaced: false,
    optional: { hint: "It comes with OpenYurt" },
  }).select({ metadata: { labels: true }, spec: { taints: true } });
type NodePools = ReturnType<typeof nodePoolsIn>;
type NodePool = ObjectOf<NodePools>;

export interface Pool {
  name: string;
  /** The node label whose value is its name. */
  key: string;
  labels: Record<string, string>;
  /** Undefined for a pool with no node to tell from. */
  taints: PoolTaint[] | undefined;
  hasReadyNode: boolean;
}

/** The pools cannot be told, which is not the same as there being none. */
export class NoNodePoolsError extends TrimtabError {}

const isReady = ({ status }: PooledNode): boolean => isConditionTrue(status?.conditions, "Ready");

/** A pool's labels and taints are those that all its nodes share. */
function poolsByLabel(nodes: PooledNode[], key: string): Map<string, Pool> {
  const pools = new Map<string, Pool>();
  for (const node of nodes) {
    const { labels = {} } = node.metadata;
    const name = Object.hasOwn(labels, key) && labels[key];
    if (!name) continue;
    const taints = node.spec?.taints?.filter(isOfThePool) ?? [];
    const known = pools.get(name) ?? { name, key, labels, taints, hasReadyNode: false };
    pools.set(name, {
      ...known,
      labels: Object.fromEntries(Object.entries(known.labels).filter(([label, value]) => labels[label] === value)),
      taints: known.taints?.filter((it) => taints.some(({ key, effect }) => key === it.key && effect === it.effect)),
      hasReadyNode: known.hasReadyNode || isReady(node),
    });
  }
  return pools;
}

/** Sorted by name. With neither names nor a selector, every pool is chosen. */
function choosePools(choice: PoolChoice, byLabel: Map<string, Pool>, nodePools: NodePool[] = []): Pool[] {
  const { nodeLabel: key, names, selector } = choice;
  const listed = new Set(names);
  const empty = (name: string, key: string): Pool => ({
    name,
    key,
    labels: { [key]: name },
    taints: undefined,
    hasReadyNode: false,
  });
  const all = key
    ? [...byLabel.values(), ...[...listed].filter((name) => !byLabel.has(name)).map((name) => empty(name, key))]
    : nodePools.map(({ metadata: { name, labels = {} }, spec }) => ({
        ...(byLabel.get(name) ?? empty(name, NODE_POOL_LABEL)),
        labels,
        taints: spec?.taints?.filter(isOfThePool) ?? [],
      }));
  return all
    .filter(({ name, labels }) => listed.has(name) || (selector ? matchesSelector(selector, labels) : !names))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export class Pools {
  readonly #manager: Manager;
  readonly #nodes: Watched<PooledNode>;
  /** By label's key, until a node changes. */
  readonly #grouped = new Map<string, Map<string, Pool>>();
  readonly #listeners: (() => void)[] = [];
  #nodePools: NodePools | undefined;

  constructor(manager: Manager) {
    const matters = changed((node: PooledNode) => [
      node.metadata.labels,
      node.spec?.taints?.filter(isOfThePool),
      isReady(node),
    ]);
    this.#manager = manager;
    this.#nodes = manager.watch(PooledNode);
    this.#nodes.onChange(({ object, previous }) => {
      if (!matters(object, previous)) return;
      this.#grouped.clear();
      this.#announce();
    });
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  async cached(choice: PoolChoice, context: Context): Promise<Pool[]> {
    const nodePools = choice.nodeLabel ? [] : await this.#cachedNodePools(context);
    const key = choice.nodeLabel ?? NODE_POOL_LABEL;
    const byLabel = this.#grouped.get(key) ?? poolsByLabel(this.#nodes.list(), key);
    this.#grouped.set(key, byLabel);
    return choosePools(choice, byLabel, nodePools);
  }

  /** From the server, as a deletion needs. */
  async live(choice: PoolChoice, context: Context): Promise<Pool[]> {
    const { client } = context;
    const { nodeLabel } = choice;
    if (!nodeLabel) return choosePools(choice, new Map(), (await client.list(await this.#nodePoolKind(context))).items);
    const { items } = await client.list(PooledNode.where({ labels: nodeLabel }));
    return choosePools(choice, poolsByLabel(items, nodeLabel));
  }

  async #cachedNodePools(context: Context): Promise<NodePool[]> {
    const kind = await this.#nodePoolKind(context);
    return context.list(kind).catch((error) => {
      // An upgrade of OpenYurt can take the version away.
      this.#manager.unwatch(kind);
      if (this.#nodePools === kind) this.#nodePools = undefined;
      throw new NoNodePoolsError(`the NodePools cannot be read: ${error.message}`, { cause: error });
    });
  }

  /** Watched only once it is needed, so that other clusters need neither the kind nor the right to it. */
  async #nodePoolKind({ client }: Context): Promise<NodePools> {
    const { resources } = this.#nodePools ? { resources: [] } : await client.discover();
    if (this.#nodePools) return this.#nodePools;
    const found = resources.find(({ group, kind }) => group === OPENYURT && kind === "NodePool");
    if (!found) throw new NoNodePoolsError(`the cluster has no kind NodePool in ${OPENYURT}`);
    this.#nodePools = nodePoolsIn(found.apiVersion);
    this.#manager.watch(this.#nodePools).onChange(() => this.#announce());
    return this.#nodePools;
  }

  #announce(): void {
    for (const listener of this.#listeners) listener();
  }
}
