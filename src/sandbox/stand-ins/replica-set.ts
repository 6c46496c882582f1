import {
  ApiError,
  type Client,
  type Draft,
  type Manager,
  type Pod,
  ReplicaSet,
  withPodCondition,
} from "../../index.ts";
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

/** Returns the server's message if the server refuses the pod. */
async function createPods(client: Client, draft: Draft<Pod>, count: number): Promise<string | undefined> {
  try {
    for (let made = 0; made < count; made++) await client.create(WorkloadPod, draft);
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError) || ![403, 422, 501].includes(error.code)) throw error;
    // The generated name is cut out of the message, because it would make each refusal look new.
    return error.status.message?.replace(/"[^"]*" (?=is (forbidden|invalid))/, "");
  }
}

export function replicaSets(manager: Manager): void {
  const children = new Children(manager, WorkloadPod, ReplicaSet);
  manager
    .controller(ReplicaSet, { workers: 5 })
    .owns(WorkloadPod)
    .watches(WorkloadPod, (pod) => children.adoptersOf(pod))
    .reconcile(async (set, context) => {
      const { client, clock, setStatus } = context;
      const { metadata, spec, status } = set;
      if (!spec) return;
      const pods = (await children.claim(set, spec.selector, client)).filter(isActive);
      const missing = metadata.deletionTimestamp ? 0 : (spec.replicas ?? 1) - pods.length;
      const refusal = await createPods(
        client,
        podFrom(spec.template, ReplicaSet, set, { generateName: `${metadata.name}-` }),
        missing,
      );
      for (const pod of missing < 0 ? pods.sort(leastUsefulFirst).slice(0, -missing) : []) {
        await client.delete(WorkloadPod, pod);
      }
      // Creating or deleting pods triggers another reconcile, which writes the status with newer counts.
      if (missing !== 0 && !refusal) return;

      const failure = { type: "ReplicaFailure", status: "True", reason: "FailedCreate", message: refusal };
      const { ready, available, requeueAfter } = availability(pods, spec.minReadySeconds, clock.now());
      await setStatus({
        replicas: pods.length,
        ...counts({ fullyLabeledReplicas: pods.length, readyReplicas: ready, availableReplicas: available }),
        observedGeneration: metadata.generation,
        conditions: refusal ? withPodCondition(status?.conditions, failure, clock.now()) : null,
      });
      await makeWayAfter(pods, context);
      return { requeueAfter: refusal ? "10s" : requeueAfter };
    });
}
