/** What EKS allows, by tier. */
import { isRecord, valueAt } from "../api/objects.ts";
import { PARAMETERS, type Values } from "./parameters.ts";

export const STANDARD = "standard";
/** The parameters that are fixed on the standard tier, whatever range the version gives. */
export const PROVISIONED_ONLY = ["syncPeriod", "threshold"] as const;

export interface Range {
  min: number | string;
  max: number | string;
}

export interface Limits {
  defaults: Required<Values>;
  ranges: Record<"eventTtl" | "minPort" | "maxPort" | "weight" | "syncPeriod" | "threshold", Range>;
  strategies: string[];
  resourceNames: string[];
}

/** The limits of each tier. The standard tier is first. */
export type Tiers = ReadonlyMap<string, Limits>;

const PORTS = { min: 10_260, max: 32_767 };

/** The limits as AWS documents them. */
const DOCUMENTED: Limits = {
  defaults: {
    tier: STANDARD,
    eventTtl: "60m",
    minPort: 30_000,
    maxPort: 32_767,
    strategy: "LeastAllocated",
    resources: [
      { name: "cpu", weight: 1 },
      { name: "memory", weight: 1 },
    ],
    syncPeriod: "15s",
    threshold: 12_500,
  },
  ranges: {
    eventTtl: { min: "10m", max: "60m" },
    minPort: PORTS,
    maxPort: PORTS,
    weight: { min: 1, max: 100 },
    syncPeriod: { min: "10s", max: "15s" },
    threshold: { min: 10_000, max: 12_500 },
  },
  strategies: ["LeastAllocated", "MostAllocated"],
  resourceNames: ["cpu", "memory", "nvidia.com/gpu", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"],
};

const KNOWN_TIERS = [STANDARD, "tier-xl", "tier-2xl", "tier-4xl", "tier-8xl"];

/** An entry of DescribeClusterVersions. */
export interface VersionEntry {
  controlPlaneComponentConfig?: object | undefined;
  controlPlaneScalingTiers?:
    | { tierName?: string | undefined; controlPlaneComponentConfigOverrides?: object | undefined }[]
    | undefined;
}

/** Each parameter has its tier's override, or else its version's entry, or else what is documented. */
export function tiersOf({
  controlPlaneComponentConfig: base,
  controlPlaneScalingTiers = [],
}: VersionEntry = {}): Tiers {
  const listed = controlPlaneScalingTiers.flatMap(({ tierName }) => tierName ?? []);
  const tiers = [...new Set([STANDARD, ...(listed.length > 0 ? listed : KNOWN_TIERS)])].map(
    (tier): [string, Limits] => {
      const overrides = controlPlaneScalingTiers.find(
        ({ tierName }) => tierName === tier,
      )?.controlPlaneComponentConfigOverrides;
      const limits = limitsFrom([overrides, base]);
      for (const name of tier === STANDARD ? PROVISIONED_ONLY : []) {
        limits.ranges[name] = { min: limits.defaults[name], max: limits.defaults[name] };
      }
      return [tier, limits];
    },
  );
  return new Map(tiers);
}

function limitsFrom(layers: unknown[]): Limits {
  const find = <T>(path: string[], otherwise: T): T =>
    (layers.map((layer) => valueAt(layer, path)).find((it) => it !== undefined) as T | undefined) ?? otherwise;
  const range = (path: string[], otherwise: Range): Range => {
    const found = find<unknown>(path, otherwise);
    return { ...otherwise, ...(isRecord(found) && found) };
  };
  const { defaults, ranges, strategies, resourceNames } = DOCUMENTED;
  const [ports, scoring] = [PARAMETERS.minPort, PARAMETERS.strategy].map(({ wire }) => wire.slice(0, -1)) as [
    string[],
    string[],
  ];
  const ofOwn = <N extends "eventTtl" | "syncPeriod" | "threshold">(name: N) => ({
    usual: find([...PARAMETERS[name].wire, "defaultValue"], defaults[name]),
    range: range([...PARAMETERS[name].wire, "constraints"], ranges[name]),
  });
  const [eventTtl, syncPeriod, threshold] = [ofOwn("eventTtl"), ofOwn("syncPeriod"), ofOwn("threshold")];
  return {
    defaults: {
      tier: STANDARD,
      eventTtl: eventTtl.usual,
      minPort: find([...ports, "defaultValue", "minPort"], defaults.minPort),
      maxPort: find([...ports, "defaultValue", "maxPort"], defaults.maxPort),
      strategy: find([...scoring, "defaultValue", "type"], defaults.strategy),
      resources: find([...scoring, "defaultValue", "resources"], defaults.resources),
      syncPeriod: syncPeriod.usual,
      threshold: threshold.usual,
    },
    ranges: {
      eventTtl: eventTtl.range,
      minPort: range([...ports, "constraints", "minPort"], ranges.minPort),
      maxPort: range([...ports, "constraints", "maxPort"], ranges.maxPort),
      weight: range([...scoring, "constraints", "resources", "weight"], ranges.weight),
      syncPeriod: syncPeriod.range,
      threshold: threshold.range,
    },
    strategies: find([...scoring, "constraints", "scoringStrategy", "allowedValues"], strategies),
    resourceNames: find([...scoring, "constraints", "resources", "name", "allowedValues"], resourceNames),
  };
}
