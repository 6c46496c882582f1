import { Service } from "../../api/kinds.ts";
import { keyOf } from "../../api/objects.ts";
import { fault, invalid, Refusal } from "../refusal.ts";
import type { ServerContext } from "./rules.ts";

export type ServiceSpec = NonNullable<Service["spec"]>;

const FIRST_NODE_PORT = 30_000;
const NODE_PORTS = 2768;

export const hasNodePorts = ({ type }: ServiceSpec): boolean => type === "NodePort" || type === "LoadBalancer";

/** The spec with a cluster IP from 10.96.0.0/16 and the node ports that its type needs. */
export function withAddresses(
  service: Service,
  given: ServiceSpec,
  old: ServiceSpec | undefined,
  server: ServerContext,
): ServiceSpec {
  const others = ([...server.all("services")] as Service[]).filter((other) => keyOf(other) !== keyOf(service));
  const refuse = (field: string, value: unknown, why: string): never => {
    throw invalid(Service.resource, service.metadata.name, [fault(field, value, why)]);
  };
  const addresses = new Set(others.map(({ spec }) => spec?.clusterIP));
  const clusterIP =
    given.clusterIP ?? old?.clusterIP ?? firstFree(65_000, (at) => `10.96.${(at >> 8) + 1}.${at & 255}`, addresses);
  if (clusterIP !== "None" && (addresses.has(clusterIP) || !/^10\.96\.\d{1,3}\.\d{1,3}$/.test(clusterIP))) {
    refuse("spec.clusterIPs", [clusterIP], "it is taken, or outside 10.96.0.0/16");
  }
  const isBare = clusterIP === "None" && !given.selector;
  const spec: ServiceSpec = {
    ipFamilyPolicy: old?.ipFamilyPolicy ?? (isBare ? "RequireDualStack" : "SingleStack"),
    ipFamilies: old?.ipFamilies ?? (isBare ? ["IPv4", "IPv6"] : ["IPv4"]),
    ...given,
    clusterIP,
    clusterIPs: [clusterIP],
  };
  if (!hasNodePorts(spec)) return spec;

  const foreign = new Set(others.flatMap(({ spec }) => nodePortsOf(spec)));
  const taken = new Set([...foreign, ...nodePortsOf(spec)]);
  const settle = (field: string, port: number | undefined): number => {
    const chosen = port ?? firstFree(NODE_PORTS, (at) => FIRST_NODE_PORT + at, taken);
    if (foreign.has(chosen) || chosen < FIRST_NODE_PORT || chosen >= FIRST_NODE_PORT + NODE_PORTS) {
      refuse(field, chosen, "it is taken, or outside 30000 to 32767");
    }
    taken.add(chosen);
    return chosen;
  };
  spec.ports = spec.ports?.map((port, at) => {
    const nodePort = port.nodePort ?? old?.ports?.find(({ name }) => name === port.name)?.nodePort;
    const isWanted = nodePort !== undefined || spec.allocateLoadBalancerNodePorts !== false;
    return isWanted ? { ...port, nodePort: settle(`spec.ports[${at}].nodePort`, nodePort) } : port;
  });
  const isChecked = spec.type === "LoadBalancer" && spec.externalTrafficPolicy === "Local";
  spec.healthCheckNodePort = isChecked
    ? settle("spec.healthCheckNodePort", spec.healthCheckNodePort ?? old?.healthCheckNodePort)
    : undefined;
  return spec;
}

function nodePortsOf(spec: ServiceSpec | undefined): (number | undefined)[] {
  return [spec?.healthCheckNodePort, ...(spec?.ports ?? []).map(({ nodePort }) => nodePort)];
}

function firstFree<T>(count: number, nth: (index: number) => T, taken: Set<T | undefined>): T {
  for (let index = 0; index < count; index++) if (!taken.has(nth(index))) return nth(index);
  throw new Refusal(500, "InternalError", "the range for Services is full");
}
