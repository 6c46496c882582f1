import { adderOf, type BuiltIn } from "../built-in.ts";
import { autoscale } from "./controller.ts";
import { Autoscaler } from "./resource.ts";
import { type AutoscalerSettings, declaration } from "./settings.ts";

export const builtIn: BuiltIn<AutoscalerSettings> = {
  kinds: [Autoscaler],
  addTo: autoscale,
};

export const addAutoscaler = adderOf(declaration, builtIn);
