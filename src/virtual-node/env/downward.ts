/** The values that a pod can ask for about itself. */
import { type Pod, parseQuantity } from "../../index.ts";
import { InvalidInputError } from "../provider.ts";

export const ENV_REASON = "CreateContainerConfigError";

type Container = NonNullable<Pod["spec"]>["containers"][number];
type Source = NonNullable<NonNullable<Container["env"]>[number]["valueFrom"]>;

export interface RuntimeInfo {
  hostIP: string | undefined;
  allocatable: Record<string, string | number>;
  podIP(): Promise<string | undefined>;
}

export function cannotGive(what: string, why: string): InvalidInputError {
  return new InvalidInputError(`env asks for ${what}, and ${why}`, { reason: ENV_REASON });
}

export async function fieldOf({ metadata, spec }: Pod, path: string, runtime: RuntimeInfo): Promise<string> {
  const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(path) ?? [];
  const entries = metadata[map as "labels" | "annotations"] ?? {};
  if (map) return Object.hasOwn(entries, key) ? (entries[key] as string) : "";
  if (/^status\.(pod|host)IPs?$/.test(path)) {
    const ip = path.includes("host") ? runtime.hostIP : await runtime.podIP();
    if (typeof ip === "string") return ip;
    throw cannotGive(
      path,
      path.includes("host") ? "the node has no address" : "the provider cannot tell it in advance",
    );
  }
  const fields = new Map([
    ["metadata.name", metadata.name],
    ["metadata.namespace", metadata.namespace],
    ["metadata.uid", metadata.uid],
    ["spec.nodeName", spec?.nodeName],
    ["spec.serviceAccountName", spec?.serviceAccountName],
  ]);
  if (!fields.has(path)) throw cannotGive(path, "a virtual node does not have that field");
  return fields.get(path) ?? "";
}

/**
 * The value of a `resourceFieldRef`, in units of the divisor and rounded up. A limit that is not set is all that the
 * node has.
 */
export function resourceOf(
  { spec }: Pod,
  own: Container,
  { containerName, resource, divisor }: NonNullable<Source["resourceFieldRef"]>,
  { allocatable }: RuntimeInfo,
): string {
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  const container = containerName ? containers.find(({ name }) => name === containerName) : own;
  if (!container) throw cannotGive(`${resource} of container ${containerName}`, "the pod has no such container");
  const [side, name] = resource.split(/\.(.*)/) as ["limits" | "requests", string];
  const amount =
    parseQuantity(container.resources?.[side]?.[name] ?? 0) ||
    (side === "limits" && parseQuantity(allocatable[name] ?? 0)) ||
    0n;
  const unit = parseQuantity(divisor ?? 0) || 1_000_000_000n;
  return String((amount + unit - 1n) / unit);
}
