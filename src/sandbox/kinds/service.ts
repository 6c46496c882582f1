import { Service } from "../../api/kinds.ts";
import { type Fault, fault, required } from "../refusal.ts";
import { checkLabels } from "./checks.ts";
import type { Rules } from "./rules.ts";
import { hasNodePorts, type ServiceSpec, withAddresses } from "./service-addresses.ts";

type StoredService = Service & { spec: ServiceSpec };

const isReachableFromOutside = (spec: ServiceSpec): boolean =>
  hasNodePorts(spec) || (spec.type === "ClusterIP" && !!spec.externalIPs);

/** The fields that only some types of Service have. They are dropped when a Service changes to another type. */
const FIELDS_BY_TYPE: [applies: (spec: ServiceSpec) => boolean, fields: (keyof ServiceSpec)[]][] = [
  [
    ({ type }) => type !== "ExternalName",
    ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"],
  ],
  [
    ({ type }) => type === "LoadBalancer",
    ["allocateLoadBalancerNodePorts", "loadBalancerClass", "healthCheckNodePort"],
  ],
  [isReachableFromOutside, ["externalTrafficPolicy"]],
];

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

  defaults({ spec, status }) {
    spec.type ??= "ClusterIP";
    spec.sessionAffinity ??= "None";
    if (spec.sessionAffinity === "ClientIP") spec.sessionAffinityConfig ??= { clientIP: { timeoutSeconds: 10_800 } };
    else delete spec.sessionAffinityConfig;
    for (const ingress of status?.loadBalancer?.ingress ?? []) if (ingress.ip) ingress.ipMode ??= "VIP";
    for (const port of spec.ports ?? []) port.targetPort ||= port.port;
    if (spec.type !== "ExternalName") spec.internalTrafficPolicy ??= "Cluster";
    if (isReachableFromOutside(spec)) spec.externalTrafficPolicy ??= "Cluster";
    if (spec.type === "LoadBalancer") spec.allocateLoadBalancerNodePorts ??= true;
  },

  prepare(service, old, server) {
    if (service.spec === old?.spec) return;
    const spec = { ...service.spec };
    for (const [applies, fields] of FIELDS_BY_TYPE) {
      for (const field of old && applies(old.spec) && !applies(spec) ? fields : []) delete spec[field];
    }
    if (old && hasNodePorts(old.spec) && !hasNodePorts(spec)) {
      spec.ports = spec.ports?.map((port) => ({ ...port, nodePort: undefined }));
    }
    if (spec.type !== "LoadBalancer") service.status = { ...service.status, loadBalancer: {} };
    service.spec = spec.type === "ExternalName" ? spec : withAddresses(service, spec, old?.spec, server);
  },

  validate({ spec }, old) {
    const { ports = [], clusterIP, type } = spec;
    const faults: Fault[] = checkLabels("spec.selector", spec.selector);
    if (ports.length === 0 && clusterIP !== "None" && type !== "ExternalName") faults.push(required("spec.ports"));
    for (const [at, { name, port }] of ports.entries()) {
      if (ports.length > 1 && !name) faults.push(required(`spec.ports[${at}].name`));
      if (port < 1 || port > 65_535) {
        faults.push(fault(`spec.ports[${at}].port`, port, "must be between 1 and 65535, inclusive"));
      }
    }
    if (clusterIP && old?.spec.clusterIP && clusterIP !== old.spec.clusterIP) {
      faults.push(fault("spec.clusterIPs[0]", [clusterIP], "may not change once set"));
    }
    return faults;
  },
};
