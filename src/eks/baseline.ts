/** Finds what an eksctl file is checked against: AWS's documentation, the live cluster, or a template. */
import type { Baseline } from "./check.ts";
import type { ClusterConfig } from "./cluster-config.ts";
import { tiersOf } from "./limits.ts";
import type { Eks, EksError } from "./service.ts";
import type { Template } from "./template.ts";

/** `tier` is the cluster's tier, for a file that names none. */
export function documentedBaseline({ version }: ClusterConfig, tier: string | undefined): Baseline {
  return { tiers: tiersOf(), existing: tier ? { tier } : {}, version };
}

/** If the cluster is still to be created, this calls `onMissing` and takes the version from the file. */
export async function liveBaseline(eks: Eks, config: ClusterConfig, onMissing: () => void): Promise<Baseline> {
  const { version, values } = await eks.cluster().catch((error: EksError) => {
    if (error.status !== 404) throw error;
    onMissing();
    return { version: config.version, values: {} };
  });
  return { tiers: await eks.tiers(version), existing: values, version };
}

/** If a function gives the template's tier and the file names none, the highest tier is assumed. */
export function templateBaseline(
  config: ClusterConfig,
  template: Template | undefined,
): Baseline & { assumedTier: string | undefined } {
  const tiers = tiersOf();
  const assumedTier = template?.hasUnknownTier && !config.values.tier ? [...tiers.keys()].at(-1) : undefined;
  const existing = { ...template?.values, ...(assumedTier && { tier: assumedTier }) };
  return { tiers, existing, version: template?.version ?? config.version, assumedTier };
}
