import { Deployment, formatTime, hashOf, Node, Pod, ReplicaSet } from "../../index.ts";
import { randomUuid } from "../../time/random.ts";
import type { ServedKind } from "../kinds/rules.ts";
import type { ApiServer } from "../server/api-server.ts";
import { setFor } from "../stand-ins/deployment.ts";
import { needsOf } from "../stand-ins/fit.ts";
import { Placement } from "../stand-ins/placement.ts";
import { podFrom } from "../stand-ins/workload.ts";

const CONDITIONS = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];

/**
 * Gives each stored Deployment its ReplicaSet and running pods, placed on the named nodes as the scheduler would place
 * them. The stand-ins would reach the same state at twenty times the cost, and they still create any pod that does not
 * fit. The sandbox must have no ReplicaSets or pods yet.
 */
export function addRunningPods({ storage }: ApiServer, nodeNames: readonly string[]): void {
  const now = formatTime(storage.clock.now());
  const setKind = storage.kindOf(ReplicaSet.resource) as ServedKind;
  const podKind = storage.kindOf(Pod.resource) as ServedKind;
  const nodes = nodeNames.flatMap((name) => storage.get(Node, { name }) ?? []);
  const placement = new Placement();
  let started = 0;
  for (const deployment of storage.all(Deployment)) {
    const spec = deployment.spec as NonNullable<Deployment["spec"]>;
    const { replicas = 1 } = spec;
    const set = storage.restore<ReplicaSet>(setKind, setFor(deployment, spec, hashOf(spec.template), 1, replicas));
    // Admission is the costly step, so one pod is admitted and the replicas share its parts.
    const draft = podFrom(set.spec?.template, ReplicaSet, set, { generateName: `${set.metadata.name}-` });
    const admitted = storage.admit<Pod>(podKind, draft as Pod);
    const needs = needsOf(admitted);
    const status = runningStatusOf(admitted, now);
    for (let replica = 1; replica <= replicas; replica++) {
      const { nodeName } = placement.findNode(admitted, needs, nodes);
      if (nodeName === undefined) break;
      const podIP = podAddress(++started);
      const pod = {
        ...admitted,
        metadata: { ...admitted.metadata, name: `${set.metadata.name}-${replica}`, uid: randomUuid(storage.random) },
        spec: admitted.spec && { ...admitted.spec, nodeName },
        status: { ...status, podIP, podIPs: [{ ip: podIP }] },
      };
      placement.reserve(pod, nodeName, needs);
      storage.put(Pod, pod);
    }
  }
}

function runningStatusOf({ spec, status }: Pod, since: string): Pod["status"] {
  const conditions = CONDITIONS.map((type) => ({ type, status: "True", lastTransitionTime: since }));
  const containerStatuses = spec?.containers.map(({ name, image = "" }) => ({
    name,
    image,
    imageID: "",
    ready: true,
    started: true,
    restartCount: 0,
    state: { running: { startedAt: since } },
  }));
  return { ...status, phase: "Running", startTime: since, conditions, containerStatuses };
}

/** The nth address of 240.0.0.0/8, which is reserved and so belongs to no real machine. */
function podAddress(nth: number): string {
  return `240.${(nth >> 16) & 255}.${(nth >> 8) & 255}.${nth & 255}`;
}
