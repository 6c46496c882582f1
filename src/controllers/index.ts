import type { addAutoscaler } from "./autoscaler/index.ts";
import type { addNodeIpam } from "./node-ipam/index.ts";
import type { addNodeLifecycle } from "./node-lifecycle/index.ts";
import type { addPodGC } from "./pod-gc/index.ts";
import type { addPools } from "./pool/index.ts";
import type { addRollouts } from "./rollout/index.ts";
import type { addTaintEviction } from "./taint-eviction/index.ts";

export { addAutoscaler } from "./autoscaler/index.ts";
export { Autoscaler } from "./autoscaler/resource.ts";
export type { Cidr } from "./node-ipam/cidr.ts";
export { addNodeIpam } from "./node-ipam/index.ts";
export { addNodeLifecycle } from "./node-lifecycle/index.ts";
export { addPodGC } from "./pod-gc/index.ts";
export { addPools } from "./pool/index.ts";
export { PoolSet } from "./pool/resource.ts";
export type { Drain, DrainHook, HookCall, StoppedPods, Waiting } from "./rollout/hooks/hook.ts";
export { addRollouts } from "./rollout/index.ts";
export { StatefulRollout } from "./rollout/resource.ts";
export type { RolledPod, RolledSet } from "./rollout/views.ts";
export { addTaintEviction } from "./taint-eviction/index.ts";

/** What `addAutoscaler` takes: the keys of `horizontalPodAutoscaler` in the config file. */
export type AutoscalerOptions = NonNullable<Parameters<typeof addAutoscaler>[1]>;
/** What `addNodeIpam` takes: the keys of `nodeIPAM` in the config file. */
export type NodeIpamOptions = NonNullable<Parameters<typeof addNodeIpam>[1]>;
/** What `addNodeLifecycle` takes: the keys of `nodeLifecycle` in the config file. */
export type NodeLifecycleOptions = NonNullable<Parameters<typeof addNodeLifecycle>[1]>;
/** What `addPodGC` takes: the keys of `podGC` in the config file. */
export type PodGCOptions = NonNullable<Parameters<typeof addPodGC>[1]>;
/** What `addPools` takes: the keys of `pool` in the config file. */
export type PoolOptions = NonNullable<Parameters<typeof addPools>[1]>;
/** What `addRollouts` takes: `hooks`, and the keys of `rollout` in the config file. */
export type RolloutOptions = NonNullable<Parameters<typeof addRollouts>[1]>;
/** What `addTaintEviction` takes: the keys of `taintEviction` in the config file. */
export type TaintEvictionOptions = NonNullable<Parameters<typeof addTaintEviction>[1]>;
