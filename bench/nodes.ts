import { setTimeout as sleep } from "node:timers/promises";
import { type Client, formatMicroTime, formatTime, isConditionTrue, Lease, Node, Pod } from "trimtab";
import type { ControlPlane } from "trimtab/testing";
import { type Contender, cli, type Job, kcm, library, repeat, usageOf } from "./contenders.ts";
import { createNamespaces, createNodes, createPods, inParallel } from "./fixtures.ts";
import { patient, withPlane } from "./plane.ts";
import { compareCollectors } from "./pod-gc.ts";
import { type Sample, Samples } from "./samples.ts";

const GRACE = 10_000;
const RANGE = "10.128.0.0/9";
const IPAM_FLAGS = ["--allocate-node-cidrs", `--cluster-cidr=${RANGE}`];
const IPAM_CALL = { addNodeIpam: { allocateNodeCIDRs: true, clusterCIDR: RANGE } };

const Addressed = Node.select({ spec: { podCIDRs: true, taints: true } });
const Readiness = Pod.select({ spec: { nodeName: true }, status: { conditions: { type: true, status: true } } });

/** From the start of the process until a watch has seen every node get a CIDR. */
async function timeAllocation(plane: ControlPlane, contender: Contender, count: number): Promise<Sample> {
  const { client } = plane;
  await createNodes(client, count);
  const { items, resourceVersion } = await client.list(Addressed);
  const began = performance.now();
  const running = contender.start(plane, {
    flags: ["--controllers=node-ipam-controller", ...IPAM_FLAGS],
    calls: IPAM_CALL,
  });
  const given = new Set<string | undefined>();
  for await (const { object } of patient(client).watch(Addressed, { resourceVersion })) {
    if (given.add(object.spec?.podCIDRs?.[0]).size === count) break;
  }
  const sample = { seconds: (performance.now() - began) / 1000, ...usageOf(running.pid) };
  await running.stop();
  await inParallel(count, 16, (at) => client.delete(Node, items[at] as Node));
  return sample;
}

export async function cidrs(): Promise<void> {
  const tuned = [450, 1500, 5000].map(kcm);
  const samples = new Samples();
  await withPlane(async (plane) => {
    for (const contender of [...repeat(3, [cli, library, ...tuned]), kcm()]) {
      samples.add(contender, await timeAllocation(plane, contender, 1000));
    }
  });
  samples.print("Give 1,000 nodes a CIDR");
  samples.printGoal("KCM's defaults", [kcm()], 15);
  samples.printGoal("KCM's best qps", tuned, 1);
}

const NODES = 150;
const isDoomed = (nodeName = ""): boolean => Number(nodeName.slice("node-".length)) % 3 === 0;

function renew(client: Client, names: string[]): Promise<void> {
  return inParallel(names.length, 16, (at) => {
    const metadata = { name: names[at] as string, namespace: "kube-node-lease" };
    return client.apply(Lease.select({}), { metadata, spec: { renewTime: formatMicroTime(Date.now()) } });
  });
}

/** Makes every node and pod ready again, as their kubelets would. */
async function revive(client: Client, names: string[]): Promise<void> {
  const now = formatTime(Date.now());
  const conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map((type) => {
    return { type, status: type === "Ready" ? "True" : "False", lastHeartbeatTime: now };
  });
  await inParallel(names.length, 16, async (at) => {
    const node = await client.patch(Addressed, { name: names[at] as string }, { merge: { spec: { taints: null } } });
    await client.patch(Addressed, node, { strategic: { status: { conditions } } }, { subresource: "status" });
  });
  const pods = (await client.list(Readiness)).items.filter(({ spec }) => isDoomed(spec?.nodeName));
  const ready = { strategic: { status: { conditions: [{ type: "Ready", status: "True" }] } } };
  await inParallel(pods.length, 16, (at) => client.patch(Readiness, pods[at] as Pod, ready, { subresource: "status" }));
}

/** From the end of the last doomed node's grace until a watch has seen all 1,000 of their pods turn not ready. */
async function timeZoneLoss(plane: ControlPlane, contender: Contender, turn: number): Promise<Sample> {
  const { client } = plane;
  const names = Array.from({ length: NODES }, (_, at) => `node-${at}`);
  await revive(client, names);
  const { resourceVersion } = await client.list(Readiness);
  const running = contender.start(plane, {
    flags: ["--controllers=node-lifecycle-controller", `--node-monitor-grace-period=${GRACE}ms`],
    calls: { addNodeLifecycle: { nodeMonitorGracePeriod: GRACE } },
  });
  // The wait varies, so that the failure falls at different points of a poller's period.
  await sleep(2000 + ((turn * 1900) % 5000));
  await renew(client, names.filter(isDoomed));
  const graceEnds = performance.now() + GRACE;
  const healthy = names.filter((name) => !isDoomed(name));
  let renewing = renew(client, healthy);
  const kubelets = setInterval(() => {
    renewing = renew(client, healthy);
  }, GRACE * 0.4);

  const marked = new Set<string>();
  for await (const { object } of patient(client).watch(Readiness, { resourceVersion })) {
    if (isConditionTrue(object.status?.conditions, "Ready")) continue;
    if (!isDoomed(object.spec?.nodeName)) throw new Error(`${contender.name} marked a pod of a healthy node`);
    if (marked.add(object.metadata.uid).size === 1000) break;
  }
  const sample = { seconds: (performance.now() - graceEnds) / 1000, ...usageOf(running.pid) };
  clearInterval(kubelets);
  await Promise.all([renewing, running.stop()]);
  return sample;
}

export async function zoneLoss(): Promise<void> {
  const tuned = [450, 1500].map(kcm);
  const samples = new Samples();
  await withPlane(async (plane) => {
    await createNamespaces(plane.client);
    await createNodes(plane.client, NODES);
    await createPods(plane.client, { count: 3000, nodes: NODES, phase: "Running", prefix: "run" });
    const turns = [...repeat(2, [cli, library, ...tuned]), kcm()];
    for (const [turn, contender] of turns.entries()) samples.add(contender, await timeZoneLoss(plane, contender, turn));
  });
  samples.print("A zone of 50 nodes dies: from the end of grace until its 1,000 pods are not ready");
  samples.printGoal("KCM's defaults", [kcm()], 10);
  samples.printGoal("KCM's best qps", tuned, 2);
}

export async function startAll(): Promise<void> {
  const names =
    "pod-garbage-collector-controller,node-lifecycle-controller,taint-eviction-controller,node-ipam-controller";
  const job: Job = {
    flags: [`--controllers=${names}`, "--terminated-pod-gc-threshold=1", ...IPAM_FLAGS],
    calls: { addPodGC: { terminatedPodGCThreshold: 1 }, addNodeLifecycle: {}, addTaintEviction: {}, ...IPAM_CALL },
  };
  /** Every contender starts on a cluster with nothing left to fix. */
  async function prepare(plane: ControlPlane): Promise<void> {
    const running = cli.start(plane, job);
    const isSettled = async (): Promise<boolean> =>
      (await plane.client.list(Addressed)).items.every(({ spec }) => spec?.podCIDRs && !spec.taints);
    while (!(await isSettled())) await sleep(500);
    await running.stop();
    await renew(
      plane.client,
      Array.from({ length: 1000 }, (_, at) => `node-${at}`),
    );
  }
  const samples = await compareCollectors(repeat(5, [cli, library, kcm()]), {
    nodes: 1000,
    running: 20_000,
    finished: 1,
    job,
    prepare,
  });
  samples.print("Start all four controllers with 20,000 pods and 1,000 nodes");
  samples.printHalfOfKcm();
}
