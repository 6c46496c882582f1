import type { BuiltIn } from "../built-in.ts";
import { monitorNodes } from "./monitor.ts";
import { NAME } from "./nodes.ts";
import { markPodsNotReady } from "./pod-readiness.ts";
import { type NodeLifecycleSettings, nodeLifecycleSettings } from "./settings.ts";

export const nodeLifecycle: BuiltIn<NodeLifecycleSettings> = {
  name: NAME,
  aliases: ["nodelifecycle"],
  key: "nodeLifecycle",
  settings: nodeLifecycleSettings,
  addTo(manager, settings) {
    monitorNodes(manager, settings);
    markPodsNotReady(manager, settings);
  },
};
