/** Our cache beside those of the other Node clients. */
import { type Child, startChild } from "./child.ts";
import { repeat, usageOf } from "./contenders.ts";
import { createNamespaces, inParallel } from "./fixtures.ts";
import { installPeers } from "./install-peers.ts";
import { until, withPlane } from "./plane.ts";
import { median, printGoal, printTable, spread } from "./report.ts";
import { Samples } from "./samples.ts";
import { createReplicas, type Replica, replicas, reportStatus } from "./workload-pods.ts";

interface PodCache {
  name: string;
  script: string;
  holds: "whole" | "selected";
}

interface Progress {
  events: number;
  version: number;
}

const WHOLE: PodCache = { name: "Trimtab, whole objects", script: "pod-cache.js", holds: "whole" };
const SELECTED: PodCache = { name: "Trimtab, selected fields", script: "pod-cache.js", holds: "selected" };
const PEERS: PodCache[] = [
  { name: "@kubernetes/client-node", script: "peers/client-node.js", holds: "whole" },
  { name: "kubernetes-fluent-client", script: "peers/fluent-client.js", holds: "whole" },
];
const CACHES = [WHOLE, SELECTED, ...PEERS];

/** Gives a check that a cache holds exactly the pods that the server has now. */
async function checker(node: string, kubeconfig: string): Promise<(cache: PodCache, child: Child) => Promise<void>> {
  const server = startChild(node, "pod-server.js", kubeconfig);
  try {
    await server.ready;
    const digests = { whole: await server.ask("whole"), selected: await server.ask("selected") };
    return async ({ name, holds }, child) => {
      if ((await child.ask(holds)) !== digests[holds]) throw new Error(`${name} does not hold the server's pods`);
    };
  } finally {
    await server.stop();
  }
}

async function timeSyncs(node: string, kubeconfig: string, rounds: number): Promise<Samples> {
  const check = await checker(node, kubeconfig);
  const samples = new Samples();
  for (const cache of repeat(rounds, CACHES)) {
    const began = performance.now();
    const child = startChild(node, cache.script, kubeconfig, [cache.holds]);
    try {
      await child.ready;
      samples.add(cache, { seconds: (performance.now() - began) / 1000, ...usageOf(child.pid) });
      await check(cache, child);
    } finally {
      await child.stop();
    }
  }
  return samples;
}

export async function nodePeers(): Promise<void> {
  const node = installPeers();
  await withPlane(async ({ client, kubeconfig }) => {
    const all = replicas(20_000);
    await createNamespaces(client);
    await createReplicas(client, all.slice(0, 2000));
    (await timeSyncs(node, kubeconfig, 3)).print("Cache 2,000 pods");
    await createReplicas(client, all.slice(2000));
    const samples = await timeSyncs(node, kubeconfig, 3);
    samples.print("Cache 20,000 pods");
    samples.printGoal("the better peer's memory", PEERS, 3, "peakMiB", [WHOLE]);
    samples.printGoal("the better peer's time", PEERS, 5, "seconds", [SELECTED]);
    samples.printGoal("the better peer's memory", PEERS, 5, "peakMiB", [SELECTED]);
  });
}

const BARE: PodCache = { name: "Bare reads of the JSON, not parsed", script: "bare-watch.js", holds: "whole" };
const WATCHERS = [...CACHES, BARE];
const WATCHED_PODS = 2000;
const ROUNDS = 3;
const STEPS_IN_ROUND = 5;

/** Gives each child's events for each of its CPU seconds, over `write`, which gives the last version written. */
async function rateDuring(children: Child[], write: () => Promise<number>): Promise<number[]> {
  const progressOf = (child: Child): Promise<Progress> => child.ask("progress");
  const before = await Promise.all(children.map(async (it) => ({ ...(await progressOf(it)), ...usageOf(it.pid) })));
  const last = await write();
  const deadline = AbortSignal.timeout(120_000);
  return Promise.all(
    children.map(async (child, at) => {
      await until(async () => deadline.throwIfAborted() ?? (await progressOf(child)).version >= last);
      const { events, cpuSeconds } = before[at] as (typeof before)[number];
      return ((await progressOf(child)).events - events) / (usageOf(child.pid).cpuSeconds - cpuSeconds);
    }),
  );
}

export async function watchEvents(): Promise<void> {
  const node = installPeers();
  await withPlane(async ({ client, kubeconfig }) => {
    const all = replicas(WATCHED_PODS);
    await createNamespaces(client);
    await createReplicas(client, all);
    // Neighbours in a real stream are seldom replicas of one workload. The stride is prime to the count.
    const scattered = all.map((_, at) => all[(at * 769) % all.length] as Replica);
    let step = 0;
    const write = async (): Promise<number> => {
      let last = 0;
      for (const end = step + STEPS_IN_ROUND; step < end; ) {
        step++;
        await inParallel(scattered.length, 24, async (at) => {
          const version = Number(await reportStatus(client, scattered[at] as Replica, step));
          last = Math.max(last, version);
        });
      }
      return last;
    };

    const children = WATCHERS.map(({ script, holds }) => startChild(node, script, kubeconfig, [holds]));
    try {
      await Promise.all(children.map(({ ready }) => ready));
      const rounds: number[][] = [];
      while (rounds.length < ROUNDS) rounds.push(await rateDuring(children, write));
      const peaks = children.map(({ pid }) => usageOf(pid).peakMiB);
      const check = await checker(node, kubeconfig);
      for (const [at, cache] of CACHES.entries()) await check(cache, children[at] as Child);
      printRates(rounds, peaks);
    } finally {
      await Promise.all(children.map((child) => child.stop()));
    }
  });
}

function printRates(rounds: number[][], peaks: number[]): void {
  const ratesOf = (cache: PodCache): number[] => rounds.map((rates) => rates[WATCHERS.indexOf(cache)] as number);
  printTable(
    `Watch ${ROUNDS} rounds of ${(WATCHED_PODS * STEPS_IN_ROUND).toLocaleString("en")} pod updates`,
    ["", "Events for each CPU second", "Peak memory, MiB"],
    WATCHERS.map((cache, at) => [cache.name, spread(ratesOf(cache), 0), (peaks[at] as number).toFixed(0)]),
  );
  const best = Math.max(...PEERS.map((peer) => median(ratesOf(peer))));
  for (const ours of [WHOLE, SELECTED])
    printGoal(`${ours.name} against the better peer`, median(ratesOf(ours)) / best, 2);
}
