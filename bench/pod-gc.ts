import { Pod } from "trimtab";
import { type ControlPlane, startControlPlane } from "trimtab/testing";
import { type Contender, cli, type Job, kcm, library, repeat, usageOf } from "./contenders.ts";
import { createNamespaces, createNodes, createPods, inParallel } from "./fixtures.ts";
import { type Sample, Samples } from "./samples.ts";

export const POD_GC: Job = {
  flags: ["--controllers=pod-garbage-collector-controller", "--terminated-pod-gc-threshold=1"],
  calls: { addPodGC: { terminatedPodGCThreshold: 1 } },
};

const Finished = Pod.select({}).where({ fields: "status.phase=Succeeded" });

interface Collection extends Sample {
  /** From the first deletion to the last, in epoch milliseconds. */
  draining: { from: number; to: number };
}

/** From the start of the process until a watch has seen all finished pods but one deleted, or `most` of them. */
export async function timeCollection(
  plane: ControlPlane,
  contender: Contender,
  job: Job,
  most = Infinity,
): Promise<Collection> {
  const { items, resourceVersion } = await plane.client.list(Finished);
  const isWhole = most >= items.length - 1;
  const began = performance.now();
  const running = contender.start(plane, job);
  try {
    let left = Math.min(items.length - 1, most);
    let from = 0;
    const client = plane.client.with({ signal: AbortSignal.timeout(900_000) });
    for await (const { type } of client.watch(Finished, { resourceVersion })) {
      if (type !== "DELETED") continue;
      from ||= Date.now();
      if (--left === 0) break;
    }
    const draining = { from, to: Date.now() };
    const sample = { seconds: (performance.now() - began) / 1000, ...usageOf(running.pid) };
    const survivors = (await plane.client.list(Finished)).items.length;
    if (isWhole && survivors !== 1) throw new Error(`${contender.name} left ${survivors} finished pods`);
    return { ...sample, draining };
  } finally {
    await running.stop();
  }
}

/** The server's ceiling: the same deletes from this process, 32 at a time, with no start-up, cache or pacing. */
const bareDeletes: Contender = {
  name: "Bare deletes, 32 in flight",
  start({ client }) {
    const unpaced = client.with({ urgent: true });
    const done = client
      .list(Finished)
      .then(({ items }) =>
        inParallel(items.length - 1, 32, (index) =>
          unpaced.delete(Pod, items[index] as Pod, { gracePeriodSeconds: 0 }),
        ),
      );
    return { pid: process.pid, stop: () => done };
  },
};

interface Case {
  nodes: number;
  running: number;
  finished: number;
  job?: Job;
  /** Runs once the cluster is filled, before any contender. */
  prepare?(plane: ControlPlane): Promise<void>;
}

/** Contenders take turns, so that noise falls on all alike. */
export async function compareCollectors(
  turns: Contender[],
  { nodes, running, finished, job = POD_GC, prepare }: Case,
): Promise<Samples> {
  const plane = await startControlPlane();
  const samples = new Samples();
  try {
    await createNamespaces(plane.client);
    await createNodes(plane.client, nodes);
    await createPods(plane.client, { count: running, nodes, phase: "Running", prefix: "run" });
    await createPods(plane.client, { count: 1, nodes, phase: "Succeeded", prefix: "first" });
    await prepare?.(plane);
    for (const [turn, contender] of turns.entries()) {
      await createPods(plane.client, { count: finished, nodes, phase: "Succeeded", prefix: `done${turn}` });
      samples.add(contender, await timeCollection(plane, contender, job));
    }
    return samples;
  } finally {
    await plane.stop();
  }
}

export async function collect(): Promise<void> {
  const tuned = [300, 450, 700, 1500, 5000].map(kcm);
  const turns = [...repeat(3, [cli, library, bareDeletes, ...tuned]), kcm()];
  const samples = await compareCollectors(turns, { nodes: 100, running: 0, finished: 2000 });
  samples.print("Collect 2,000 finished pods");
  samples.printGoal("KCM's defaults", [kcm()], 15);
  samples.printGoal("KCM's best qps", tuned, 1);
  samples.printGoal("the server's ceiling", [bareDeletes], 0.9);
}

export async function collectMany(): Promise<void> {
  const turns = [cli, library, bareDeletes];
  const samples = await compareCollectors(turns, { nodes: 100, running: 0, finished: 20_000 });
  samples.print("Collect 20,000 finished pods");
  samples.printGoal("the server's ceiling", [bareDeletes], 0.9);
}

// One pod is over the threshold. Its deletion shows that the caches have synced, with no trust in anyone's log.

export async function startSmall(): Promise<void> {
  const samples = await compareCollectors(repeat(5, [cli, library, kcm()]), { nodes: 100, running: 2000, finished: 1 });
  samples.print("Start with 2,000 pods and 100 nodes");
}

export async function start(): Promise<void> {
  const samples = await compareCollectors(repeat(5, [cli, library, kcm()]), {
    nodes: 1000,
    running: 20_000,
    finished: 1,
  });
  samples.print("Start with 20,000 pods and 1,000 nodes");
  samples.printHalfOfKcm();
}
