/** The managers whose work is being rehearsed. */
import { loadAll } from "../controllers/catalog.ts";
import type { NodeLifecycleSettings } from "../controllers/node-lifecycle/settings.ts";
import type { ManagerOptions } from "../index.ts";
import type { Setup } from "../testing/operator.ts";
import { KCM_POD_GC_PERIOD, type Preset, REHEARSED, type RehearsedSettings } from "./settings.ts";

/** One process. */
export interface Role {
  options: ManagerOptions;
  setup: Setup;
  /** The watches that it hears from only once a period. */
  polls?: { period: number; paths: RegExp };
}

/** In kube-controller-manager these are one controller, with one client that also sends its Events. */
const NODE_FLOWS = [
  "node-lifecycle-controller",
  "node-lifecycle-controller/pods",
  "node-lifecycle-controller/zones",
  "events",
];

export async function rolesFor(settings: RehearsedSettings, preset: Preset): Promise<Role[]> {
  const controllers = await loadAll(REHEARSED);
  const role = (name: string, hasPart: (key: string) => boolean, sharesCap: string[] = []): Role => ({
    options: {
      name,
      keepsMetrics: false,
      ...settings.client,
      leaderElection: { ...settings.leaderElection, namespace: "kube-system" },
    },
    setup(manager) {
      manager.client.connection.requester.flows.share(sharesCap, settings.client);
      for (const { key, addTo } of controllers) if (hasPart(key)) addTo(manager, settings[key]);
    },
  });
  if (preset === "trimtab") return [role("trimtab", () => true)];
  const { nodeMonitorPeriod } = settings.nodeLifecycle as NodeLifecycleSettings;
  return [
    { ...role("kcm", (key) => key !== "podGC", NODE_FLOWS), polls: { period: nodeMonitorPeriod, paths: /\/leases\?/ } },
    {
      ...role("kcm-pod-gc", (key) => key === "podGC"),
      polls: { period: KCM_POD_GC_PERIOD, paths: /\/(pods|nodes)\?/ },
    },
  ];
}
