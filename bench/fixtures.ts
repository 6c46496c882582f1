/** Pods and nodes of the size and variety that real clusters have. */
import { createHash } from "node:crypto";
import { type Client, type Draft, formatTime, Namespace, Node, Pod } from "trimtab";

export const NAMESPACES = 20;
export const START = Date.parse("2026-06-01T00:00:00Z");

export const hash = (text: string): string => createHash("sha256").update(text).digest("hex");

export async function inParallel(
  count: number,
  width: number,
  work: (index: number) => Promise<unknown>,
): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

export async function createNamespaces(client: Client): Promise<void> {
  await inParallel(NAMESPACES, 4, (index) => client.create(Namespace, { metadata: { name: `team-${index}` } }));
}

export async function createNodes(client: Client, count: number): Promise<void> {
  const resources = { cpu: "16", memory: "64Gi", pods: "110", "ephemeral-storage": "100Gi" };
  const at = formatTime(START);
  await inParallel(count, 16, (index) =>
    client.create(Node.select({}), {
      metadata: {
        name: `node-${index}`,
        labels: { "kubernetes.io/hostname": `node-${index}`, "topology.kubernetes.io/zone": `zone-${index % 3}` },
      },
      spec: { providerID: `example://zone-${index % 3}/${hash(`node-${index}`).slice(0, 17)}` },
      status: {
        capacity: resources,
        allocatable: resources,
        addresses: [{ type: "Hostname", address: `node-${index}` }],
        conditions: ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map((type) => {
          const status = type === "Ready" ? "True" : "False";
          return {
            type,
            status,
            reason: `Kubelet${type}`,
            message: "as expected",
            lastHeartbeatTime: at,
            lastTransitionTime: at,
          };
        }),
        images: Array.from({ length: 20 }, (_, image) => ({
          names: [`registry.example.com/app-${image}@sha256:${hash(`${image}`)}`],
          sizeBytes: 50_000_000 + image,
        })),
      },
    }),
  );
}

export interface PodBatch {
  count: number;
  nodes: number;
  phase: "Pending" | "Running" | "Succeeded";
  /** Default: `node-0`, `node-1` and so on. */
  nodeNameAt?: (index: number) => string;
  prefix: string;
}

export async function createPods(client: Client, batch: PodBatch): Promise<void> {
  const identities = Pod.select({});
  await inParallel(batch.count, 24, async (index) => {
    const { status, ...draft } = podFor(index, batch);
    const pod = await client.create(identities, draft);
    if (batch.phase !== "Pending")
      await client.patch(identities, pod, { merge: { status } }, { subresource: "status" });
  });
}

function podFor(index: number, { nodes, phase, prefix, nodeNameAt = (at) => `node-${at}` }: PodBatch): Draft<Pod> {
  const app = `app-${Math.floor(index / 10)}`;
  const id = hash(`${prefix}${index}`);
  const at = (seconds: number): string => formatTime(START + (index * 37 + seconds) * 1000);
  const isRunning = phase === "Running";
  const containers = ["main", "sidecar"].map((name) => ({
    name,
    image: `registry.example.com/${app}/${name}:1.${index % 50}.0`,
    args: ["--config=/etc/app/config.yaml", "--log-level=info"],
    env: Array.from({ length: 6 }, (_, at) => ({ name: `SETTING_${at}`, value: id.slice(at, at + 20) })),
    ports: [{ name, containerPort: name === "main" ? 8080 : 9090 }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    volumeMounts: [{ name: "config", mountPath: "/etc/app" }],
  }));
  return {
    metadata: {
      name: `${prefix}-${app}-${id.slice(0, 10)}`,
      namespace: `team-${Math.floor(index / 10) % NAMESPACES}`,
      labels: { app, "pod-template-hash": hash(app).slice(0, 10), tier: "backend" },
      annotations: { "example.com/config-checksum": hash(app) },
      ownerReferences: [
        { apiVersion: "apps/v1", kind: "ReplicaSet", name: app, uid: hash(app).slice(0, 36), controller: true },
      ],
    },
    spec: { nodeName: nodeNameAt(index % nodes), containers, volumes: [{ name: "config", configMap: { name: app } }] },
    status: {
      phase,
      startTime: at(0),
      conditions: ["PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready"].map(
        (type, step) => {
          return { type, status: isRunning || step < 2 ? "True" : "False", lastTransitionTime: at(step) };
        },
      ),
      containerStatuses: containers.map(({ name, image }, step) => ({
        name,
        image,
        imageID: `${image}@sha256:${hash(image)}`,
        containerID: `containerd://${hash(id + name)}`,
        ready: isRunning,
        restartCount: 0,
        state: isRunning
          ? { running: { startedAt: at(2) } }
          : { terminated: { exitCode: 0, reason: "Completed", startedAt: at(2), finishedAt: at(20 + step) } },
      })),
    },
  };
}
