import { type Manager, ReplicaSet } from "../../index.ts";
import {
  availability,
  Children,
  counts,
  isActive,
  makeWayAfter,
  podFrom,
  readySince,
  WorkloadPod,
} from "./workload.ts";

/** The least useful pods first: unscheduled, then not ready, then the newest. */
function leastUsefulFirst(a: WorkloadPod, b: WorkloadPod): number {
  const rank = (pod: WorkloadPod): number => Number(!!pod.spec?.nodeName) + Number(Number.isFinite(readySince(pod)));
  return rank(a) - rank(b) || (b.metadata.creationTimestamp ?? "").localeCompare(a.metadata.creationTimestamp ?? "");
}

export function replicaSets(manager: Manager): void {
  const children = new Children(manager, WorkloadPod, ReplicaSet);
  manager
    .controller(ReplicaSet)
    .owns(WorkloadPod)
    .reconcile(async (set, context) => {
      const { client, clock, setStatus } = context;
      const { metadata, spec } = set;
      if (!spec) return;
      const pods = (await children.claim(set, spec.selector, client)).filter(isActive);
      const missing = metadata.deletionTimestamp ? 0 : (spec.replicas ?? 1) - pods.length;
      const draft = podFrom(spec.template, ReplicaSet, set, { generateName: `${metadata.name}-` });
      for (let made = 0; made < missing; made++) await client.create(WorkloadPod, draft);
      for (const pod of missing < 0 ? pods.sort(leastUsefulFirst).slice(0, -missing) : [])
        await client.delete(WorkloadPod, pod);
      // Those writes bring another reconcile, with better numbers.
      if (missing !== 0) return;

      const { ready, available, requeueAfter } = availability(pods, spec.minReadySeconds, clock.now());
      await setStatus({
        replicas: pods.length,
        ...counts({ fullyLabeledReplicas: pods.length, readyReplicas: ready, availableReplicas: available }),
        observedGeneration: metadata.generation,
      });
      await makeWayAfter(pods, context);
      return { requeueAfter };
    });
}
