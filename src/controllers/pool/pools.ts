/** Where pools come from: the values of a node label, or OpenYurt's NodePools. */
import { isDeepStrictEqual } from "node:util";
import {
  type Context,
  defineKind,
  type Manager,
  matchesSelector,
  type ObjectOf,
  type Taint,
  TrimtabError,
} from "../../index.ts";
import { hasJoinedWith, type Member, memberAfter, memberOf, PooledNode } from "./members.ts";
import type { PoolChoice } from "./resource.ts";
import { idOf, isOfThePool } from "./taints.ts";

export const OPENYURT = "apps.openyurt.io";
const NODE_POOL_LABEL = `${OPENYURT}/nodepool`;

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

/** Taints are as `idOf` gives them. */
export interface Pool {
  name: string;
  /** The node label whose value is the pool's name. */
  key: string;
  /** A NodePool's own labels, or else the labels that all the pool's nodes share. */
  labels: Record<string, string>;
  /** Set for a NodePool, whose spec says which taints define it. */
  declaredTaints?: string[];
  /** The pool's nodes, in the order in which they are set up. */
  members: Member[];
  /** The taints that all the pool's nodes have. */
  sharedTaints: string[];
  /** The taints that some nodes were seen to join with, each with the creation time of the first such node. */
  arrivals: ReadonlyMap<string, number>;
  /** The taints that any of the pool's nodes has. */
  anyTaints: ReadonlySet<string>;
  hasReadyNode: boolean;
}

/** The pools cannot be read, which is not the same as there being none. */
export class NoNodePoolsError extends TrimtabError {}

/** The node label that a choice's pools go by. */
export const labelKeyOf = ({ nodeLabel }: PoolChoice): string => nodeLabel ?? NODE_POOL_LABEL;

function poolOf(name: string, key: string, members: Member[]): Pool {
  const { labels = { [key]: name }, taints = [] } = members[0] ?? {};
  const isShared = ([label, value]: [string, string]): boolean => members.every((it) => it.labels[label] === value);
  return {
    name,
    key,
    labels: members.length > 1 ? Object.fromEntries(Object.entries(labels).filter(isShared)) : labels,
    members: members.toSorted((a, b) => a.setUpAt - b.setUpAt),
    sharedTaints: taints.filter((taint) => members.every((it) => it.taints.includes(taint))),
    arrivals: arrivalsOf(members, key),
    anyTaints: new Set(members.flatMap((it) => it.taints)),
    hasReadyNode: members.some(({ isReady }) => isReady),
  };
}

function arrivalsOf(members: Member[], key: string): Map<string, number> {
  const arrivals = new Map<string, number>();
  for (const member of members) {
    for (const taint of member.taints.filter((it) => hasJoinedWith(member, key, it))) {
      arrivals.set(taint, Math.min(arrivals.get(taint) ?? Infinity, member.createdAt));
    }
  }
  return arrivals;
}

function poolsByLabel(members: Iterable<Member>, key: string): Map<string, Pool> {
  const groups = new Map<string, Member[]>();
  for (const member of members) {
    const name = Object.hasOwn(member.labels, key) && member.labels[key];
    if (!name) continue;
    const group = groups.get(name) ?? [];
    group.push(member);
    groups.set(name, group);
  }
  return new Map(Array.from(groups, ([name, group]) => [name, poolOf(name, key, group)]));
}

/** Gives the chosen pools, sorted by name. With neither names nor a selector, every pool is chosen. */
async function choosePools(
  choice: PoolChoice,
  byLabel: Map<string, Pool>,
  nodePools: NodePool[],
  { yieldIfBusy }: Context,
): Promise<Pool[]> {
  const { nodeLabel, names, selector } = choice;
  const listed = new Set(names);
  const named = (name: string): Pool => byLabel.get(name) ?? poolOf(name, labelKeyOf(choice), []);
  const all = nodeLabel
    ? Array.from(new Set([...byLabel.keys(), ...listed]), named)
    : nodePools.map(({ metadata: { name, labels = {} }, spec }) => ({
        ...named(name),
        labels,
        declaredTaints: spec?.taints?.filter(isOfThePool).map(idOf) ?? [],
      }));
  const chosen: Pool[] = [];
  for (const pool of all) {
    if (selector) await yieldIfBusy();
    if (listed.has(pool.name) || (selector ? matchesSelector(selector, pool.labels) : !names)) chosen.push(pool);
  }
  return chosen.sort((a, b) => (a.name < b.name ? -1 : 1));
}

export class Pools {
  readonly #manager: Manager;
  /** By the node's UID. */
  readonly #members = new Map<string, Member>();
  /** The pools by their label's key. An entry is dropped when a node with that label changes. */
  readonly #grouped = new Map<string, Map<string, Pool>>();
  readonly #listeners: ((labelKey: string) => void)[] = [];
  #nodePools: NodePools | undefined;

  constructor(manager: Manager) {
    this.#manager = manager;
    manager.watch(PooledNode).onChange((change) => {
      const { uid } = change.object.metadata;
      const before = this.#members.get(uid);
      const after = memberAfter(change, before, manager.clock.now());
      if (isDeepStrictEqual(before, after)) return;
      if (after) this.#members.set(uid, after);
      else this.#members.delete(uid);
      for (const key of Object.keys({ ...before?.labels, ...after?.labels })) {
        this.#grouped.delete(key);
        this.#announce(key);
      }
    });
  }

  /** The listener hears the key of a node label whose pools may have changed. */
  onChange(listener: (labelKey: string) => void): void {
    this.#listeners.push(listener);
  }

  async cached(choice: PoolChoice, context: Context): Promise<Pool[]> {
    const nodePools = choice.nodeLabel ? [] : await this.#cachedNodePools(context);
    const key = labelKeyOf(choice);
    const byLabel = this.#grouped.get(key) ?? poolsByLabel(this.#members.values(), key);
    // A key that no node has is not cached, because no change to a node would ever drop its entry.
    if (byLabel.size > 0) this.#grouped.set(key, byLabel);
    return choosePools(choice, byLabel, nodePools, context);
  }

  /** Reads the pools from the server, as is needed before a deletion. */
  async live(choice: PoolChoice, context: Context): Promise<Pool[]> {
    const { client } = context;
    const { nodeLabel } = choice;
    if (!nodeLabel) {
      return choosePools(choice, new Map(), (await client.list(await this.#nodePoolKind(context))).items, context);
    }
    const { items } = await client.list(PooledNode.where({ labels: nodeLabel }));
    const members = items.map((node) => memberOf(node));
    return choosePools(choice, poolsByLabel(members, nodeLabel), [], context);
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

  /** NodePools are watched only once an owner asks for them, so other clusters need neither the kind nor the right to read it. */
  async #nodePoolKind({ client }: Context): Promise<NodePools> {
    const { resources } = this.#nodePools ? { resources: [] } : await client.discover();
    if (this.#nodePools) return this.#nodePools;
    const found = resources.find(({ group, kind }) => group === OPENYURT && kind === "NodePool");
    if (!found) throw new NoNodePoolsError(`the cluster has no kind NodePool in ${OPENYURT}`);
    this.#nodePools = nodePoolsIn(found.apiVersion);
    this.#manager.watch(this.#nodePools).onChange(() => this.#announce(NODE_POOL_LABEL));
    return this.#nodePools;
  }

  #announce(labelKey: string): void {
    for (const listener of this.#listeners) listener(labelKey);
  }
}
