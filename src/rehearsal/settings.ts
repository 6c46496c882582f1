import { rateSettings } from "../client/rate-settings.ts";
import { BUILT_IN } from "../controllers/catalog.ts";
import { checkElectionTiming, electionTimingSettings } from "../runtime/leadership/leader-election.ts";
import { type SettingsOf, section } from "../settings/declare.ts";

/** Those that a scenario's events can put to work. */
export const REHEARSED = BUILT_IN.filter(({ key }) => key !== "nodeIPAM" && key !== "virtualNode");

/** The part of a config file that a rehearsal takes. */
export const rehearsedSettings = section({
  client: section(rateSettings),
  leaderElection: section(electionTimingSettings, checkElectionTiming),
  ...(Object.fromEntries(REHEARSED.map(({ key, settings }) => [key, settings])) as object),
});

export type RehearsedSettings = SettingsOf<typeof rehearsedSettings> & Record<string, unknown>;

export const PRESETS = ["trimtab", "kcm"] as const;
export type Preset = (typeof PRESETS)[number];

/** kube-controller-manager's defaults, where ours differ. */
export const KCM_CAP = { qps: 20, burst: 30 };
export const KCM_SETTINGS = {
  nodeLifecycle: { awaitOverdueNodes: false, nodeQueue: { workers: 8 }, podQueue: { workers: 8 } },
  taintEviction: { queue: { workers: 8 } },
  horizontalPodAutoscaler: { queue: { workers: 5 } },
};
export const KCM_POD_GC_PERIOD = 20_000;
