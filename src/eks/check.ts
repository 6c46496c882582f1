import { SettingsError } from "../settings/load.ts";
import type { ClusterConfig } from "./cluster-config.ts";
import { type Limits, type Range, STANDARD, type Tiers } from "./limits.ts";
import { amountOf, entriesOf, formatValue, type Name, type Value, type Values, type Weighted } from "./parameters.ts";

const FIRST_MINOR = 31;

/** What a file's values are judged against. */
export interface Baseline {
  tiers: Tiers;
  /** The values that apply where the file sets none: the cluster's values, or a template's. */
  existing: Values;
  version: string | undefined;
}

export interface Checked {
  /** The file's values, with names such as the tier's in EKS's own letter case. */
  values: Values;
  tier: string;
  limits: Limits;
}

const spelt = (word: string, known: Iterable<string>): string =>
  [...known].find((it) => it.toLowerCase() === word.toLowerCase()) ?? word;
const isWithin = (value: unknown, { min, max }: Range): boolean =>
  amountOf(value) >= amountOf(min) && amountOf(value) <= amountOf(max);
const describe = ({ min, max }: Range): string => (min === max ? `only ${min}` : `${min} to ${max}`);

/** Throws one SettingsError with every fault of the file. */
export function check(config: ClusterConfig, { tiers, existing, version }: Baseline): Checked {
  const faults = [...config.faults];
  const fault = (name: Name | "version", message: string): number => faults.push(`${config.placeOf(name)}: ${message}`);
  const tier = spelt(config.values.tier ?? existing.tier ?? STANDARD, tiers.keys());
  // With an unknown tier, the other values are judged by the most lenient tier.
  const limits = (tiers.get(tier) ?? [...tiers.values()].at(-1)) as Limits;
  if (config.values.tier && !tiers.has(tier))
    fault("tier", `got ${tier}, expected one of ${[...tiers.keys()].join(", ")}`);
  const { strategy, resources } = config.values;
  const values: Values = {
    ...config.values,
    ...(config.values.tier && { tier }),
    ...(strategy && { strategy: spelt(strategy, limits.strategies) }),
    ...(resources && {
      resources: resources.map(({ name, weight }) => ({ name: spelt(name, limits.resourceNames), weight })),
    }),
  };

  const components = entriesOf(values).filter(([name]) => name !== "tier");
  if (components.length > 0 && version && Number(version.split(".")[1]) < FIRST_MINOR) {
    fault("version", `the cluster's version is ${version}, and these settings need 1.${FIRST_MINOR} or later`);
  }
  for (const [name, value] of components) {
    for (const message of faultsOfParameter(name, value, limits))
      fault(name, `${message} on tier ${tier}.${describeAlternatives(name, value, tiers)}`);
  }
  const { minPort = 0, maxPort = 0 } = { ...limits.defaults, ...existing, ...Object.fromEntries(components) };
  if ((values.minPort ?? values.maxPort) !== undefined && minPort > maxPort) {
    fault(
      values.minPort === undefined ? "maxPort" : "minPort",
      `the range would run from ${minPort} down to ${maxPort}: minPort must not be above maxPort`,
    );
  }
  if (faults.length > 0) throw new SettingsError(faults);
  return { values, tier, limits };
}

function faultsOfParameter(name: Name, value: Value, { ranges, strategies, resourceNames }: Limits): string[] {
  const outside = (what: string, amount: unknown, range: Range): string[] =>
    isWithin(amount, range) ? [] : [`got ${what}, expected ${describe(range)}`];
  const unknown = (word: string, known: string[]): string[] =>
    known.includes(word) ? [] : [`got ${word}, expected one of ${known.join(", ")}`];
  if (name === "tier") return [];
  if (name === "strategy") return unknown(value as string, strategies);
  if (name !== "resources") return outside(formatValue(value), value, ranges[name]);
  return (value as Weighted[]).flatMap(({ name, weight }, at, all) => [
    ...unknown(name, resourceNames),
    ...outside(`weight ${weight} for ${name}`, weight, ranges.weight),
    ...(all.findIndex((it) => it.name === name) < at ? [`got ${name} twice, expected each resource once`] : []),
  ]);
}

export function lowestTierFor(name: Name, value: Value, tiers: Tiers): string | undefined {
  return [...tiers].find(([, limits]) => faultsOfParameter(name, value, limits).length === 0)?.[0];
}

/** Says how else to get a value that a tier refuses. Each sentence starts with a space, to follow a fault's message. */
export function describeAlternatives(name: Name, value: Value, tiers: Tiers): string {
  const tier = lowestTierFor(name, value, tiers);
  const byTier = tier ? ` Tier ${tier} allows it: set controlPlaneScalingConfig.tier.` : "";
  const { threshold } = (tiers.get(STANDARD) as Limits).defaults;
  if (name === "threshold" && Number(value) > 0 && Number(value) < threshold) {
    return `${byTier} On any tier, Trimtab can collect at that number beside EKS: trimtab run --controllers=pod-garbage-collector-controller --terminated-pod-gc-threshold=${value}`;
  }
  if (name === "threshold")
    return `${byTier} EKS's own collector cannot be turned off, so no other can keep more pods.`;
  if (name !== "syncPeriod") return byTier;
  return `${byTier} On any tier, Trimtab can sync Autoscaler resources in place of HPAs at that period: trimtab run --controllers=horizontal-pod-autoscaler-controller --autoscaler-kinds=Autoscaler --horizontal-pod-autoscaler-sync-period=${value}`;
}
