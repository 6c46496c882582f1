import type { Pod } from "../../index.ts";
import { InvalidInputError } from "../provider.ts";
import type { User } from "./user.ts";

export type PodSpec = NonNullable<Pod["spec"]>;
export type ContainerSpec = PodSpec["containers"][number];

const OF_A_POD = [
  "hostAliases",
  "dnsConfig",
  "runtimeClassName",
  "resourceClaims",
  "hostnameOverride",
  "setHostnameAsFQDN",
];
const OF_A_CONTAINER = [
  "livenessProbe",
  "readinessProbe",
  "startupProbe",
  "lifecycle",
  "volumeDevices",
  "tty",
  "restartPolicy",
];

/** Admission adds this volume to nearly every pod, whether or not it needs the API. */
const isDefaultToken = ({ name }: { name: string }): boolean => name.startsWith("kube-api-access-");

/** Throws if the pod needs something that a plain process cannot be given. */
export function checkNeeds(spec: PodSpec, user: User): void {
  const needs = [
    ...setAmong(spec, OF_A_POD),
    ...(spec.hostUsers === false ? ["hostUsers: false"] : []),
    ...(spec.automountServiceAccountToken ? ["automountServiceAccountToken: true"] : []),
    ...(spec.os && spec.os.name !== "linux" ? [`os ${spec.os.name}`] : []),
    ...(spec.volumes ?? []).filter((it) => !isDefaultToken(it)).map(({ name }) => `volume ${name}`),
    ...unmetIn(spec.securityContext, user),
    ...[...(spec.initContainers ?? []), ...spec.containers].flatMap((container) =>
      needsOf(container, user).map((need) => `${need} (container ${container.name})`),
    ),
  ];
  if (needs.length === 0) return;
  const message = `a process on this host, run as ${user.name}, cannot be given: ${needs.join("; ")}`;
  throw new InvalidInputError(message, { reason: "Unsupported" });
}

function needsOf(container: ContainerSpec, user: User): string[] {
  const remapped = container.ports?.filter(({ hostPort, containerPort }) => hostPort && hostPort !== containerPort);
  return [
    ...(container.command?.length ? [] : ["an image's entrypoint, so it needs a command"]),
    ...setAmong(container, OF_A_CONTAINER),
    ...(remapped ?? []).map(({ hostPort }) => `hostPort ${hostPort} for another port`),
    ...unmetIn(container.securityContext, user),
  ];
}

/**
 * A setting counts as unmet unless it is known to hold already, since a pod must never run with less protection than it
 * asks for.
 */
function unmetIn(context: object = {}, { uid, gid }: User): string[] {
  const holds: Record<string, unknown[]> = {
    runAsUser: [uid],
    runAsGroup: [gid],
    runAsNonRoot: uid === 0 ? [false] : [false, true],
    privileged: [uid === 0],
    allowPrivilegeEscalation: [true],
    readOnlyRootFilesystem: [false],
    procMount: ["Default"],
  };
  return Object.entries(context)
    .filter(([name, value]) => !holds[name]?.includes(value) && !isEmpty(value))
    .map(([name, value]) => `securityContext.${name}${typeof value === "object" ? "" : `: ${value}`}`);
}

function setAmong(object: object, names: string[]): string[] {
  return Object.entries(object).flatMap(([name, value]) =>
    names.includes(name) && value && !isEmpty(value) ? name : [],
  );
}

function isEmpty(value: unknown): boolean {
  return typeof value === "object" && Object.keys(value ?? {}).length === 0;
}
