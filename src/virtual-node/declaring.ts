export { processSettings } from "./process/settings.ts";
export { checkNodeSettings, nodeSettings, USUAL_NODE_NAME, type VirtualNodeOptions } from "./settings.ts";
export { SIMULATED_LABEL, simulatedSettings } from "./simulated/settings.ts";
