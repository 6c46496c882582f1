import { formatMicroTime, Lease, type Manager } from "../../index.ts";
import { ApiServer } from "../../sandbox/server/api-server.ts";
import type { CoresOf } from "../../sandbox/server/pod-metrics.ts";
import { garbageCollector } from "../../sandbox/stand-ins/garbage-collector.ts";
import { addStandIns } from "../../sandbox/stand-ins/index.ts";
import { seededRandom } from "../../time/random.ts";
import { VirtualClock } from "../../time/virtual-clock.ts";
import { restore } from "../cluster/restore.ts";
import { dealPods } from "../cluster/running-start.ts";
import type { ClusterShape } from "../cluster/shape.ts";
import type { World } from "../cluster/world.ts";
import { ApiModel } from "./api-model.ts";
import { runJobs } from "./jobs.ts";
import type { Stage } from "./stage.ts";

/** Each has a cap of its own in kube-controller-manager. A controller's Events come out of its cap. */
const CAPPED = [
  ["deployment"],
  ["replicaset"],
  ["statefulset"],
  ["poddisruptionbudget"],
  ["garbage-collector"],
  ["job", "events"],
];

export function sandboxStage(world: World, cluster: ClusterShape, seed: number): Stage {
  const clock = new VirtualClock(world.startsAt);
  const random = seededRandom(seed);
  let coresOf: CoresOf | undefined;
  let standIns: Manager;
  const server = new ApiServer({ clock, random, ignoreCelRules: true, isLean: true, coresOf: (pod) => coresOf?.(pod) });
  const { storage } = server;
  const model = new ApiModel(server, clock);
  restore(world, storage);
  if (cluster.from.length === 0) dealPods(storage, cluster, clock.now(), random);

  return {
    transport: model,
    clock,
    random,
    step: (limit, isToNextTimer) =>
      clock.advance(isToNextTimer ? Math.min(limit, clock.untilNextTimer ?? limit) : limit),
    async addControlPlane(manager) {
      standIns = manager;
      await addStandIns(manager, ["namespace", "scheduler", "deployment", "replicaset", "statefulset", "disruption"]);
      await garbageCollector(manager, ["events", "leases"]);
      runJobs(manager);
    },
    open(caps, cores) {
      const { flows } = standIns.client.connection.requester;
      for (const names of CAPPED) flows.share(names, caps.controllers);
      flows.share(["scheduler"], caps.scheduler);
      model.speed = { ...cluster.apiServer };
      coresOf = cores;
    },
    setSpeed({ latency, capacity }) {
      const old = model.speed ?? cluster.apiServer;
      model.speed = { latency: latency ?? old.latency, capacity: capacity ?? old.capacity };
    },
    renewLease(name) {
      const lease = storage.get(Lease, { namespace: "kube-node-lease", name });
      const spec = { ...lease?.spec, renewTime: formatMicroTime(clock.now()) };
      if (lease) storage.put(Lease, { ...lease, metadata: { ...lease.metadata }, spec });
    },
  };
}
