import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, Event, formatTime, isConditionTrue, Node, type ObjectOf, Pod } from "trimtab";
import type { ControlPlane } from "trimtab/testing";
import { type Contender, cli, type Job, library, type Running, repeat, usageOf } from "./contenders.ts";
import { createNamespaces, createPods, inParallel } from "./fixtures.ts";
import { patient, withPlane } from "./plane.ts";
import { printGoal, printTable } from "./report.ts";
import { type Sample, Samples } from "./samples.ts";

const COUNT = 1000;
const Phased = Pod.select({ status: { phase: true } });
type Phased = ObjectOf<typeof Phased>;
const Health = Node.select({ status: { conditions: { type: true, status: true } } });

const jobFor = (nodes: number): Job => ({
  flags: ["--controllers=virtual-node-controller", "--nodename=vn", `--virtual-nodes=${nodes}`],
  calls: { simulated: { nodeName: "vn", nodes } },
});

/** Our own controller, held to virtual-kubelet's default limits. */
const emulated: Contender = {
  name: "virtual-kubelet's limits, emulated",
  start(plane, { flags, calls }) {
    const limited = { workers: 10, rate: 10, burst: 100 };
    // Its deletions are limited only when retried.
    const queues = {
      syncPodsFromKubernetes: limited,
      syncPodStatusFromProvider: limited,
      deletePodsFromKubernetes: { workers: 10 },
    };
    const config = join(plane.folder, "limits.json");
    writeFileSync(config, JSON.stringify({ client: { qps: 5, burst: 10 }, virtualNode: { queues } }));
    return cli.start(plane, { flags: [...flags, `--config=${config}`], calls });
  },
};
const bare = { name: "Bare writes, 32 in flight" } as Contender;

/** The status that the controller writes for one of the benchmark's pods. */
function statusFor(isRunning: boolean): object {
  const now = formatTime(Date.now());
  const state = isRunning
    ? { running: { startedAt: now } }
    : { terminated: { exitCode: 0, reason: "Terminated", startedAt: now, finishedAt: now } };
  const types = [...(isRunning ? ["PodScheduled", "Initialized"] : []), "ContainersReady", "Ready"];
  return {
    ...(isRunning
      ? { phase: "Running", startTime: now, podIP: "240.0.0.1", hostIP: "127.0.0.1" }
      : { phase: "Succeeded", reason: "Terminated" }),
    conditions: types.map((type) => ({ type, status: isRunning ? "True" : "False", lastTransitionTime: now })),
    containerStatuses: ["main", "sidecar"].map((name) => {
      return {
        name,
        image: `registry.example.com/app/${name}:1.0.0`,
        imageID: "",
        ready: isRunning,
        started: isRunning,
        restartCount: 0,
        state,
      };
    }),
  };
}

async function writeBare(client: Client, pods: Phased[], isRunning: boolean): Promise<void> {
  const unpaced = client.with({ urgent: true });
  await inParallel(pods.length, 32, async (at) => {
    const pod = pods[at] as Phased;
    await unpaced.patch(Phased, pod, { strategic: { status: statusFor(isRunning) } }, { subresource: "status" });
    if (!isRunning) await unpaced.delete(Phased, pod, { gracePeriodSeconds: 0 });
  });
}

const setSilent = (client: Client, isSilent: boolean): Promise<unknown> =>
  client.patch(
    Health,
    { name: "vn" },
    { merge: { metadata: { annotations: { "trimtab.dev/fail": isSilent ? "silent" : null } } } },
  );

async function untilReady(client: Client, count: number): Promise<void> {
  const ready = async (): Promise<number> =>
    (await client.list(Health)).items.filter((it) => isConditionTrue(it.status?.conditions, "Ready")).length;
  while ((await ready()) < count) await sleep(100);
}

/** Seconds from `release` until a watch has seen every pod run, or go. */
async function timeBacklog(
  client: Client,
  isStart: boolean,
  release: (pods: Phased[]) => Promise<unknown>,
): Promise<number> {
  const { items, resourceVersion } = await client.list(Phased);
  await sleep(1000);
  const began = performance.now();
  const releasing = release(items);
  const done = new Set<string>();
  for await (const { type, object } of patient(client).watch(Phased, { resourceVersion })) {
    if (isStart ? object.status?.phase === "Running" : type === "DELETED") done.add(object.metadata.uid);
    if (done.size === items.length) break;
  }
  const seconds = (performance.now() - began) / 1000;
  await releasing;
  return seconds;
}

