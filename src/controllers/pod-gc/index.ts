import { type Manager, parseSettings } from "../../index.ts";
import type { BuiltIn } from "../built-in.ts";
import { Collector, NAME } from "./collector.ts";
import { type PodGCSettings, podGCSettings } from "./settings.ts";

export const podGC: BuiltIn<PodGCSettings> = {
  name: NAME,
  aliases: ["podgc"],
  key: "podGC",
  settings: podGCSettings,
  addTo: (manager: Manager, settings: PodGCSettings) => void new Collector(manager, settings),
};

/** Adds pod garbage collection to a manager. `settings` has the keys of the config file's `podGC` section. */
export function addPodGC(manager: Manager, settings: Record<string, unknown> = {}): void {
  podGC.addTo(manager, parseSettings(podGCSettings, settings, podGC.key));
}
