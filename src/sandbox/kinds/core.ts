import { findCondition } from "../../api/conditions.ts";
import {
  ConfigMap,
  Event,
  Lease,
  Namespace,
  Node,
  PersistentVolumeClaim,
  Secret,
  ServiceAccount,
} from "../../api/kinds.ts";
import { NOT_READY_TAINT } from "../../api/nodes.ts";
import { same } from "../json.ts";
import { type Fault, fault, required } from "../refusal.ts";
import { checkNotNegative } from "./checks.ts";
import type { Rules } from "./rules.ts";

const MOST_DATA_BYTES = 1024 * 1024;
const NEW_NODE_TAINT = { key: NOT_READY_TAINT, effect: "NoSchedule" } as const;

export const namespaces: Rules<Namespace> = {
  resource: Namespace.resource,
  shortNames: ["ns"],
  nameForm: "label",
  hasStatus: true,
  returnsDeleted: true,
  fields: { "status.phase": ({ status }) => status?.phase },
  columns: [{ name: "Status", cell: ({ status }) => status?.phase }],
  defaults(namespace) {
    const { metadata } = namespace;
    if (metadata.name) metadata.labels = { ...metadata.labels, "kubernetes.io/metadata.name": metadata.name };
    namespace.status = { phase: "Active", ...namespace.status };
  },
  prepare(namespace, old) {
    this.defaults?.(namespace);
    // Only the finalize subresource changes a namespace's spec.finalizers.
    namespace.spec = old
      ? old.spec
      : { finalizers: [...new Set([...(namespace.spec?.finalizers ?? []), "kubernetes"])] };
  },
};

export const nodes: Rules<Node> = {
  resource: Node.resource,
  shortNames: ["no"],
  hasStatus: true,
  fields: { "spec.unschedulable": ({ spec }) => spec?.unschedulable ?? false },
  columns: [
    {
      name: "Status",
      cell({ spec, status }) {
        const ready = findCondition(status?.conditions, "Ready")?.status;
        return (
          (ready ? (ready === "True" ? "Ready" : "NotReady") : "Unknown") +
          (spec?.unschedulable ? ",SchedulingDisabled" : "")
        );
      },
    },
    {
      name: "Roles",
      cell: ({ metadata }) =>
        Object.keys(metadata.labels ?? {})
          .flatMap((key) => /^node-role\.kubernetes\.io\/(.+)/.exec(key)?.[1] ?? [])
          .join() || undefined,
    },
    { name: "Age", cell: ({ metadata }, ageOf) => ageOf(metadata.creationTimestamp) },
    { name: "Version", cell: ({ status }) => status?.nodeInfo?.kubeletVersion },
    {
      name: "Internal-IP",
      isWide: true,
      cell: ({ status }) => status?.addresses?.find(({ type }) => type === "InternalIP")?.address,
    },
  ],
  defaults({ spec = {}, status = {} }) {
    if (status.capacity) status.allocatable ??= status.capacity;
    const range = spec.podCIDR ?? spec.podCIDRs?.[0];
    if (range && spec.podCIDRs?.[0] !== range) spec.podCIDRs = [range];
    if (range) spec.podCIDR = range;
  },
  prepare(node, old) {
    const taints = node.spec?.taints ?? [];
    const isTainted = taints.some(({ key, effect }) => key === NEW_NODE_TAINT.key && effect === NEW_NODE_TAINT.effect);
    if (!old && !isTainted) node.spec = { ...node.spec, taints: [...taints, NEW_NODE_TAINT] };
  },
  validate({ spec = {} }, old) {
    const faults: Fault[] = [];
    for (const field of ["podCIDRs", "providerID"] as const) {
      if (!old?.spec?.[field] || same(spec[field], old.spec[field])) continue;
      faults.push({ field: `spec.${field}`, problem: "Forbidden", detail: "it may be set once, and never changed" });
    }
    const seen = new Set<string>();
    for (const [at, taint] of (spec.taints ?? []).entries()) {
      if (!taint.effect) faults.push(required(`metadata.taints[${at}].effect`));
      if (seen.size === seen.add(`${taint.key}:${taint.effect}`).size) {
        faults.push(
          fault(`metadata.taints[${at}]`, taint, "taints must be unique by key and effect pair", "Duplicate"),
        );
      }
    }
    return faults;
  },
};

interface Data {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
  immutable?: boolean;
}

function checkData(object: Data, old: Data | undefined, encoding: BufferEncoding): Fault[] {
  const faults: Fault[] = [];
  let bytes = 0;
  for (const field of ["data", "binaryData"] as const) {
    for (const [key, value] of Object.entries(object[field] ?? {})) {
      bytes += Buffer.byteLength(value, field === "data" ? encoding : "base64");
      if (!/^(?!\.$|\.\.)[-\w.]{1,253}$/.test(key)) {
        faults.push(fault(`${field}[${key}]`, key, "a key holds only letters, digits, '-', '_' and '.'"));
      }
    }
  }
  if (bytes > MOST_DATA_BYTES) {
    faults.push({ field: "data", problem: "TooLong", detail: `may not be more than ${MOST_DATA_BYTES} bytes` });
  }
  for (const field of old?.immutable ? (["immutable", "data", "binaryData"] as const) : []) {
    if (!same(object[field], old?.[field])) {
      faults.push({ field, problem: "Forbidden", detail: "field is immutable when `immutable` is set" });
    }
  }
  return faults;
}

