import type { BuiltIn } from "../built-in.ts";
import { evictPods, NAME } from "./evictor.ts";
import { type TaintEvictionSettings, taintEvictionSettings } from "./settings.ts";

export const taintEviction: BuiltIn<TaintEvictionSettings> = {
  name: NAME,
  aliases: [],
  key: "taintEviction",
  settings: taintEvictionSettings,
  addTo: evictPods,
};
