import { adderOf, type BuiltIn } from "./built-in.ts";
import { nodeIpam } from "./node-ipam/index.ts";
import { nodeLifecycle } from "./node-lifecycle/index.ts";
import { podGC } from "./pod-gc/index.ts";
import { taintEviction } from "./taint-eviction/index.ts";
import { virtualNode } from "./virtual-node/index.ts";

export const BUILT_IN: readonly BuiltIn[] = [podGC, nodeLifecycle, taintEviction, nodeIpam, virtualNode];

export const addPodGC = adderOf(podGC);
export const addNodeLifecycle = adderOf(nodeLifecycle);
export const addTaintEviction = adderOf(taintEviction);
export const addNodeIpam = adderOf(nodeIpam);
