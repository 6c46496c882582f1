import { parseSettings } from "../../index.ts";
import type { BuiltIn } from "../built-in.ts";
import { Collector, NAME } from "./collector.ts";
import { type PodGCSettings, podGCSettings } from "./settings.ts";

export const podGC: BuiltIn<PodGCSettings> = {
  name: NAME,
  aliases: ["podgc"],
  key: "podGC",
  settings: podGCSettings,
  forDemo(settings) {
    const rules = [{ name: "demo", namespaces: "demo", maxPerNamespace: 3 }];
    const { retention } = parseSettings(podGCSettings, { retention: { minAge: 0, rules } }, "the demo");
    return settings.retention.rules.length > 0 ? settings : { ...settings, retention };
  },
  addTo(manager, settings) {
    const collector = new Collector(manager, settings);
    return (next) => collector.configure(next);
  },
};
