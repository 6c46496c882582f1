import { InputError } from "../../api/errors.ts";
import { type ClusterConfig, regionName } from "../../eks/cluster-config.ts";
import type { Eks } from "../../eks/service.ts";
import { setting } from "../../settings/declare.ts";
import { SettingsError } from "../../settings/load.ts";
import { text } from "../../settings/values.ts";
import { systemClock } from "../../time/clock.ts";
import { askForMfaCode } from "./questions.ts";

export const fileFlag = {
  file: setting(text("a file's path"), { flag: "config-file", short: "f", help: "An eksctl ClusterConfig." }),
};

export const awsFlags = {
  region: setting(regionName, {
    flag: "region",
    help: "For a file with no metadata.region. Without either: the AWS profile's.",
  }),
  profile: setting(text("a profile's name"), { flag: "profile", help: "The AWS profile." }),
};

export function required(file: string | undefined): string {
  if (file === undefined) throw new InputError("give the eksctl file with -f FILE");
  return file;
}

export async function withEks<T>(
  { name, region, faults }: ClusterConfig,
  flags: { region: string | undefined; profile: string | undefined },
  work: (eks: Eks) => Promise<T>,
): Promise<T> {
  // A fault in these could send us to another cluster.
  if (!name || faults.some((it) => it.includes(": metadata."))) throw new SettingsError(faults);
  if (region && (flags.region ?? region) !== region) {
    throw new InputError(`--region is ${flags.region}, and the file's metadata.region is ${region}: give one`);
  }
  const [{ Eks }, { awsAccess }] = await Promise.all([import("../../eks/service.ts"), import("../../eks/access.ts")]);
  const access = await awsAccess({
    region: region ?? flags.region,
    profile: flags.profile,
    askForMfaCode,
    env: process.env,
    clock: systemClock,
  });
  const eks = new Eks(name, access, systemClock);
  return work(eks).finally(() => eks.close());
}
