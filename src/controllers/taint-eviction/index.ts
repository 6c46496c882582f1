import { adderOf, type BuiltIn } from "../built-in.ts";
import { evictPods } from "./evictor.ts";
import { declaration, type TaintEvictionSettings } from "./settings.ts";

export const builtIn: BuiltIn<TaintEvictionSettings> = {
  addTo: evictPods,
};

export const addTaintEviction = adderOf(declaration, builtIn);
