import { type Draft, isConditionTrue, type Manager, NOT_READY_TAINT, Node, ZONE_LABEL } from "../../index.ts";
import { addVirtualNodes, SIMULATED_LABEL, simulatedProvider } from "../../virtual-node/index.ts";

/** Only nodes with this label are run, so a test can still make a node that does nothing. */
const SIMULATED = { [SIMULATED_LABEL]: "true" };

const TaintedNode = Node.select({
  metadata: { labels: true },
  spec: { taints: true },
  status: { conditions: { type: true, status: true } },
});

export function simulatedNode(name: string, zone: string): Draft<Node> {
  const size = { cpu: "16", memory: "64Gi", pods: "110" };
  const labels = {
    ...SIMULATED,
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    [ZONE_LABEL]: zone,
  };
  return { metadata: { name, labels }, status: { capacity: size, nodeInfo: { kubeletVersion: "v1.34.3" } as never } };
}

/** Stands in for the kubelet, with the simulated provider. A pod ends only if its annotation says so. */
export function nodes(manager: Manager): void {
  addVirtualNodes(manager, simulatedProvider({ jobDuration: 0 }), {
    nodes: 0,
    adopt: SIMULATED,
    kubelet: { enabled: false },
    events: "warnings",
  });

  // Lifts the not-ready taint from a node that is ready. On a real cluster the node lifecycle controller does this.
  manager.controller(TaintedNode, { name: "new-nodes" }).reconcile(async (node, { client }) => {
    const { metadata, spec, status } = node;
    const taints = spec?.taints?.filter(({ key }) => key !== NOT_READY_TAINT) ?? [];
    const isUp = metadata.labels?.[SIMULATED_LABEL] === "true" && isConditionTrue(status?.conditions, "Ready");
    if (isUp && taints.length < (spec?.taints?.length ?? 0)) {
      await client.patch(TaintedNode, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    }
  });
}
