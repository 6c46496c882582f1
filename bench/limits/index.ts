import { autoscalerLimits } from "./autoscalers.ts";
import { configLimits } from "./config.ts";
import { nodeLimits } from "./nodes.ts";
import { type LimitCase, playLimits } from "./play.ts";
import { podGCLimits } from "./pod-gc.ts";
import { statusLimits } from "./status.ts";

const AREAS: Record<string, LimitCase[]> = {
  status: statusLimits,
  nodes: nodeLimits,
  autoscalers: autoscalerLimits,
  config: configLimits,
  "pod-gc": podGCLimits,
};

export const limitBenchmarks = Object.fromEntries(
  Object.entries(AREAS).map(([area, cases]) => [`limits-${area}`, () => playLimits(cases)]),
);
