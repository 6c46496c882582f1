import { InputError } from "../../api/errors.ts";
import { OWN_FLAGS, SHARED_FLAGS } from "../../app/kcm/flags.ts";
import { formatYaml } from "../../documents/format.ts";
import { objectionsTo, waysOut } from "../../eks/check.ts";
import { STANDARD, tiersOf } from "../../eks/limits.ts";
import { nested, type Values } from "../../eks/parameters.ts";
import { keyOfSetting } from "../../settings/declare.ts";
import type { Entry } from "../../settings/load.ts";
import { oneOf } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";
import { isDuration, openGiven, outputOf, takeFlag, textOf } from "./input.ts";

const USAGE = `Usage: trimtab config export [FILE] --to kcm-flags|kubeadm|eksctl [-o json] [FLAGS]

Prints the settings that the file and FLAGS give. What the target cannot express is listed on stderr.`;

interface Exported {
  /** For `-o json`, and as YAML unless there is `text`. */
  result: object;
  text?: string;
  left: [Entry, why: string][];
  notes?: string[];
}

const TARGETS = { "kcm-flags": toFlags, kubeadm: toKubeadm, eksctl: toEksctl };

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const { value: target, rest } = takeFlag(args, ["--to"], oneOf(Object.keys(TARGETS) as (keyof typeof TARGETS)[]));
  if (!target) throw new InputError(`give --to\n\n${USAGE}`);
  const loaded = await openGiven(rest);
  const given = loaded.entries.filter(
    ({ given, flag, info }) => given !== undefined && !(flag && info.flag === "output"),
  );
  const { result, text, left, notes = [] } = TARGETS[target](given);
  process.stdout.write(
    outputOf(loaded) === "json" ? `${JSON.stringify(result, null, 2)}\n` : (text ?? formatYaml(result)),
  );
  const lines = left.map(([{ info }, why]) => `\n  ${keyOfSetting(info)}: ${why}`);
  for (const note of [...(lines.length > 0 ? [`Not exported:${lines.join("")}`] : []), ...notes]) console.error(note);
}

function kcmArguments(entries: Entry[]): { pairs: { name: string; value: string }[]; left: Exported["left"] } {
  const whyNot = ({ info: { flag = "" } }: Entry): string | undefined =>
    SHARED_FLAGS.includes(flag) ? undefined : (OWN_FLAGS[flag] ?? "kube-controller-manager has no such setting");
  const goValueOf = (entry: Entry): string => {
    // Go has no unit for days, and to its client 0 means 5 a second.
    if (isDuration(entry))
      return textOf(entry).replace(/^(\d+)d(?:(\d+)h)?/, (_, days, hours = 0) => `${24 * days + Number(hours)}h`);
    return entry.info.flag === "kube-api-qps" && entry.value === 0 ? "-1" : textOf(entry).replaceAll(" ", "");
  };
  return {
    pairs: entries.filter((it) => !whyNot(it)).map((it) => ({ name: it.info.flag as string, value: goValueOf(it) })),
    left: entries.flatMap((it): Exported["left"] => (whyNot(it) ? [[it, whyNot(it) as string]] : [])),
  };
}

/** No shared setting's value has a character that a shell would act on. */
function toFlags(entries: Entry[]): Exported {
  const { pairs, left } = kcmArguments(entries);
  const flags = pairs.map(({ name, value }) => `--${name}=${value}`);
  return { result: flags, text: flags.map((flag) => `${flag}\n`).join(""), left };
}

function toKubeadm(entries: Entry[]): Exported {
  const { pairs: extraArgs, left } = kcmArguments(entries);
  return {
    result: { apiVersion: "kubeadm.k8s.io/v1beta4", kind: "ClusterConfiguration", controllerManager: { extraArgs } },
    left,
  };
}

/** Blocks for the user's own ClusterConfig. It names no tier, since that is a decision to spend money. */
function toEksctl(entries: Entry[]): Exported {
  const tiers = tiersOf();
  const values: Values = {};
  const [left, notes]: [Exported["left"], string[]] = [[], []];
  for (const entry of entries) {
    const { flag } = entry.info;
    const name =
      flag === "terminated-pod-gc-threshold"
        ? "threshold"
        : flag === "horizontal-pod-autoscaler-sync-period" && "syncPeriod";
    const value = name === "syncPeriod" ? `${Number(entry.value) / 1000}s` : Number(entry.value);
    const [tier] = (name && [...tiers].find(([, limits]) => objectionsTo(name, value, limits).length === 0)) || [];
    if (!name) left.push([entry, "EKS has no such setting"]);
    else if (!tier || !Number.isInteger(Number.parseFloat(`${value}`)))
      left.push([entry, `no tier of EKS allows ${value}.${waysOut(name, value, new Map([...tiers].slice(0, 1)))}`]);
    else Object.assign(values, { [name]: value });
    if (name && name in values && tier !== STANDARD)
      notes.push(`${keyOfSetting(entry.info)}: ${value} needs controlPlaneScalingConfig.tier ${tier} or above.`);
  }
  return { result: nested(values, ({ key }) => key.split(".")), left, notes };
}
