import { Deployment, formatTime, hashOf, Pod, ReplicaSet } from "../../index.ts";
import type { ServedKind } from "../../sandbox/kinds/rules.ts";
import type { Storage } from "../../sandbox/server/storage.ts";
import { setFor } from "../../sandbox/stand-ins/deployment.ts";
import { podFrom } from "../../sandbox/stand-ins/workload.ts";
import type { Random } from "../../time/clock.ts";
import { randomUuid } from "../../time/random.ts";
import { type ClusterShape, coresIn } from "./shape.ts";

const CONDITIONS = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];

/**
 * Deals generated Deployments' pods to the generated nodes, already running. The stand-ins would come to the same
 * at twenty times the cost, and they still see to whatever does not fit.
 */
export function dealPods(storage: Storage, { nodes, nodeSize }: ClusterShape, now: number, random: Random): void {
  const time = formatTime(now);
  const conditions = CONDITIONS.map((type) => ({ type, status: "True", lastTransitionTime: time }));
  const [setKind, podKind] = [ReplicaSet, Pod].map(({ resource }) => storage.kindOf(resource)) as [
    ServedKind,
    ServedKind,
  ];
  const freeCores = Array.from({ length: nodes }, () => coresIn(nodeSize.cpu));
  let dealt = 0;
  for (const deployment of storage.all(Deployment)) {
    const spec = deployment.spec as NonNullable<Deployment["spec"]>;
    const { replicas = 1 } = spec;
    const set = storage.restore<ReplicaSet>(setKind, setFor(deployment, spec, hashOf(spec.template), 1, replicas));
    const model = storage.admit<Pod>(
      podKind,
      podFrom(set.spec?.template, ReplicaSet, set, { generateName: `${set.metadata.name}-` }) as Pod,
    );
    const containers = model.spec?.containers ?? [];
    const cores = coresIn(containers[0]?.resources?.requests?.cpu);
    const containerStatuses = containers.map(({ name, image = "" }) => {
      return {
        name,
        image,
        imageID: "",
        ready: true,
        started: true,
        restartCount: 0,
        state: { running: { startedAt: time } },
      };
    });
    for (let replica = 1; replica <= replicas; replica++) {
      const index = dealt % nodes;
      const left = (freeCores[index] as number) - cores;
      if (left < -1e-9 || dealt >= nodes * nodeSize.pods) break;
      freeCores[index] = left;
      const podIP = `240.${(++dealt >> 16) & 255}.${(dealt >> 8) & 255}.${dealt & 255}`;
      storage.put(Pod, {
        ...model,
        metadata: { ...model.metadata, name: `${set.metadata.name}-${replica}`, uid: randomUuid(random) },
        spec: { ...model.spec, containers, nodeName: `node-${index + 1}` },
        status: {
          ...model.status,
          phase: "Running",
          startTime: time,
          podIP,
          podIPs: [{ ip: podIP }],
          conditions,
          containerStatuses,
        },
      });
    }
  }
}
