import { InputError } from "../api/errors.ts";
import { SettingsError } from "../settings/load.ts";
import type { AccessOptions } from "./access.ts";
import type { ClusterConfig } from "./cluster-config.ts";
import type { Eks } from "./service.ts";

/** Runs `work` with a client for the file's cluster, and closes the client. The AWS SDK is loaded only here. */
export async function withConnection<T>(
  { name, region, faults }: ClusterConfig,
  options: AccessOptions,
  work: (eks: Eks) => Promise<T>,
): Promise<T> {
  // A fault in the file's metadata could send us to another cluster.
  if (!name || faults.some((it) => it.includes(": metadata."))) throw new SettingsError(faults);
  if (region && (options.region ?? region) !== region) {
    throw new InputError(`--region is ${options.region}, and the file's metadata.region is ${region}: give one`);
  }
  const [{ Eks }, { awsAccess }] = await Promise.all([import("./service.ts"), import("./access.ts")]);
  const access = await awsAccess({ ...options, region: region ?? options.region });
  const eks = new Eks(name, access, options.clock);
  return work(eks).finally(() => eks.close());
}
