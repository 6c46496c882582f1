import type { Manager } from "../../index.ts";
import {
  ApiServer,
  addRunningPods,
  addStandIns,
  type CoresOf,
  renewNodeLease,
  restoreObjects,
  type StandIn,
} from "../../sandbox/index.ts";
import { PLACE } from "../../testing/internal.ts";
import { seededRandom } from "../../time/random.ts";
import { VirtualClock } from "../../time/virtual-clock.ts";
import { type InitialState, nodesOf } from "../cluster/initial-state.ts";
import type { ClusterShape } from "../cluster/shape.ts";
import { ApiModel } from "./api-model.ts";
import type { Environment } from "./environment.ts";

/** `nodes` is left out, because a rehearsal runs kubelets that it can make fail. */
const STAND_INS: StandIn[] = [
  "namespace",
  "scheduler",
  "deployment",
  "replicaset",
  "statefulset",
  "disruption",
  "garbage-collector",
  "job",
];

/** In kube-controller-manager each of these groups has a cap of its own. A controller's Events count against its cap. */
const CAPPED_FLOWS = [
  ["deployment"],
  ["replicaset"],
  ["statefulset"],
  ["poddisruptionbudget"],
  ["garbage-collector"],
  ["job", "events"],
];

/** A new sandbox in virtual time, which holds the scenario's initial objects. */
export function sandboxEnvironment(initial: InitialState, cluster: ClusterShape, seed: number): Environment {
  const clock = new VirtualClock(initial.startsAt);
  const random = seededRandom(seed);
  let coresOf: CoresOf | undefined;
  let standIns: Manager;
  const server = new ApiServer({ clock, random, ignoreCelRules: true, isLean: true, coresOf: (pod) => coresOf?.(pod) });
  const model = new ApiModel(server, clock);
  const saved = initial.manifests.map(({ [PLACE]: place, ...object }) => ({ object, place }));
  restoreObjects(server, saved);
  if (cluster.from.length === 0) {
    const nodeNames = nodesOf(initial.manifests).map(({ metadata }) => metadata.name);
    addRunningPods(server, nodeNames);
  }

  return {
    transport: model,
    clock,
    random,
    async addControlPlane(manager) {
      standIns = manager;
      await addStandIns(manager, STAND_INS, { notCollected: ["events", "leases"] });
    },
    applyLimits(caps) {
      const { flows } = standIns.client.connection.requester;
      for (const names of CAPPED_FLOWS) flows.share(names, caps.controllers);
      flows.share(["scheduler"], caps.scheduler);
      model.speed = { ...cluster.apiServer };
    },
    setCpuUsage(source) {
      coresOf = source;
    },
    setSpeed({ latency, capacity }) {
      const old = model.speed ?? cluster.apiServer;
      model.speed = { latency: latency ?? old.latency, capacity: capacity ?? old.capacity };
    },
    renewLease: (nodeName) => renewNodeLease(server, nodeName),
  };
}
