export { SIMULATED_LABEL, type VirtualNodeOptions } from "./declaring.ts";
export { formatLogs, type LogEntry } from "./logs.ts";
export { type ProcessOptions, processProvider } from "./process/provider.ts";
export * from "./provider.ts";
export type { ContainerReport, Exit, NodeCondition, NodeReport, PodReport } from "./reports.ts";
export { type SimulatedOptions, simulatedProvider } from "./simulated/provider.ts";
export { addVirtualNodes, type VirtualNodes } from "./virtual-nodes.ts";
