import { autoscalerLimits } from "./autoscalers.ts";
import { configLimits } from "./config.ts";
import { nodeLimits } from "./nodes.ts";
import { type LimitCase, playLimits } from "./play.ts";
import { podGCLimits } from "./pod-gc.ts";
import { poolLimits } from "./pools.ts";
import { rolloutLimits } from "./rollouts.ts";
import { statusLimits } from "./status.ts";
import { virtualNodeLimits } from "./virtual-nodes.ts";

const AREAS: Record<string, LimitCase[]> = {
  status: statusLimits,
  nodes: nodeLimits,
  autoscalers: autoscalerLimits,
  config: configLimits,
  "pod-gc": podGCLimits,
  rollouts: rolloutLimits,
  pools: poolLimits,
  "virtual-nodes": virtualNodeLimits,
};

export const limitBenchmarks = Object.fromEntries(
  Object.entries(AREAS).map(([area, cases]) => [`limits-${area}`, () => playLimits(cases)]),
);
