import { type LimitCase, playLimits } from "./play.ts";

const AREAS: Record<string, LimitCase[]> = {};

export const limitBenchmarks = Object.fromEntries(
  Object.entries(AREAS).map(([area, cases]) => [`limits-${area}`, () => playLimits(cases)]),
);
