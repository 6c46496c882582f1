/** Turns settings into kube-controller-manager's flags. */
import { flagValueOf } from "../../settings/format-entry.ts";
import type { Entry } from "../../settings/load.ts";
import { kindOf } from "../../settings/value-kind.ts";
import { OWN_FLAGS, SHARED_FLAGS } from "./flags.ts";

export interface Exported<Result extends object = object> {
  result: Result;
  /** The settings that the target cannot express. */
  skipped: { entry: Entry; why: string }[];
  /** Sentences on what the target needs before it takes the result. */
  notes?: string[];
}

/** The flags need no quotes, since no shared setting's value has a character that a shell would act on. */
export function toKcmFlags(entries: Entry[]): Exported<string[]> {
  const { result, skipped } = toKcmArguments(entries);
  return { result: result.map(({ name, value }) => `--${name}=${value}`), skipped };
}

export function toKubeadm(entries: Entry[]): Exported {
  const { result: extraArgs, skipped } = toKcmArguments(entries);
  return {
    result: { apiVersion: "kubeadm.k8s.io/v1beta4", kind: "ClusterConfiguration", controllerManager: { extraArgs } },
    skipped,
  };
}

function toKcmArguments(entries: Entry[]): Exported<{ name: string; value: string }[]> {
  const result: { name: string; value: string }[] = [];
  const skipped: Exported["skipped"] = [];
  for (const entry of entries) {
    const { flag = "" } = entry.info;
    if (SHARED_FLAGS.includes(flag)) result.push({ name: flag, value: goValueOf(entry) });
    else skipped.push({ entry, why: OWN_FLAGS[flag] ?? "kube-controller-manager has no such setting" });
  }
  return { result, skipped };
}

function goValueOf(entry: Entry): string {
  const text = flagValueOf(entry);
  if (kindOf(entry.info.type) === "duration") {
    // Go has no unit for days.
    return text.replace(/^(\d+)d(?:(\d+)h)?/, (_, days, hours = 0) => `${24 * days + Number(hours)}h`);
  }
  // To Go's client, a rate of 0 means 5 a second, and -1 means no cap.
  return entry.info.flag === "kube-api-qps" && entry.value === 0 ? "-1" : text.replaceAll(" ", "");
}
