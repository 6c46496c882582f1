export type { StandIn } from "../sandbox/index.ts";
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
export type { Daemon } from "./daemon.ts";
export type { FaultName, FaultOptions, InjectedFault } from "./faults.ts";
export type { ManifestSource } from "./manifests.ts";
export type { Operator, Setup } from "./operator.ts";
