import { parseSettings } from "../../index.ts";
import { adderOf, type BuiltIn } from "../built-in.ts";
import { assignCidrs } from "./assigner.ts";
import { declaration, NAME, type NodeIpamSettings, nodeIpamSettings } from "./settings.ts";

export const builtIn: BuiltIn<NodeIpamSettings> = {
  forDemo(settings) {
    if (settings.clusterCIDR.length > 0) return settings;
    const demo = parseSettings(nodeIpamSettings, { allocateNodeCIDRs: true, clusterCIDR: "10.128.0.0/9" }, "the demo");
    // The queue's section is kept, because it knows its own key in the config file.
    return { ...demo, queue: settings.queue };
  },
  addTo(manager, settings) {
    const controller = settings.allocateNodeCIDRs ? assignCidrs(manager, settings) : undefined;
    if (!controller) manager.log.warn({ controller: NAME }, `${NAME} does nothing without --allocate-node-cidrs`);
    return ({ queue }) => controller?.configure(queue);
  },
};

export const addNodeIpam = adderOf(declaration, builtIn);
