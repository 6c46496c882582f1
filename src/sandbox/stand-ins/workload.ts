import {
  type Client,
  type Context,
  controllerOf,
  type Draft,
  ForbiddenError,
  findCondition,
  type KubeObject,
  type LabelSelector,
  type Manager,
  matchesSelector,
  type ObjectOf,
  Pod,
  parseSelector,
  type View,
  withController,
} from "../../index.ts";

/** What the workload stand-ins read of a pod. */
export const WorkloadPod = Pod.select({
  metadata: { labels: true, ownerReferences: true, creationTimestamp: true },
  spec: { nodeName: true },
  status: { phase: true, conditions: { type: true, status: true, lastTransitionTime: true } },
});
export type WorkloadPod = ObjectOf<typeof WorkloadPod>;

type Template =
  NonNullable<Pod["spec"]> extends infer Spec ? { metadata?: Draft<Pod>["metadata"]; spec?: Spec } : never;

/** Whether the pod has neither finished nor begun to be deleted. */
export function isActive({ metadata, status }: WorkloadPod): boolean {
  return !metadata.deletionTimestamp && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

/** Epoch milliseconds since which the pod has been ready, or Infinity. */
export function readySince({ status }: WorkloadPod): number {
  const ready = findCondition(status?.conditions, "Ready");
  return ready?.status === "True" ? Date.parse(ready.lastTransitionTime ?? "") || 0 : Infinity;
}

/** How many pods are ready, how many have been for long enough, and the milliseconds until the next will have. */
export function availability(
  pods: WorkloadPod[],
  minReadySeconds = 0,
  now: number,
): { ready: number; available: number; requeueAfter: number | undefined } {
  const waits = pods.map((pod) => readySince(pod) + minReadySeconds * 1000 - now).filter(Number.isFinite);
  const unmet = minReadySeconds > 0 ? waits.filter((wait) => wait > 0) : [];
  const requeueAfter = unmet.length > 0 ? unmet.reduce((a, b) => Math.min(a, b)) : undefined;
  return { ready: waits.length, available: waits.length - unmet.length, requeueAfter };
}

/** A number, or a percentage of `total`. */
export function scaled(amount: number | string | undefined, total: number, round: (value: number) => number): number {
  return typeof amount === "string" ? round((Number.parseInt(amount, 10) * total) / 100) : (amount ?? 0);
}

/**
 * A create that is refused because the namespace is terminating is no failure, since the owner is about to be deleted
 * too.
 */
export function isNamespaceTerminating(error: unknown): boolean {
  return (
    error instanceof ForbiddenError &&
    !!error.status.details?.causes?.some(({ reason }) => reason === "NamespaceTerminating")
  );
}

export function podFrom(
  template: Template | undefined,
  kind: View,
  owner: KubeObject,
  metadata: Draft<Pod>["metadata"],
): Draft<Pod> {
  const { labels, annotations, finalizers } = template?.metadata ?? {};
  const own = {
    annotations,
    finalizers,
    ...metadata,
    labels: { ...labels, ...metadata?.labels },
    namespace: owner.metadata.namespace,
  };
  return { metadata: withController(own, kind.resource, owner.metadata), spec: template?.spec };
}

/** The server stores a zero as no field at all, so a zero is patched as null. An unchanged status is then not written. */
export function counts<Name extends string>(values: Record<Name, number>): Record<Name, number | null> {
  return Object.fromEntries(Object.entries(values).map(([name, count]) => [name, count || null])) as Record<
    Name,
    number | null
  >;
}

/**
 * A reconcile walks all of a workload's pods, and each pod's change asks for another reconcile. So a large workload
 * yields to the other controllers, and their changes merge into one reconcile. No time passes.
 */
export async function makeWayAfter(pods: readonly unknown[], { sleep }: Context): Promise<void> {
  if (pods.length > 100) await sleep(0);
}

type Owner = KubeObject & { spec?: { selector: LabelSelector } };
type Child = KubeObject & { metadata: Pick<WorkloadPod["metadata"], "labels" | "ownerReferences"> };

/** The children of one kind of workload: it adopts orphans that match its selector, and lets go of those that stop. */
export class Children<T extends Child> {
  readonly #view: View<unknown, T>;
  readonly #ownerKind: View<unknown, Owner>;
  readonly #ownersIn: { get(key: string): Owner[] };
  readonly #byOwner: { get(key: string): T[] };

  constructor(manager: Manager, view: View<unknown, T>, ownerKind: View<unknown, Owner>) {
    this.#view = view;
    this.#ownerKind = ownerKind;
    this.#ownersIn = manager.watch(ownerKind).index(({ metadata }) => metadata.namespace);
    this.#byOwner = manager.watch(view).index((child) => {
      const owner = controllerOf(child);
      return owner
        ? owner.kind === ownerKind.resource.kind
          ? owner.uid
          : undefined
        : `orphans in ${child.metadata.namespace}`;
    });
  }

  adoptersOf(child: T): Owner[] {
    const { namespace = "", labels } = child.metadata;
    if (controllerOf(child) || !labels) return [];
    return this.#ownersIn
      .get(namespace)
      .filter(({ spec }) => spec && matchesSelector(parseSelector(spec.selector), labels));
  }

  async claim(owner: KubeObject, selector: LabelSelector, client: Client): Promise<T[]> {
    const { uid, namespace, deletionTimestamp } = owner.metadata;
    const requirements = parseSelector(selector);
    const matches = ({ metadata }: T): boolean => matchesSelector(requirements, metadata.labels);
    const setOwners = (child: T, ownerReferences: unknown): Promise<T> =>
      client.patch(this.#view, child, { merge: { metadata: { ownerReferences } } }, { ifUnchanged: true });
    const owned = this.#byOwner.get(uid);
    if (deletionTimestamp) return owned;
    const claimed: T[] = [];
    for (const child of owned) {
      if (matches(child)) claimed.push(child);
      else
        await setOwners(
          child,
          child.metadata.ownerReferences?.filter((reference) => reference.uid !== uid),
        );
    }
    for (const orphan of this.#byOwner.get(`orphans in ${namespace}`)) {
      if (!matches(orphan) || orphan.metadata.deletionTimestamp) continue;
      // The owner is read from the server, because the cache may not show yet that the owner is being deleted and has
      // just orphaned this child.
      const live = await client.find(this.#ownerKind, owner);
      if (live?.metadata.uid !== uid || live.metadata.deletionTimestamp) break;
      claimed.push(
        await setOwners(
          orphan,
          withController(orphan.metadata, this.#ownerKind.resource, owner.metadata).ownerReferences,
        ),
      );
    }
    return claimed;
  }
}
