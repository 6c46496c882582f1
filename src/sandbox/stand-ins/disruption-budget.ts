import {
  controllerOf,
  Deployment,
  type Manager,
  matchesSelector,
  PodDisruptionBudget,
  parseSelector,
  ReplicaSet,
  StatefulSet,
} from "../../index.ts";
import { isActive, makeWayAfter, readySince, scaled, WorkloadPod } from "./workload.ts";

/** Keeps each budget's status up to date. The eviction subresource counts `disruptionsAllowed` down from there. */
export function disruptionBudgets(manager: Manager): void {
  const budgetsIn = manager.watch(PodDisruptionBudget).index(({ metadata }) => metadata.namespace);
  const owners = {
    Deployment: manager.watch(Deployment),
    ReplicaSet: manager.watch(ReplicaSet),
    StatefulSet: manager.watch(StatefulSet),
  };

  type Owned = WorkloadPod | Deployment | ReplicaSet | StatefulSet;
  const topOwner = (object: Owned): Deployment | ReplicaSet | StatefulSet | undefined => {
    const { kind = "", name = "" } = controllerOf(object) ?? {};
    const owner = Object.hasOwn(owners, kind)
      ? owners[kind as keyof typeof owners].get({ name, namespace: object.metadata.namespace })
      : undefined;
    return owner?.kind === "ReplicaSet" && !("kind" in object) ? (topOwner(owner) ?? owner) : owner;
  };
  const covering = ({ metadata }: WorkloadPod): PodDisruptionBudget[] =>
    budgetsIn
      .get(metadata.namespace ?? "")
      .filter(({ spec }) => spec?.selector && matchesSelector(parseSelector(spec.selector), metadata.labels));

  manager
    .controller(PodDisruptionBudget)
    .watches(WorkloadPod, covering)
    .reads(Deployment)
    .reads(ReplicaSet)
    .reads(StatefulSet)
    .reconcile(async ({ metadata, spec = {}, status }, context) => {
      const { list, setStatus } = context;
      const { selector, minAvailable, maxUnavailable } = spec;
      const pods = selector ? await list(WorkloadPod, { namespace: metadata.namespace, labels: selector }) : [];
      const scale = [...new Set(pods.map(topOwner))].reduce((sum, owner) => sum + (owner?.spec?.replicas ?? 0), 0);
      const expectedPods = typeof minAvailable === "number" ? pods.length : scale;
      const desiredHealthy =
        maxUnavailable === undefined
          ? scaled(minAvailable, expectedPods, Math.ceil)
          : Math.max(0, expectedPods - scaled(maxUnavailable, expectedPods, Math.ceil));
      // An evicted pod is not healthy, even while the cache has yet to see its deletion.
      const evicted = status?.disruptedPods ?? {};
      const isEvicted = (pod: WorkloadPod): boolean =>
        (evicted[pod.metadata.name] ?? "") > (pod.metadata.creationTimestamp ?? "");
      const active = pods.filter(isActive);
      const currentHealthy = active.filter((pod) => Number.isFinite(readySince(pod)) && !isEvicted(pod)).length;
      const stillThere = new Set(active.filter(isEvicted).map((pod) => pod.metadata.name));
      const disrupted = Object.entries(evicted).filter(([name]) => stillThere.has(name));
      await setStatus({
        observedGeneration: metadata.generation,
        disruptionsAllowed: expectedPods > 0 ? Math.max(0, currentHealthy - desiredHealthy) : 0,
        disruptedPods: disrupted.length > 0 ? Object.fromEntries(disrupted) : undefined,
        currentHealthy,
        desiredHealthy,
        expectedPods,
      });
      await makeWayAfter(pods, context);
    });
}
