/**
 * Running pods for measuring caches. Ours keeps equal parts once, so these must be no more alike than real ones:
 * workloads differ in size and shape, and each pod has its own name, node, addresses, token volume, IDs and times.
 */
import { type Client, formatTime, Pod } from "trimtab";
import { hash, inParallel, NAMESPACES, START } from "./fixtures.ts";

/** Most workloads are small, and a few are large. */
const REPLICAS = [1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8, 12, 20, 50];
const CONDITIONS = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
const TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount";
const NODES = 1000;

type Spec = NonNullable<Pod["spec"]>;
type Container = Spec["containers"][number];
type Status = NonNullable<Pod["status"]>;

export interface Replica {
  index: number;
  workload: number;
}

/** The same seed always gives the same number below `count`. */
const draw = (seed: string, count: number): number => Number.parseInt(hash(seed).slice(0, 8), 16) % count;
const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));
const address = (prefix: number, at: number): string => `10.${prefix + (at >> 16)}.${(at >> 8) & 255}.${at & 255}`;
const appOf = ({ workload }: Replica): string => `${hash(`app${workload}`).slice(0, 6)}-service-${workload}`;
const nodeOf = ({ index }: Replica): number => draw(`node${index}`, NODES);
const tokenVolumeOf = ({ index }: Replica): string => `kube-api-access-${hash(`token${index}`).slice(0, 5)}`;

export function replicas(count: number): Replica[] {
  const all: Replica[] = [];
  for (let workload = 0; all.length < count; workload++) {
    const size = REPLICAS[draw(`size${workload}`, REPLICAS.length)] as number;
    for (let left = Math.min(size, count - all.length); left > 0; left--) all.push({ index: all.length, workload });
  }
  return all;
}

function targetOf(replica: Replica): { name: string; namespace: string } {
  const app = appOf(replica);
  return {
    name: `${app}-${hash(app).slice(0, 10)}-${hash(`name${replica.index}`).slice(0, 8)}`,
    namespace: `team-${draw(app, NAMESPACES)}`,
  };
}

function containersOf(replica: Replica): Container[] {
  const app = appOf(replica);
  return ["main", "proxy", "logs"].slice(0, [1, 1, 1, 2, 2, 3][draw(`${app}containers`, 6)]).map((name) => {
    const pick = (what: string, count: number): number => draw(app + name + what, count);
    const port = 3000 + pick("port", 6000);
    const probe = { httpGet: { path: "/healthz", port }, periodSeconds: 5 + pick("period", 20) };
    return {
      name,
      image: `registry.example.com/${app}/${name}:${pick("major", 4)}.${pick("minor", 40)}.0`,
      args: times(pick("args", 4), (at) => `--option-${pick(`option${at}`, 500)}=${pick(`value${at}`, 1000)}`),
      env: times(pick("env", 12), (at) => ({
        name: `SETTING_${pick(`setting${at}`, 2000)}`,
        value: hash(app + name + at).slice(0, 4 + pick(`length${at}`, 40)),
      })),
      ports: [{ name, containerPort: port }],
      resources: {
        requests: { cpu: `${10 + 10 * pick("cpu", 90)}m`, memory: `${32 + 32 * pick("memory", 16)}Mi` },
        limits: { memory: `${512 + 128 * pick("limit", 16)}Mi` },
      },
      ...(pick("probe", 3) > 0 && { readinessProbe: probe }),
      volumeMounts: [
        ...(pick("config", 2) > 0 ? [{ name: "config", mountPath: `/etc/${app}` }] : []),
        { name: tokenVolumeOf(replica), mountPath: TOKEN_PATH, readOnly: true },
      ],
    };
  });
}

