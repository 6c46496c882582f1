import { isDeepStrictEqual } from "node:util";
import {
  type Context,
  controllerOf,
  Deployment,
  groupOf,
  type Index,
  isConditionTrue,
  matchesSelector,
  ReplicaSet,
  type Requirement,
  StatefulSet,
  type View,
  type Watched,
} from "../../index.ts";
import type { ScaledPod } from "./pods.ts";
import type { ForEach } from "./time-slicer.ts";

/** The pods that one autoscaler reads. */
export interface Claim {
  /** The autoscaler's kind and name, such as "Autoscaler web". */
  holder: string;
  namespace: string;
  selector: Requirement[];
  targetUid: string;
  isByOwnership: boolean;
}

type Owned = Pick<ScaledPod, "metadata">;

const OWNERSHIP = { metadata: { ownerReferences: true } } as const;
/**
 * The kinds that can own a pod on behalf of a target. Each is watched only once an autoscaler selects by ownership
 * through it.
 */
export const INTERMEDIATE_OWNERS = new Map<string, View<unknown, Owned>>([
  ["ReplicaSet", ReplicaSet.select(OWNERSHIP)],
  ["Deployment", Deployment.select(OWNERSHIP)],
  ["StatefulSet", StatefulSet.select(OWNERSHIP)],
]);

/** Each key of the index costs memory, so a pod with more labels, or a requirement with more values, gets none by label. */
const MOST_KEYS = 64;
/** The search for overlapping claims stops at this many, which is enough to name in a message. */
const MOST_OVERLAPPING = 5;

/** The index key of a namespace's pods that have very many labels. Every claim looks under it. */
const unsortedKey = (namespace: string): string => `${namespace}/*`;

/** A pod's keys in the index. A namespace's name has no slash, so it cannot clash with the key of a label. */
function keysOf({ metadata: { namespace = "", labels = {} } }: ScaledPod): string[] {
  const names = Object.keys(labels);
  if (names.length > MOST_KEYS) return [namespace, unsortedKey(namespace)];
  return [namespace, ...names.map((name) => `${namespace}/${name}=${labels[name]}`)];
}

export interface Chosen {
  /** The list is incomplete if other claims overlap. */
  pods: ScaledPod[];
  /** How many of those are running and ready. */
  ready: number;
  /** How many pods match by label, whoever owns them. */
  matching: number;
  /** Some of the other claims on these pods. */
  overlapping: Claim[];
}

/** Finds an autoscaler's pods, and the other autoscalers that read them, in time that grows only with those pods. */
export class Selection {
  readonly #pods: Index<ScaledPod>;
  /** The claims by id, each with the index keys that it is filed under. */
  readonly #claims = new Map<string, { claim: Claim; keys: string[] }>();
  readonly #idsAt = new Map<string, Set<string>>();

  constructor(pods: Watched<ScaledPod>) {
    this.#pods = pods.index(keysOf);
  }

  /** Replaces the claim that has this id. */
  async claim(id: string, claim: Claim, context: Context, forEach: ForEach): Promise<Chosen> {
    const keys = this.#narrowestKeys(claim);
    // A claim keeps its place in the order if it can, so that the same overlapping claims are named each time.
    if (!isDeepStrictEqual(keys, this.#claims.get(id)?.keys)) this.release(id);
    this.#claims.set(id, { claim, keys });
    for (const key of keys) this.#idsAt.set(key, (this.#idsAt.get(key) ?? new Set<string>()).add(id));

    const pods = new Map<string, ScaledPod>();
    const overlapping = new Map<string, Claim>();
    let ready = 0;
    let matching = 0;
    const matches = (it: Claim, pod: ScaledPod): boolean => matchesSelector(it.selector, pod.metadata.labels);
    const owns = (it: Claim, pod: ScaledPod): boolean | Promise<boolean> =>
      !it.isByOwnership || isOwnedBy(it.targetUid, pod, context);
    const candidates = filedUnder(
      keys,
      (key) => this.#pods.iterate(key),
      () => overlapping.size > 0,
    );
    await forEach(candidates, async (pod) => {
      if (pods.has(pod.metadata.name) || !matches(claim, pod)) return;
      matching++;
      if (!(await owns(claim, pod))) return;
      pods.set(pod.metadata.name, pod);
      if (pod.status?.phase === "Running" && isConditionTrue(pod.status.conditions, "Ready")) ready++;
      const others = filedUnder(
        keysOf(pod),
        (key) => this.#idsAt.get(key) ?? [],
        () => overlapping.size === MOST_OVERLAPPING,
      );
      await forEach(others, async (otherId) => {
        const other = otherId !== id && this.#claims.get(otherId)?.claim;
        if (other && matches(other, pod) && (await owns(other, pod))) overlapping.set(otherId, other);
      });
    });
    return { pods: [...pods.values()], ready, matching, overlapping: [...overlapping.values()] };
  }

  release(id: string): void {
    for (const key of this.#claims.get(id)?.keys ?? []) {
      const ids = this.#idsAt.get(key);
      if (ids?.delete(id) && ids.size === 0) this.#idsAt.delete(key);
    }
    this.#claims.delete(id);
  }

  /** Keys that between them have every pod that matches, and as few others as can be. */
  #narrowestKeys({ namespace, selector }: Claim): string[] {
    const choices = selector
      .filter(({ operator, values }) => operator === "In" && values.length <= MOST_KEYS)
      .map(({ key, values }) => [...new Set(values)].map((value) => `${namespace}/${key}=${value}`));
    const size = (keys: string[]): number => keys.reduce((total, key) => total + this.#pods.count(key), 0);
    const [narrowest] = choices.sort((a, b) => size(a) - size(b));
    return narrowest ? [...narrowest, unsortedKey(namespace)] : [namespace];
  }
}

function* filedUnder<T>(keys: string[], itemsAt: (key: string) => Iterable<T>, isEnough: () => boolean): Generator<T> {
  for (const key of keys) {
    for (const item of itemsAt(key)) {
      if (isEnough()) return;
      yield item;
    }
  }
}

/** `depth` bounds the search, since owners can form a cycle. */
async function isOwnedBy(
  uid: string,
  child: Owned,
  context: Context,
  depth = INTERMEDIATE_OWNERS.size,
): Promise<boolean> {
  const owner = controllerOf(child);
  if (!owner || owner.uid === uid) return !!owner;
  const view = depth > 0 && groupOf(owner.apiVersion) === "apps" ? INTERMEDIATE_OWNERS.get(owner.kind) : undefined;
  const parent = view && (await context.get(view, { name: owner.name, namespace: child.metadata.namespace }));
  return parent?.metadata.uid === owner.uid && isOwnedBy(uid, parent, context, depth - 1);
}
