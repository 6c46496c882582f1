/** Turns Trimtab's settings into those of an EKS control plane. */
import type { Exported } from "../app/kcm/export.ts";
import { keyOfSetting } from "../settings/declare.ts";
import type { Entry } from "../settings/load.ts";
import { describeAlternatives, lowestTierFor } from "./check.ts";
import { STANDARD, tiersOf } from "./limits.ts";
import { type Name, nested, type Value, type Values } from "./parameters.ts";

/** Gives blocks for the user's own ClusterConfig. They name no tier, since that is a decision to spend money. */
export function toEksctl(entries: Entry[]): Exported {
  const tiers = tiersOf();
  const standardOnly = new Map([...tiers].slice(0, 1));
  const values: Values = {};
  const skipped: Exported["skipped"] = [];
  const notes: string[] = [];
  for (const entry of entries) {
    const parameter = parameterFor(entry);
    if (!parameter) {
      skipped.push({ entry, why: "EKS has no such setting" });
      continue;
    }
    const { name, value } = parameter;
    const tier = lowestTierFor(name, value, tiers);
    const isWhole = Number.isInteger(Number.parseFloat(`${value}`));
    if (!tier || !isWhole) {
      skipped.push({ entry, why: `no tier of EKS allows ${value}.${describeAlternatives(name, value, standardOnly)}` });
      continue;
    }
    Object.assign(values, { [name]: value });
    if (tier !== STANDARD) {
      notes.push(`${keyOfSetting(entry.info)}: ${value} needs controlPlaneScalingConfig.tier ${tier} or above.`);
    }
  }
  return { result: nested(values, ({ key }) => key.split(".")), skipped, notes };
}

function parameterFor({ info: { flag }, value }: Entry): { name: Name; value: Value } | undefined {
  if (flag === "terminated-pod-gc-threshold") return { name: "threshold", value: Number(value) };
  if (flag === "horizontal-pod-autoscaler-sync-period")
    return { name: "syncPeriod", value: `${Number(value) / 1000}s` };
  return undefined;
}
