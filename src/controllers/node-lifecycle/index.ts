import { adderOf, type BuiltIn } from "../built-in.ts";
import { monitorNodes } from "./monitor.ts";
import { markPodsNotReady } from "./pod-readiness.ts";
import { declaration, type NodeLifecycleSettings } from "./settings.ts";

export const builtIn: BuiltIn<NodeLifecycleSettings> = {
  addTo(manager, settings) {
    const nodes = monitorNodes(manager, settings);
    const pods = markPodsNotReady(manager, settings, nodes.job);
    return (next) => {
      nodes.configure(next);
      pods.configure(next.podQueue);
    };
  },
};

export const addNodeLifecycle = adderOf(declaration, builtIn);
