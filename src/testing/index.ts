export {
  type Backup,
  type ClusterOptions,
  NotSettledError,
  type RunOptions,
  startCluster,
  type TestCluster,
} from "./cluster.ts";
export { type ConformanceCheck, type ConformanceOptions, providerConformance } from "./conformance.ts";
export { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
export type { FaultName, FaultOptions } from "./faults.ts";
export type { Operator } from "./operator.ts";
