import { type SettingsOf, section, setting, values } from "../../index.ts";
import {
  addVirtualNodes,
  checkNodeSettings,
  nodeSettings,
  processProvider,
  processSettings,
  SIMULATED_LABEL,
  simulatedProvider,
  simulatedSettings,
  USUAL_NODE_NAME,
} from "../../virtual-node/index.ts";
import type { BuiltIn } from "../built-in.ts";

const settings = section(
  {
    provider: setting(values.oneOf(["simulated", "process"]), {
      flag: "provider",
      default: "simulated",
      help: "What runs a virtual node's pods: simulated, or process.",
    }),
    ...nodeSettings,
    simulated: section({
      ...simulatedSettings,
      adopt: setting(values.boolean, {
        flag: "simulated-adopt",
        default: false,
        help: `Also simulate each existing node that has the label ${SIMULATED_LABEL}=true.`,
      }),
    }),
    process: section(processSettings),
  },
  (given) => {
    const isProcess = given.provider === "process";
    const hasNamespaces = given.process.namespaces.length > 0;
    if (isProcess && !hasNamespaces) {
      return [
        { key: "provider", message: "process needs --process-namespaces: those whose pods may run on this host" },
      ];
    }
    if (!isProcess && hasNamespaces) {
      return [
        { key: "provider", message: "--process-namespaces is for --provider=process, and this one would run nothing" },
      ];
    }
    if (isProcess && given.nodes !== 1) return [{ key: "nodes", message: "a host is one process node" }];
    return checkNodeSettings(given);
  },
);

export const virtualNode: BuiltIn<SettingsOf<typeof settings>> = {
  name: "virtual-node-controller",
  aliases: [],
  key: "virtualNode",
  settings,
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
