import { adderOf, type BuiltIn } from "../built-in.ts";
import { monitorNodes } from "./monitor.ts";
import { markPodsNotReady } from "./pod-readiness.ts";
import { declaration, type NodeLifecycleSettings } from "./settings.ts";

export const builtIn: BuiltIn<NodeLifecycleSettings> = {
  addTo(manager, settings) {
    const nodes = monitorNodes(manager, settings);
    const pods = markPodsNotReady(manager, settings, nodes.job);
    return (next) => {
      nodes.configure(next);
      pods.configure(next.podQueue);
    };
  },
};

/**
 * Adds the controller that marks silent nodes Unknown, takes their pods out of Services, and taints failed nodes at
 * each zone's rate. The options are the keys of `nodeLifecycle` in the config file. A bad option throws.
 *
 * It evicts no pod itself: that takes `addTaintEviction`, or kube-controller-manager's taint eviction controller.
 * A node is marked only after a live read of its Lease confirms the silence. While every zone is down, the NoExecute
 * taints come off.
 *
 * It stands down, and writes nothing, while kube-controller-manager's copy is running. It cannot be sharded.
 * A grace period under 12 s is accepted here, for tests, but healthy kubelets would miss it.
 *
 * @example
 * addNodeLifecycle(manager, { nodeMonitorGracePeriod: "30s", nodeEvictionRate: 0.5 });
 */
export const addNodeLifecycle = adderOf(declaration, builtIn);
