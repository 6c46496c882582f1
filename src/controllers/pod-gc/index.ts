import { parseSettings } from "../../index.ts";
import { adderOf, type BuiltIn } from "../built-in.ts";
import { Collector } from "./collector.ts";
import { declaration, type PodGCSettings, podGCSettings } from "./settings.ts";

export const builtIn: BuiltIn<PodGCSettings> = {
  forDemo(settings) {
    const rules = [{ name: "demo", namespaces: "demo", maxPerNamespace: 3 }];
    const { retention } = parseSettings(podGCSettings, { retention: { minAge: 0, rules } }, "the demo");
    return settings.retention.rules.length > 0 ? settings : { ...settings, retention };
  },
  addTo(manager, settings) {
    const collector = new Collector(manager, settings);
    return Object.assign(collector.configure.bind(collector), { preview: collector.preview.bind(collector) });
  },
};

export const addPodGC = adderOf(declaration, builtIn);
