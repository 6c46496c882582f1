import { createManager, type Manager } from "trimtab";
import {
  addAutoscaler,
  addNodeIpam,
  addNodeLifecycle,
  addPodGC,
  addPools,
  addRollouts,
  addTaintEviction,
} from "trimtab/controllers";
import type { TestCluster } from "trimtab/testing";
import { addVirtualNodes, simulatedProvider } from "trimtab/virtual-node";
import type { Database } from "./database.ts";
import { MACHINE, THRESHOLD, VIRTUAL_NODE } from "./fixtures.ts";
import type { Pace } from "./pace.ts";

const ms = (time: number): string => `${time}ms`;

export function addEveryController(manager: Manager, pace: Pace, db: Database): void {
  const rules = [
    { selector: "keep", keep: true },
    { selector: "app=report", maxAge: ms(pace.reportAge) },
  ];
  addPodGC(manager, { terminatedPodGCThreshold: THRESHOLD, retention: { minAge: "1s", rules } });
  addNodeLifecycle(manager, {
    nodeMonitorGracePeriod: ms(pace.nodeGrace),
    nodeMonitorPeriod: ms(pace.nodePeriod),
    nodeEvictionRate: 1000 / pace.evictionGap,
  });
  addTaintEviction(manager);
  // The range has only eight blocks, so that blocks are soon reused, and a leaked block is noticed.
  addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.128.0.0/21" });
  addAutoscaler(manager, { syncPeriod: ms(pace.syncPeriod), downscaleStabilization: ms(pace.syncPeriod) });
  addRollouts(manager, { hooks: { db } });
  addPools(manager);
  addVirtualNodes(manager, simulatedProvider(), {
    nodeName: VIRTUAL_NODE,
    leaseDuration: ms(pace.nodeLease),
    kubelet: { enabled: false },
  });
}

/**
 * The test kit's `nodes` stand-in would lift taints, which is the work of the controllers under test. Injected faults
 * do not affect these kubelets.
 */
export async function startKubelets(cluster: TestCluster, pace: Pace): Promise<Manager> {
  const { transport, clock, random } = cluster.client.connection;
  const manager = await createManager({
    name: "kubelets",
    transport,
    clock,
    random,
    leaderElection: false,
    checkRights: false,
    log: "silent",
  });
  addVirtualNodes(manager, simulatedProvider(), {
    nodes: 0,
    adopt: MACHINE,
    leaseDuration: ms(pace.nodeLease),
    kubelet: { enabled: false },
    events: "warnings",
  });
  await cluster.until(manager.start());
  return manager;
}
