// Compiled, and never run: the options that the built-in controllers take, and the types of declared settings.
import { loadSettings, type Manager, queueSettings, type SettingsOf, section, setting, values } from "trimtab";
import {
  type AutoscalerOptions,
  addAutoscaler,
  addNodeIpam,
  addNodeLifecycle,
  addPodGC,
  addPools,
  addRollouts,
  addTaintEviction,
  type NodeIpamOptions,
  type NodeLifecycleOptions,
  type PodGCOptions,
  type PoolOptions,
  type RolloutOptions,
  type TaintEvictionOptions,
} from "trimtab/controllers";

declare const manager: Manager;

// Every key is optional, at every depth.
addPodGC(manager);
addPodGC(manager, {});
addPodGC(manager, { retention: { minAge: undefined }, queue: {} });

// A duration is text or milliseconds. A list of words is an array, which may be readonly, or text with commas.
addPodGC(manager, { sweeps: [], retention: { rules: [{ maxAge: "24h" }] } });
addPodGC(manager, { sweeps: ["orphaned"] as const, deleteFirstReasons: "Evicted,Shutdown", retention: { minAge: 0 } });
addPodGC(manager, { retention: { rules: [{ selector: "app=web", phases: ["Failed"], keep: true }] } });
addPodGC(manager, { retention: { rules: [{ selector: { matchLabels: { app: "web" } }, keepPerOwner: 3 }] } });
addNodeLifecycle(manager, { nodeMonitorGracePeriod: "20s", nodeMonitorPeriod: 1000, podQueue: { maxBackoff: "5s" } });
addTaintEviction(manager, { podEvictionTimeout: "1m" });
addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.128.0.0/9" });
addNodeIpam(manager, { clusterCIDR: ["10.128.0.0/9", "fd00:10::/56"], cidrAllocatorType: "RangeAllocator" });
addAutoscaler(manager, { syncPeriod: "1s", kinds: ["hpa", "Autoscaler"] });
addPools(manager, { yurtAppDaemon: { enabled: true, queue: { workers: 2 } } });
addRollouts(manager, { hooks: {}, priorityNodeSelector: { pool: "old" }, drainTaints: ["example.com/drain"] });
addRollouts(manager, { priorityNodeSelector: "pool=old" });

// @ts-expect-error There is no such key.
addPodGC(manager, { typo: "banana" });
// @ts-expect-error A misspelt key is refused beside a good one.
addPodGC(manager, { sweeps: [], terminatedPodGcThreshold: 1 });
// @ts-expect-error A misspelt key is refused in an inner section.
addPodGC(manager, { queue: { worker: 1 } });
// @ts-expect-error A misspelt key is refused in a rule.
addPodGC(manager, { retention: { rules: [{ maxAge: "1h", namespace: "a" }] } });
// @ts-expect-error A count is a number.
addPodGC(manager, { terminatedPodGCThreshold: "banana" });
// @ts-expect-error There is no such sweep.
addPodGC(manager, { sweeps: ["finished"] });
// @ts-expect-error Rules cannot be written as text.
addPodGC(manager, { retention: { rules: "maxAge=1h" } });
// @ts-expect-error There is no such key.
addNodeLifecycle(manager, { gracePeriod: "20s" });
// @ts-expect-error A switch is true or false.
addNodeLifecycle(manager, { awaitOverdueNodes: "banana" });
// @ts-expect-error There is no such key.
addTaintEviction(manager, { timeout: "1m" });
// @ts-expect-error A duration is not a boolean.
addTaintEviction(manager, { podEvictionTimeout: true });
// @ts-expect-error There is no such key.
addNodeIpam(manager, { clusterCidr: "10.128.0.0/9" });
// @ts-expect-error A range is text.
addNodeIpam(manager, { clusterCIDR: [10] });
// @ts-expect-error There is no such key.
addAutoscaler(manager, { period: "1s" });
// @ts-expect-error There is no such kind.
addAutoscaler(manager, { kinds: ["Deployment"] });
// @ts-expect-error There is no such key.
addPools(manager, { yurtAppDaemon: { enable: true } });
// @ts-expect-error A section is a map.
addPools(manager, { queue: 8 });

// Settings that were parsed can be passed on.
const declaration = section({
  podGC: section({
    terminatedPodGCThreshold: setting(values.integer({ min: 0, max: 100 }), { help: "" }),
    retention: section({
      rules: setting(
        values.list(
          section({
            selector: setting(values.labelSelector, { help: "" }),
            maxAge: setting(values.duration(), { default: "1h", help: "" }),
          }),
        ),
        { default: [], help: "" },
      ),
    }),
    queue: queueSettings(),
  }),
});
const settings: SettingsOf<typeof declaration> = await loadSettings(declaration, []);
addPodGC(manager, settings.podGC);

// A parsed duration is a number, and a setting with no default may be undefined.
export const maxAges: number[] = settings.podGC.retention.rules.map(({ maxAge }) => maxAge);
// @ts-expect-error The setting has no default.
export const threshold: number = settings.podGC.terminatedPodGCThreshold;

// Each function's options have an exported name.
export const options: [
  PodGCOptions,
  NodeLifecycleOptions,
  TaintEvictionOptions,
  NodeIpamOptions,
  AutoscalerOptions,
  PoolOptions,
  RolloutOptions,
] = [
  { sweeps: [] },
  { nodeEvictionRate: 1 },
  { queue: {} },
  { nodeCIDRMaskSize: 24 },
  { tolerance: 0 },
  {},
  { hooks: {} },
];
// @ts-expect-error The named type refuses a misspelt key too.
export const misspelt: PodGCOptions = { sweep: [] };

// @ts-expect-error There is no such key.
addRollouts(manager, { hook: {} });
// @ts-expect-error A selector is a map or text.
addRollouts(manager, { priorityNodeSelector: 5 });
