import type { Pod } from "../../api/kinds.ts";
import { canonicalQuantity, parseQuantity } from "../../api/quantity.ts";
import { type Fault, fault, required } from "../refusal.ts";
import { checkLabels, checkName } from "./checks.ts";

export type PodSpec = NonNullable<Pod["spec"]>;
export type Container = PodSpec["containers"][number];

const FILE_MODE = 0o644;

export function containersOf({ initContainers = [], containers = [] }: Partial<PodSpec>): Container[] {
  return [...initContainers, ...containers];
}

/** The defaults that pods and pod templates share. */
export function defaultPodSpec(spec: PodSpec): void {
  spec.restartPolicy ??= "Always";
  spec.dnsPolicy ??= "ClusterFirst";
  spec.schedulerName ??= "default-scheduler";
  spec.terminationGracePeriodSeconds ??= 30;
  spec.securityContext ??= {};
  const account = spec.serviceAccountName ?? spec.serviceAccount;
  if (account) Object.assign(spec, { serviceAccountName: account, serviceAccount: account });
  for (const container of containersOf(spec)) defaultContainer(container);
  for (const volume of spec.volumes ?? []) {
    if (Object.keys(volume).length === 1) volume.emptyDir = {};
    const { configMap, secret, projected, downwardAPI, hostPath } = volume;
    for (const source of [configMap, secret, projected, downwardAPI]) if (source) source.defaultMode ??= FILE_MODE;
    if (hostPath) hostPath.type ??= "";
    if (volume.ephemeral?.volumeClaimTemplate) volume.ephemeral.volumeClaimTemplate.spec.volumeMode ??= "Filesystem";
    for (const source of projected?.sources ?? []) {
      if (source.serviceAccountToken) source.serviceAccountToken.expirationSeconds ??= 3600;
    }
    const items = [downwardAPI, ...(projected?.sources ?? []).map((source) => source.downwardAPI)].flatMap(
      (it) => it?.items ?? [],
    );
    items.forEach(defaultFieldSource);
  }
}

function defaultFieldSource(source: NonNullable<Container["env"]>[number]["valueFrom"]): void {
  if (source?.fieldRef) source.fieldRef.apiVersion ??= "v1";
  if (source?.resourceFieldRef) source.resourceFieldRef.divisor ??= "0";
}

function roundUpToThousandths(amounts: Record<string, string | number> = {}): void {
  for (const [name, amount] of Object.entries(amounts)) {
    if (!/[nu]$/.test(String(amount))) continue;
    amounts[name] = canonicalQuantity(`${((parseQuantity(amount) ?? 0n) + 999_999n) / 1_000_000n}m`) as string;
  }
}

function defaultContainer(container: Container): void {
  const { image = "", env = [], livenessProbe, readinessProbe, startupProbe, lifecycle } = container;
  const isMoving = /:latest(@|$)/.test(image) || (image !== "" && !/:[^/]*$/.test(image));
  container.imagePullPolicy ??= isMoving ? "Always" : "IfNotPresent";
  container.terminationMessagePath ??= "/dev/termination-log";
  container.terminationMessagePolicy ??= "File";
  for (const { valueFrom } of env) defaultFieldSource(valueFrom);
  [container.resources?.requests, container.resources?.limits].forEach(roundUpToThousandths);
  const probes = [livenessProbe, readinessProbe, startupProbe].filter((probe) => probe !== undefined);
  for (const probe of probes) {
    probe.timeoutSeconds ??= 1;
    probe.periodSeconds ??= 10;
    probe.successThreshold ??= 1;
    probe.failureThreshold ??= 3;
  }
  for (const handler of [...probes, lifecycle?.postStart, lifecycle?.preStop]) {
    if (!handler?.httpGet) continue;
    handler.httpGet.path ??= "/";
    handler.httpGet.scheme ??= "HTTP";
  }
}

export function checkPodSpec(spec: PodSpec, path: string): Fault[] {
  const faults = checkLabels(`${path}.nodeSelector`, spec.nodeSelector);
  if (!spec.containers?.length) faults.push(required(`${path}.containers`));
  if (spec.nodeName) faults.push(...checkName(`${path}.nodeName`, spec.nodeName, "subdomain"));
  const volumes = new Set<string>();
  for (const [at, { name }] of (spec.volumes ?? []).entries()) {
    faults.push(...checkUniqueName(`${path}.volumes[${at}].name`, name, volumes));
  }
  const names = new Set<string>();
  for (const list of ["containers", "initContainers"] as const) {
    for (const [at, container] of (spec[list] ?? []).entries()) {
      const field = `${path}.${list}[${at}]`;
      faults.push(
        ...checkUniqueName(`${field}.name`, container.name, names),
        ...checkContainer(container, field, volumes),
      );
    }
  }
  for (const [at, { key, operator, value, effect, tolerationSeconds }] of (spec.tolerations ?? []).entries()) {
    const field = `${path}.tolerations[${at}]`;
    if (!key && operator !== "Exists") {
      faults.push(fault(`${field}.operator`, operator ?? "", "must be Exists when key is empty"));
    }
    if (value && operator === "Exists") {
      faults.push(fault(`${field}.operator`, value, "value must be empty when operator is Exists"));
    }
    if (tolerationSeconds !== undefined && effect !== "NoExecute") {
      faults.push(fault(`${field}.effect`, effect ?? "", "must be NoExecute when tolerationSeconds is set"));
    }
  }
  return faults;
}

function checkUniqueName(field: string, name: string, taken: Set<string>): Fault[] {
  if (name && taken.has(name)) return [fault(field, name, "repeated", "Duplicate")];
  taken.add(name);
  return checkName(field, name, "label");
}

function checkContainer(
  { image, ports = [], env = [], volumeMounts = [], resources }: Container,
  path: string,
  volumes: Set<string>,
): Fault[] {
  const faults = image ? [] : [required(`${path}.image`)];
  for (const [at, { containerPort }] of ports.entries()) {
    const field = `${path}.ports[${at}].containerPort`;
    if (containerPort === 0) faults.push(required(field));
    else if (containerPort < 0 || containerPort > 65_535) {
      faults.push(fault(field, containerPort, "must be between 1 and 65535, inclusive"));
    }
  }
  for (const [at, { name }] of env.entries()) if (!name) faults.push(required(`${path}.env[${at}].name`));
  for (const [at, { name, mountPath }] of volumeMounts.entries()) {
    if (!volumes.has(name)) faults.push(fault(`${path}.volumeMounts[${at}].name`, name, "no such volume", "NotFound"));
    if (!mountPath) faults.push(required(`${path}.volumeMounts[${at}].mountPath`));
  }
  for (const [name, request] of Object.entries(resources?.requests ?? {})) {
    const [asked = 0n, limit] = [request, resources?.limits?.[name] ?? ""].map(parseQuantity);
    if (asked < 0n) {
      faults.push(fault(`${path}.resources.requests[${name}]`, request, "must be greater than or equal to 0"));
    }
    if (limit !== undefined && asked > limit) {
      faults.push(fault(`${path}.resources.requests`, request, `must not be above the ${name} limit`));
    }
  }
  return faults;
}
