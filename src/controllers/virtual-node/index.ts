import { USUAL_NODE_NAME } from "../../virtual-node/declaring.ts";
import { addVirtualNodes, processProvider, SIMULATED_LABEL, simulatedProvider } from "../../virtual-node/index.ts";
import type { BuiltIn } from "../built-in.ts";
import type { VirtualNodeSettings } from "./settings.ts";

export const builtIn: BuiltIn<VirtualNodeSettings> = {
  // The sandbox cannot review a caller, and forwards nothing to a kubelet.
  forDemo: (given) => ({ ...given, kubelet: { ...given.kubelet, enabled: false } }),
  // A host has no standby, and losing a Lease in an outage of the API server would end all its pods.
  electionAlone: ({ provider, nodeName = USUAL_NODE_NAME }) => provider !== "process" && `trimtab-${nodeName}`,
  addTo(manager, { provider, simulated: { adopt, ...timing }, process, ...nodes }) {
    const running =
      provider === "process"
        ? addVirtualNodes(manager, processProvider(process), nodes)
        : addVirtualNodes(manager, simulatedProvider(timing), {
            ...nodes,
            adopt: adopt ? { [SIMULATED_LABEL]: "true" } : undefined,
          });
    return ({ queues, events, pollPeriod, statusPeriod }) =>
      running.configure({ queues, events, pollPeriod, statusPeriod });
  },
};
