import { autoscaler } from "./autoscaler/index.ts";
import { adderOf, type BuiltIn } from "./built-in.ts";
import { nodeIpam } from "./node-ipam/index.ts";
import { nodeLifecycle } from "./node-lifecycle/index.ts";
import { podGC } from "./pod-gc/index.ts";
import { pool } from "./pool/index.ts";
import { rollout } from "./rollout/index.ts";
import { taintEviction } from "./taint-eviction/index.ts";
import { virtualNode } from "./virtual-node/index.ts";

export { Autoscaler } from "./autoscaler/resource.ts";
export { PoolSet } from "./pool/resource.ts";
export type { Drain, DrainHook, Waiting } from "./rollout/hooks/hook.ts";
export { addRollouts } from "./rollout/index.ts";
export { StatefulRollout } from "./rollout/resource.ts";

export const BUILT_IN = [
  podGC,
  nodeLifecycle,
  taintEviction,
  nodeIpam,
  autoscaler,
  rollout,
  pool,
  virtualNode,
] as readonly BuiltIn[];

export const addPodGC = adderOf(podGC);
export const addNodeLifecycle = adderOf(nodeLifecycle);
export const addTaintEviction = adderOf(taintEviction);
export const addNodeIpam = adderOf(nodeIpam);
export const addAutoscaler = adderOf(autoscaler);
export const addPools = adderOf(pool);
