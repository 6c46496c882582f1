import {
  type Context,
  controllerOf,
  Deployment,
  groupOf,
  type Index,
  matchesSelector,
  ReplicaSet,
  type Requirement,
  StatefulSet,
  type View,
  type Watched,
} from "../../index.ts";
import type { ScaledPod } from "./pods.ts";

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

/** A namespace's name has no slash, so it is a key of its own. */
function keysOf({ metadata: { namespace = "", labels = {} } }: ScaledPod): string[] {
  return [namespace, ...Object.entries(labels).map(([key, value]) => `${namespace}/${key}=${value}`)];
}

/** Finds an autoscaler's pods, and the others who read them, in time that grows only with those pods. */
export class Selection {
  readonly #pods: Index<ScaledPod>;
  readonly #claims = new Map<string, { claim: Claim; keys: string[] }>();
  readonly #claimsAt = new Map<string, Set<Claim>>();

  constructor(pods: Watched<ScaledPod>) {
    this.#pods = pods.index(keysOf);
  }

  /** Replaces the claim that has this id. */
  async claim(id: string, claim: Claim, context: Context): Promise<{ pods: ScaledPod[]; rivals: Claim[] }> {
    const keys = this.#narrowestKeys(claim);
    this.release(id);
    this.#claims.set(id, { claim, keys });
    for (const key of keys) this.#claimsAt.set(key, (this.#claimsAt.get(key) ?? new Set<Claim>()).add(claim));

    const pods: ScaledPod[] = [];
    const rivals = new Set<Claim>();
    const covers = (it: Claim, pod: ScaledPod): boolean | Promise<boolean> =>
      matchesSelector(it.selector, pod.metadata.labels) && (!it.isByOwnership || isOwnedBy(it.targetUid, pod, context));
    for (const pod of keys.flatMap((key) => this.#pods.get(key))) {
      if (!(await covers(claim, pod))) continue;
      pods.push(pod);
      for (const other of keysOf(pod).flatMap((key) => [...(this.#claimsAt.get(key) ?? [])])) {
        if (other !== claim && !rivals.has(other) && (await covers(other, pod))) rivals.add(other);
      }
    }
    return { pods, rivals: [...rivals] };
  }

  release(id: string): void {
    const { claim, keys = [] } = this.#claims.get(id) ?? {};
    this.#claims.delete(id);
    for (const key of keys) {
      const claims = this.#claimsAt.get(key);
      if (claims?.delete(claim as Claim) && claims.size === 0) this.#claimsAt.delete(key);
    }
  }

  /** Keys that between them have every pod that matches, and as few others as can be. */
  #narrowestKeys({ namespace, selector }: Claim): string[] {
    const choices = selector
      .filter(({ operator }) => operator === "In")
      .map(({ key, values }) => [...new Set(values)].map((value) => `${namespace}/${key}=${value}`));
    const size = (keys: string[]): number => keys.reduce((total, key) => total + this.#pods.count(key), 0);
    return choices.sort((a, b) => size(a) - size(b))[0] ?? [namespace];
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
