export { formatLogs, type LogEntry } from "./logs.ts";
export { type ProcessOptions, processProvider } from "./process/provider.ts";
export { processSettings } from "./process/settings.ts";
export * from "./provider.ts";
export type { ContainerReport, Exit, NodeCondition, NodeReport, PodReport } from "./reports.ts";
export { checkNodeSettings, nodeSettings, USUAL_NODE_NAME, type VirtualNodeOptions } from "./settings.ts";
export { SIMULATED_LABEL, type SimulatedOptions, simulatedProvider, simulatedSettings } from "./simulated/provider.ts";
export { usedBy } from "./simulated/script.ts";
export { addVirtualNodes, type VirtualNodes } from "./virtual-nodes.ts";
