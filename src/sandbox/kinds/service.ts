import { Service } from "../../api/kinds.ts";
import { type Fault, fault, Refusal, required } from "../refusal.ts";
import { checkLabels } from "./checks.ts";
import type { Rules, Surroundings } from "./rules.ts";

type Spec = NonNullable<Service["spec"]>;
type StoredService = Service & { spec: Spec };

const hasNodePorts = ({ type }: Spec): boolean => type === "NodePort" || type === "LoadBalancer";

export const services: Rules<StoredService> = {
  resource: Service.resource,
  shortNames: ["svc"],
  categories: ["all"],
  nameForm: "label",
  hasStatus: true,
  createsOnUpdate: true,
  returnsDeleted: true,
  fields: { "spec.clusterIP": ({ spec }) => spec.clusterIP, "spec.type": ({ spec }) => spec.type },
  columns: [
    { name: "Type", cell: ({ spec }) => spec.type },
    { name: "Cluster-IP", cell: ({ spec }) => spec.clusterIP },
    {
      name: "External-IP",
      cell: ({ spec }) =>
        spec.externalName ?? spec.externalIPs?.join() ?? (spec.type === "LoadBalancer" ? "<pending>" : undefined),
    },
    {
      name: "Port(s)",
      cell: ({ spec }) =>
        spec.ports?.map((it) => `${it.port}${it.nodePort ? `:${it.nodePort}` : ""}/${it.protocol}`).join(),
    },
  ],

  defaults({ spec }) {
    spec.type ??= "ClusterIP";
    spec.sessionAffinity ??= "None";
    if (spec.sessionAffinity === "ClientIP") spec.sessionAffinityConfig ??= { clientIP: { timeoutSeconds: 10_800 } };
    for (const port of spec.ports ?? []) port.targetPort ||= port.port;
    if (spec.type !== "ExternalName") spec.internalTrafficPolicy ??= "Cluster";
    if (hasNodePorts(spec)) spec.externalTrafficPolicy ??= "Cluster";
    if (spec.type === "LoadBalancer") spec.allocateLoadBalancerNodePorts ??= true;
  },

  prepare(service, old, server) {
    if (service.spec === old?.spec || service.spec.type === "ExternalName") return;
    const spec = { ...service.spec };
    spec.clusterIP ??= old?.spec.clusterIP ?? freeAddress(server);
    spec.clusterIPs = [spec.clusterIP];
    const isBare = spec.clusterIP === "None" && !spec.selector;
    spec.ipFamilyPolicy ??= old?.spec.ipFamilyPolicy ?? (isBare ? "RequireDualStack" : "SingleStack");
    spec.ipFamilies ??= old?.spec.ipFamilies ?? (isBare ? ["IPv4", "IPv6"] : ["IPv4"]);
    if (hasNodePorts(spec)) spec.ports = withNodePorts(spec, old?.spec, server);
    else if (old && hasNodePorts(old.spec)) {
      const ports = spec.ports?.map((port) => ({ ...port, nodePort: undefined }));
      Object.assign(spec, { ports, externalTrafficPolicy: undefined, allocateLoadBalancerNodePorts: undefined });
    }
    service.spec = spec;
  },

  validate({ spec }, old) {
    const { ports = [], clusterIP, type } = spec;
    const faults: Fault[] = checkLabels("spec.selector", spec.selector);
    if (ports.length === 0 && clusterIP !== "None" && type !== "ExternalName") faults.push(required("spec.ports"));
    for (const [at, { name, port }] of ports.entries()) {
      if (ports.length > 1 && !name) faults.push(required(`spec.ports[${at}].name`));
      if (port < 1 || port > 65_535)
        faults.push(fault(`spec.ports[${at}].port`, port, "must be between 1 and 65535, inclusive"));
    }
    if (clusterIP && old?.spec.clusterIP && clusterIP !== old.spec.clusterIP) {
      faults.push(fault("spec.clusterIPs[0]", [clusterIP], "may not change once set"));
    }
    return faults;
  },
};

function specsOn(server: Surroundings): Spec[] {
  return Array.from(server.all("services"), ({ spec }) => spec as Spec);
}

function firstFree<T>(count: number, nth: (index: number) => T, taken: Set<T | undefined>): T {
  for (let index = 0; index < count; index++) if (!taken.has(nth(index))) return nth(index);
  throw new Refusal(500, "InternalError", "the range for Services is full");
}

function freeAddress(server: Surroundings): string {
  const taken = new Set(specsOn(server).map(({ clusterIP }) => clusterIP));
  return firstFree(65_000, (index) => `10.96.${(index >> 8) + 1}.${index & 255}`, taken);
}

function withNodePorts({ ports }: Spec, old: Spec | undefined, server: Surroundings): Spec["ports"] {
  const taken = new Set([...specsOn(server), { ports }].flatMap((spec) => spec.ports?.map(({ nodePort }) => nodePort)));
  return ports?.map((port) => {
    const before = old?.ports?.find(({ name }) => name === port.name)?.nodePort;
    const nodePort = port.nodePort ?? before ?? firstFree(2768, (index) => 30_000 + index, taken);
    taken.add(nodePort);
    return { ...port, nodePort };
  });
}