/** The node is silent while each backlog is made, so that the making is not what is timed. */
async function runPods(client: Client, running: Running | undefined, isStart: boolean): Promise<Sample> {
  if (running) await setSilent(client, true).then(() => sleep(500));
  if (isStart) {
    await createPods(client, { count: COUNT, nodes: 1, phase: "Pending", prefix: "run", nodeNameAt: () => "vn" });
  } else {
    const { items } = await client.list(Phased);
    await inParallel(items.length, 24, (at) => client.delete(Phased, items[at] as Phased));
  }
  await untilNoMoreEvents(client);
  const cpuBefore = running ? usageOf(running.pid).cpuSeconds : 0;
  const seconds = await timeBacklog(client, isStart, (pods) =>
    running ? setSilent(client, false) : writeBare(client, pods, isStart),
  );
  const { cpuSeconds, peakMiB } = usageOf(running?.pid ?? process.pid);
  return { seconds, cpuSeconds: cpuSeconds - cpuBefore, peakMiB };
}

/** One process starts and deletes a batch for each of `batches`, under whose name that is recorded. */
async function takeTurn(plane: ControlPlane, batches: Contender[], starts: Samples, stops: Samples): Promise<void> {
  const { client } = plane;
  const running = batches[0] === bare ? undefined : batches[0]?.start(plane, jobFor(1));
  if (running) await untilReady(client, 1);
  for (const batch of batches) {
    starts.add(batch, await runPods(client, running, true));
    stops.add(batch, await runPods(client, running, false));
  }
  if (!running) return;
  await running.stop();
  await client.delete(Health, { name: "vn" });
}

async function untilNoMoreEvents(client: Client): Promise<void> {
  const count = async (): Promise<number> => (await client.list(Event.select({}))).items.length;
  for (let before = -1, now = await count(); now > before; [before, now] = [now, await count()]) await sleep(500);
}

export async function virtualPods(): Promise<void> {
  const [starts, stops] = [new Samples(), new Samples()];
  const again = (contender: Contender): Contender => ({ ...contender, name: `${contender.name}, second batch` });
  const warm = [again(cli), again(library)] as const;
  const round = [[cli, warm[0]], [library, warm[1]], [bare]];
  await withPlane(async (plane) => {
    await createNamespaces(plane.client);
    // The first turn warms the server up, and is not counted.
    await takeTurn(plane, [bare], new Samples(), new Samples());
    for (const batches of [...repeat(3, round), [emulated]]) await takeTurn(plane, batches, starts, stops);
  });
  for (const [samples, title] of [
    [starts, "go Running"],
    [stops, "are deleted"],
  ] as const) {
    samples.print(`${COUNT} pods on a simulated node ${title}`);
    samples.printGoal("the emulated limits", [emulated], 10);
    samples.printGoal("bare writes", [bare], 0.9);
    samples.printGoal("bare writes", [bare], 0.9, "seconds", warm);
  }
}

const MOST_MIB = 300;

/** Each contender starts on the whole backlog, and then again once all is running. */
export async function virtualFleet(): Promise<void> {
  const rows: string[][] = [];
  const peaks: number[] = [];
  for (const [contender, nodes] of [
    [cli, 100],
    [cli, 1000],
    [library, 1000],
  ] as const) {
    await withPlane(async (plane) => {
      const { client } = plane;
      await createNamespaces(client);
      await createPods(client, {
        count: 30 * nodes,
        nodes,
        phase: "Pending",
        prefix: "run",
        nodeNameAt: (at) => `vn-${at + 1}`,
      });
      let running = undefined as ReturnType<Contender["start"]> | undefined;
      const seconds = await timeBacklog(client, true, async () => {
        running = contender.start(plane, jobFor(nodes));
      });
      await sleep(20_000);
      const first = usageOf(running?.pid ?? 0);
      await running?.stop();
      running = contender.start(plane, jobFor(nodes));
      await sleep(30_000);
      const again = usageOf(running.pid);
      await running.stop();
      peaks.push(first.peakMiB, again.peakMiB);
      const figures = [
        seconds.toFixed(1),
        first.cpuSeconds.toFixed(1),
        first.peakMiB.toFixed(0),
        again.peakMiB.toFixed(0),
      ];
      rows.push([`${contender.name}, ${nodes} nodes`, ...figures]);
      console.error(`  ${rows.at(-1)}`);
    });
  }
  printTable(
    "Simulated nodes with 30 pods each",
    ["", "Until all run, s", "CPU, s", "Peak memory, MiB", "After a restart, MiB"],
    rows,
  );
  printGoal(`${MOST_MIB} MiB against the highest peak`, MOST_MIB / Math.max(...peaks), 1);
}
