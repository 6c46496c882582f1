import { Pod } from "trimtab";
import { type ControlPlane, startControlPlane } from "trimtab/testing";
import { type Contender, cli, kcm, library, type Usage, usageOf } from "./contenders.ts";
import { createNamespaces, createNodes, createPods, inParallel } from "./fixtures.ts";
import { median, printGoal, printTable, spread } from "./report.ts";

type Sample = Usage & { seconds: number };
type Samples = Map<string, Sample[]>;

const Finished = Pod.select({}).where({ fields: "status.phase=Succeeded" });

/** From the start of the process until a watch has seen all finished pods but one deleted. */
async function timeCollection(plane: ControlPlane, contender: Contender): Promise<Sample> {
  const { items, resourceVersion } = await plane.client.list(Finished);
  const began = performance.now();
  const running = contender.start(plane, 1);
  try {
    let left = items.length;
    const client = plane.client.with({ signal: AbortSignal.timeout(900_000) });
    for await (const { type } of client.watch(Finished, { resourceVersion })) {
      if (type === "DELETED" && --left === 1) break;
    }
    const sample = { seconds: (performance.now() - began) / 1000, ...usageOf(running.pid) };
    const survivors = (await plane.client.list(Finished)).items.length;
    if (survivors !== 1) throw new Error(`${contender.name} left ${survivors} finished pods`);
    return sample;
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

/** Contenders take turns, so that noise falls on all alike. */
async function compare(rounds: Contender[][], nodes: number, running: number, finished: number): Promise<Samples> {
  const plane = await startControlPlane();
  const samples: Samples = new Map();
  try {
    await createNamespaces(plane.client);
    await createNodes(plane.client, nodes);
    await createPods(plane.client, { count: running, nodes, phase: "Running", prefix: "run" });
    await createPods(plane.client, { count: 1, nodes, phase: "Succeeded", prefix: "first" });
    for (const [turn, contender] of rounds.flat().entries()) {
      await createPods(plane.client, { count: finished, nodes, phase: "Succeeded", prefix: `done${turn}` });
      const sample = await timeCollection(plane, contender);
      samples.set(contender.name, [...(samples.get(contender.name) ?? []), sample]);
      console.error(`  ${contender.name}: ${sample.seconds.toFixed(2)} s`);
    }
    return samples;
  } finally {
    await plane.stop();
  }
}

function report(title: string, samples: Samples): (contender: Contender, measure: keyof Sample) => number {
  const column = (name: string, measure: keyof Sample): number[] => (samples.get(name) ?? []).map((it) => it[measure]);
  const rows = [...samples.keys()].map((name) => {
    const usage =
      name === bareDeletes.name ? ["", ""] : [spread(column(name, "cpuSeconds")), spread(column(name, "peakMiB"), 0)];
    return [name, spread(column(name, "seconds")), ...usage];
  });
  printTable(title, ["", "Time, s", "CPU, s", "Peak memory, MiB"], rows);
  return ({ name }, measure) => median(column(name, measure));
}

const repeat = (times: number, contenders: Contender[]): Contender[][] => Array(times).fill(contenders);

export async function collect(): Promise<void> {
  const tuned = [300, 450, 700, 1500, 5000].map(kcm);
  const samples = await compare([...repeat(3, [cli, library, bareDeletes, ...tuned]), [kcm()]], 100, 0, 2000);
  const of = report("Collect 2,000 finished pods", samples);
  const best = Math.min(...tuned.map((it) => of(it, "seconds")));
  for (const ours of [cli, library]) {
    printGoal(`${ours.name} against KCM's defaults`, of(kcm(), "seconds") / of(ours, "seconds"), 15);
    printGoal(`${ours.name} against KCM's best qps`, best / of(ours, "seconds"), 1);
    printGoal(`${ours.name} against the server's ceiling`, of(bareDeletes, "seconds") / of(ours, "seconds"), 0.9);
  }
}

export async function collectMany(): Promise<void> {
  const of = report(
    "Collect 20,000 finished pods",
    await compare(
      [
        [cli, library, bareDeletes],
        [bareDeletes, library, cli],
      ],
      100,
      0,
      20_000,
    ),
  );
  for (const ours of [cli, library]) {
    printGoal(`${ours.name} against the server's ceiling`, of(bareDeletes, "seconds") / of(ours, "seconds"), 0.9);
  }
}

/** One pod is over the threshold. Its deletion shows that the caches have synced, with no trust in anyone's log. */
async function startUp(nodes: number, pods: number, hasGoals: boolean): Promise<void> {
  const samples = await compare(repeat(5, [cli, library, kcm()]), nodes, pods, 1);
  const of = report(`Start with ${pods.toLocaleString("en")} pods and ${nodes.toLocaleString("en")} nodes`, samples);
  for (const ours of hasGoals ? [cli, library] : []) {
    for (const measure of ["seconds", "cpuSeconds", "peakMiB"] as const) {
      printGoal(`${ours.name} against KCM, ${measure}`, of(kcm(), measure) / of(ours, measure), 2);
    }
  }
}

export const startSmall = (): Promise<void> => startUp(100, 2000, false);
export const start = (): Promise<void> => startUp(1000, 20_000, true);
