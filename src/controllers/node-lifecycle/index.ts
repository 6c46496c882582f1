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
    const configureNodes = monitorNodes(manager, settings);
    const pods = markPodsNotReady(manager, settings);
    return (next) => {
      configureNodes(next);
      pods.configure(next.podQueue);
    };
  },
};
