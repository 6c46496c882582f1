/** The managers whose work is being rehearsed. */
import { loadAll } from "../controllers/catalog.ts";
import type { NodeLifecycleSettings } from "../controllers/node-lifecycle/settings.ts";
import type { ManagerOptions } from "../index.ts";
import type { Setup } from "../testing/internal.ts";
import { KCM_POD_GC_PERIOD, type Preset, REHEARSED, type RehearsedSettings } from "./settings.ts";

/** How to make one manager, which stands for one process. */
export interface ManagerSpec {
  options: ManagerOptions;
  setup: Setup;
  /** The watches whose events reach the manager only once a period. */
  polls?: { period: number; paths: RegExp };
}

/** In kube-controller-manager these flows are one controller, with one client that also sends its Events. */
const NODE_FLOWS = [
  "node-lifecycle-controller",
  "node-lifecycle-controller/pods",
  "node-lifecycle-controller/zones",
  "events",
];

export async function managersFor(settings: RehearsedSettings, preset: Preset): Promise<ManagerSpec[]> {
  const controllers = await loadAll(REHEARSED);
  const spec = (name: string, hasPart: (key: string) => boolean, sharesCap: string[] = []): ManagerSpec => ({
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
  if (preset === "trimtab") return [spec("trimtab", () => true)];
  const { nodeMonitorPeriod } = settings.nodeLifecycle as NodeLifecycleSettings;
  return [
    { ...spec("kcm", (key) => key !== "podGC", NODE_FLOWS), polls: { period: nodeMonitorPeriod, paths: /\/leases\?/ } },
    {
      ...spec("kcm-pod-gc", (key) => key === "podGC"),
      polls: { period: KCM_POD_GC_PERIOD, paths: /\/(pods|nodes)\?/ },
    },
  ];
}
