import type { BuiltIn } from "../built-in.ts";
import { autoscale, NAME } from "./controller.ts";
import { Autoscaler } from "./resource.ts";
import { type AutoscalerSettings, autoscalerSettings } from "./settings.ts";

export const autoscaler: BuiltIn<AutoscalerSettings> = {
  name: NAME,
  aliases: ["horizontalpodautoscaling"],
  key: "horizontalPodAutoscaler",
  settings: autoscalerSettings,
  kinds: [Autoscaler],
  addTo: autoscale,
};
