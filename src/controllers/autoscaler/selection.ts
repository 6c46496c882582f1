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
import type { ForEach } from "./turns.ts";

/** The pods that one autoscaler reads. */
export interface Claim {
  /** Such as "Autoscaler web". */
  holder: string;
  namespace: string;
  selector: Requirement[];
  targetUid: string;
  isByOwnership: boolean;
}

type Owned = Pick<ScaledPod, "metadata">;

const OWNERSHIP = { metadata: { ownerReferences: true } } as const;
/** What can stand between a pod and a target. Each is watched only once someone selects by ownership through it. */
export const GO_BETWEENS = new Map<string, View<unknown, Owned>>([
  ["ReplicaSet", ReplicaSet.select(OWNERSHIP)],
  ["Deployment", Deployment.select(OWNERSHIP)],
  ["StatefulSet", StatefulSet.select(OWNERSHIP)],
]);

/** Each key of the index costs memory, so a pod with more labels, or a requirement with more values, gets none by label. */
const MOST_KEYS = 64;
/** Enough to name in a message. */
const MOST_RIVALS = 5;

/** Where a namespace's pods with very many labels are filed. Every claim looks there. */
const unsortedKey = (namespace: string): string => `${namespace}/*`;

/** A namespace's name has no slash, so it is a key of its own. */
function keysOf({ metadata: { namespace = "", labels = {} } }: ScaledPod): string[] {
  const names = Object.keys(labels);
  if (names.length > MOST_KEYS) return [namespace, unsortedKey(namespace)];
  return [namespace, ...names.map((name) => `${namespace}/${name}=${labels[name]}`)];
}

export interface Chosen {
  /** Incomplete if there are rivals. */
  pods: ScaledPod[];
  /** How many of those are running and ready. */
  ready: number;
  /** How many pods match by label, whoever owns them. */
  matching: number;
  /** Some of the others who read these pods. */
  rivals: Claim[];
}

/** Finds an autoscaler's pods, and the others who read them, in time that grows only with those pods. */
export class Selection {
  readonly #pods: Index<ScaledPod>;
  /** By id. */
  readonly #claims = new Map<string, { claim: Claim; keys: string[] }>();
  readonly #idsAt = new Map<string, Set<string>>();

  constructor(pods: Watched<ScaledPod>) {
    this.#pods = pods.index(keysOf);
  }

  /** Replaces the claim that has this id. */
  async claim(id: string, claim: Claim, context: Context, forEach: ForEach): Promise<Chosen> {
    const keys = this.#narrowestKeys(claim);
    // A claim keeps its place if it can, so that the same rivals are named each time.
    if (!isDeepStrictEqual(keys, this.#claims.get(id)?.keys)) this.release(id);
    this.#claims.set(id, { claim, keys });
    for (const key of keys) this.#idsAt.set(key, (this.#idsAt.get(key) ?? new Set<string>()).add(id));

    const pods = new Map<string, ScaledPod>();
    const rivals = new Map<string, Claim>();
    let ready = 0;
    let matching = 0;
    const matches = (it: Claim, pod: ScaledPod): boolean => matchesSelector(it.selector, pod.metadata.labels);
    const owns = (it: Claim, pod: ScaledPod): boolean | Promise<boolean> =>
      !it.isByOwnership || isOwnedBy(it.targetUid, pod, context);
    const candidates = filedUnder(
      keys,
      (key) => this.#pods.iterate(key),
      () => rivals.size > 0,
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
        () => rivals.size === MOST_RIVALS,
      );
      await forEach(others, async (otherId) => {
        const other = otherId !== id && this.#claims.get(otherId)?.claim;
        if (other && matches(other, pod) && (await owns(other, pod))) rivals.set(otherId, other);
      });
    });
    return { pods: [...pods.values()], ready, matching, rivals: [...rivals.values()] };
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
async function isOwnedBy(uid: string, child: Owned, context: Context, depth = GO_BETWEENS.size): Promise<boolean> {
  const owner = controllerOf(child);
  if (!owner || owner.uid === uid) return !!owner;
  const view = depth > 0 && groupOf(owner.apiVersion) === "apps" ? GO_BETWEENS.get(owner.kind) : undefined;
  const parent = view && (await context.get(view, { name: owner.name, namespace: child.metadata.namespace }));
  return parent?.metadata.uid === owner.uid && isOwnedBy(uid, parent, context, depth - 1);
}