function specOf(replica: Replica): Spec {
  const app = appOf(replica);
  const sources = [
    { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
    { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
    { downwardAPI: { items: [{ path: "namespace", fieldRef: { fieldPath: "metadata.namespace" } }] } },
  ];
  return {
    nodeName: `node-${nodeOf(replica)}`,
    serviceAccountName: app,
    containers: containersOf(replica),
    volumes: [
      { name: "config", configMap: { name: app } },
      { name: tokenVolumeOf(replica), projected: { sources } },
    ],
    ...(draw(`${app}pool`, 3) === 0 && { nodeSelector: { "example.com/pool": `pool-${draw(`${app}which`, 8)}` } }),
  };
}

function metadataOf(replica: Replica): Partial<Pod["metadata"]> {
  const app = appOf(replica);
  const revision = hash(app).slice(0, 10);
  const extra = (what: string, most: number, length: number): Record<string, string> =>
    Object.fromEntries(
      times(draw(app + what, most + 1), (at) => [
        `example.com/${what}-${draw(app + what + at, 40)}`,
        hash(what + app + at).slice(0, length),
      ]),
    );
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-${revision}`, uid: hash(app).slice(0, 36) };
  return {
    generateName: `${owner.name}-`,
    labels: { app, "pod-template-hash": revision, ...extra("label", 5, 12) },
    annotations: extra("note", 4, 64),
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
  };
}

/** What a kubelet reports. Each odd step is a crash of the first container, and each even one its return. */
function statusOf(replica: Replica, step: number): Status {
  const born = START + draw(`born${replica.index}`, 30 * 86_400) * 1000;
  const at = (moment: number, seed: string): string =>
    formatTime(born + (moment * 600 + draw(`${replica.index}${moment}${seed}`, 20)) * 1000);
  const [hostIP, podIP] = [address(0, nodeOf(replica) + 1), address(64, replica.index + 1)];
  const isDown = step % 2 === 1;
  return {
    phase: "Running",
    hostIP,
    hostIPs: [{ ip: hostIP }],
    podIP,
    podIPs: [{ ip: podIP }],
    startTime: formatTime(born),
    conditions: CONDITIONS.map((type) =>
      type.endsWith("Ready")
        ? { type, status: isDown ? "False" : "True", lastTransitionTime: at(step, "ready") }
        : { type, status: "True", lastTransitionTime: at(0, type) },
    ),
    containerStatuses: containersOf(replica).map(({ name, image = "", resources, volumeMounts }, place) => {
      const [restartCount, isRunning] = place === 0 ? [step >> 1, !isDown] : [0, true];
      const idOf = (run: number): string => `containerd://${hash(`${replica.index}${name}${run}`)}`;
      const ended = (run: number): NonNullable<Status["containerStatuses"]>[number]["state"] => ({
        terminated: {
          exitCode: 1,
          reason: "Error",
          startedAt: at(2 * run, name),
          finishedAt: at(2 * run + 1, name),
          containerID: idOf(run),
        },
      });
      return {
        name,
        image,
        imageID: `${image.replace(/:.*/, "")}@sha256:${hash(image)}`,
        containerID: idOf(restartCount),
        ready: isRunning,
        started: isRunning,
        restartCount,
        state: isRunning ? { running: { startedAt: at(2 * restartCount, name) } } : ended(restartCount),
        ...(restartCount > 0 && { lastState: ended(restartCount - 1) }),
        resources,
        allocatedResources: resources?.requests,
        volumeMounts,
      };
    }),
  };
}

const Identities = Pod.select({});

export async function reportStatus(client: Client, replica: Replica, step: number): Promise<string> {
  const patch = { merge: { status: statusOf(replica, step) } };
  const pod = await client.patch(Identities, targetOf(replica), patch, { subresource: "status" });
  return pod.metadata.resourceVersion;
}

export async function createReplicas(client: Client, all: readonly Replica[]): Promise<void> {
  await inParallel(all.length, 24, async (at) => {
    const replica = all[at] as Replica;
    await client.create(Identities, {
      metadata: { ...targetOf(replica), ...metadataOf(replica) },
      spec: specOf(replica),
    });
    await reportStatus(client, replica, 0);
  });
}