const countKeys = ({ data, binaryData }: Data): number => Object.keys({ ...data, ...binaryData }).length;

export const configMaps: Rules<ConfigMap> = {
  resource: ConfigMap.resource,
  shortNames: ["cm"],
  columns: [{ name: "Data", cell: countKeys }],
  validate: (configMap, old) => checkData(configMap, old, "utf8"),
};

export const secrets: Rules<Secret> = {
  resource: Secret.resource,
  fields: { type: ({ type }) => type },
  columns: [
    { name: "Type", cell: ({ type }) => type },
    { name: "Data", cell: countKeys },
  ],
  defaults(secret) {
    secret.type ??= "Opaque";
    const encoded = Object.entries(secret.stringData ?? {}).map(([key, text]) => [
      key,
      Buffer.from(text).toString("base64"),
    ]);
    if (encoded.length > 0) secret.data = { ...secret.data, ...Object.fromEntries(encoded) };
    delete secret.stringData;
  },
  validate: (secret, old) => [
    ...checkData(secret, old, "base64"),
    ...(old && old.type !== secret.type ? [fault("type", secret.type, "field is immutable")] : []),
  ],
};

export const serviceAccounts: Rules<ServiceAccount> = {
  resource: ServiceAccount.resource,
  shortNames: ["sa"],
  returnsDeleted: true,
  columns: [{ name: "Secrets", cell: ({ secrets }) => secrets?.length ?? 0 }],
};

export const claims: Rules<PersistentVolumeClaim> = {
  resource: PersistentVolumeClaim.resource,
  shortNames: ["pvc"],
  hasStatus: true,
  returnsDeleted: true,
  columns: [{ name: "Status", cell: ({ status }) => status?.phase }],
  defaults(claim) {
    if (claim.spec) claim.spec.volumeMode ??= "Filesystem";
    claim.status = { phase: "Pending", ...claim.status };
  },
  prepare(claim) {
    this.defaults?.(claim);
    const { dataSource, dataSourceRef } = claim.spec ?? {};
    claim.spec = { ...claim.spec, dataSource: dataSource ?? dataSourceRef, dataSourceRef: dataSourceRef ?? dataSource };
  },
  validate({ spec = {} }, old) {
    const faults = spec.accessModes ? [] : [required("spec.accessModes")];
    if (!spec.resources?.requests?.storage) faults.push(required("spec.resources[storage]"));
    const { volumeName = spec.volumeName, storageClassName = spec.storageClassName } = old?.spec ?? {};
    const growth = old?.status?.phase === "Bound" && {
      resources: spec.resources,
      volumeAttributesClassName: spec.volumeAttributesClassName,
    };
    if (old && !same(spec, { ...old.spec, volumeName, storageClassName, ...growth })) {
      faults.push({
        field: "spec",
        problem: "Forbidden",
        detail: "only its volume and class can be set, once, and a bound claim can grow",
      });
    }
    return faults;
  },
};

const ABOUT = ["kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath"] as const;

export const events: Rules<Event> = {
  resource: Event.resource,
  shortNames: ["ev"],
  nameForm: "path",
  createsOnUpdate: true,
  fields: {
    ...Object.fromEntries(
      ABOUT.map((name) => [`involvedObject.${name}`, (event: Event) => event.involvedObject[name]]),
    ),
    reason: ({ reason }) => reason,
    type: ({ type }) => type,
    source: ({ source, reportingComponent }) => source?.component ?? reportingComponent,
    reportingComponent: ({ reportingComponent }) => reportingComponent,
  },
  columns: [
    { name: "Last Seen", cell: ({ lastTimestamp, eventTime }, ageOf) => ageOf(lastTimestamp ?? eventTime) },
    { name: "Type", cell: ({ type }) => type },
    { name: "Reason", cell: ({ reason }) => reason },
    { name: "Object", cell: ({ involvedObject: { kind, name } }) => `${kind?.toLowerCase()}/${name}` },
    { name: "Message", cell: ({ message }) => message },
    { name: "Name", isWide: true, cell: ({ metadata }) => metadata.name },
  ],
  validate: ({ metadata, involvedObject: { namespace = "default" }, eventTime }) =>
    eventTime || namespace === metadata.namespace
      ? []
      : [fault("involvedObject.namespace", namespace, "does not match event.namespace")],
};

export const leases: Rules<Lease> = {
  resource: Lease.resource,
  needsVersion: true,
  createsOnUpdate: true,
  columns: [{ name: "Holder", cell: ({ spec }) => spec?.holderIdentity ?? "" }],
  validate(lease) {
    const seconds = lease.spec?.leaseDurationSeconds ?? 1;
    const faults = seconds > 0 ? [] : [fault("spec.leaseDurationSeconds", seconds, "must be greater than 0")];
    return [...faults, ...checkNotNegative(lease, "spec.leaseTransitions")];
  },
};
