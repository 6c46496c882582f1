/** The sandbox: an API server in memory, and stand-ins for a cluster's own controllers. Other layers import only this file. */
export { addDemo, waitForNodes } from "./demo.ts";
export { renewNodeLease } from "./direct-writes/node-lease.ts";
export { restoreObjects } from "./direct-writes/restore.ts";
export { addRunningPods } from "./direct-writes/running-pods.ts";
export { type ServedSandbox, serveSandbox } from "./serve.ts";
export { ApiServer } from "./server/api-server.ts";
export { ACCESS_REVIEW } from "./server/discovery.ts";
export type { CoresOf } from "./server/pod-metrics.ts";
export { parseResourcePath } from "./server/request.ts";
export { unsupportedSchedulingRule } from "./stand-ins/fit.ts";
export { addStandIns, createNodes, DEFAULT_STAND_INS, STAND_IN_NAMES, type StandIn } from "./stand-ins/index.ts";
