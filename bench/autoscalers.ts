import { setTimeout as sleep } from "node:timers/promises";
import { type Client, Deployment, formatTime, HorizontalPodAutoscaler, Pod } from "trimtab";
import type { ControlPlane } from "trimtab/testing";
import { type MetricsApi, metricsApi, serveOnPlane } from "../test/support/metrics-api.ts";
import { type Contender, cli, kcm, library, usageOf } from "./contenders.ts";
import { inParallel } from "./fixtures.ts";
import { withPlane } from "./plane.ts";
import { median, printGoal, printTable } from "./report.ts";

const tunedKcm: Contender = {
  name: "KCM, qps 2000 and 128 workers",
  start: (plane, job) =>
    kcm(2000).start(plane, { ...job, flags: [...job.flags, "--concurrent-horizontal-pod-autoscaler-syncs=128"] }),
};

interface Run {
  count: number;
  contender: Contender;
  period: string;
  /** How often each metric is read before the run ends. */
  reads: number;
}

/** A Deployment of three pods that use about half of their CPU, and an HPA that wants that. */
async function createApp(client: Client, api: MetricsApi, name: string): Promise<void> {
  const labels = { app: name };
  const spec = { containers: [{ name: "main", image: "example.com/app:1", resources: { requests: { cpu: "1" } } }] };
  const startTime = formatTime(Date.now() - 3_600_000);
  const status = {
    phase: "Running" as const,
    startTime,
    conditions: [{ type: "Ready", status: "True", lastTransitionTime: startTime }],
  };
  const pods = [0, 1, 2].map((at) => `${name}-${at}`);
  await client.create(Deployment, {
    metadata: { name },
    spec: { replicas: 3, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  for (const pod of pods) {
    await client.patch(
      Pod,
      await client.create(Pod, { metadata: { name: pod, labels }, spec }),
      { merge: { status } },
      { subresource: "status" },
    );
  }
  api.usage[name] = Object.fromEntries(pods.map((pod) => [pod, { main: { cpu: "500m" } }]));
  const metrics = [
    { type: "Resource", resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 50 } } },
  ];
  await client.create(HorizontalPodAutoscaler, {
    metadata: { name },
    spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, maxReplicas: 10, metrics },
  });
}

/** Seconds between two reads of one autoscaler's metric, as the metrics API sees them. */
async function play(plane: ControlPlane, api: MetricsApi, { count, contender, period, reads }: Run) {
  api.asked.length = 0;
  const running = contender.start(plane, {
    flags: ["--controllers=horizontal-pod-autoscaler-controller", `--horizontal-pod-autoscaler-sync-period=${period}`],
    calls: { addAutoscaler: { syncPeriod: period } },
  });
  const times = new Map<string, number[]>();
  let total = 0;
  for (let tick = 0; times.size < count || [...times.values()].some((it) => it.length < reads); tick++) {
    await sleep(100);
    // Use moves within the tolerance, as real use does, so that nearly every sync has a status to write.
    for (const pods of Object.values(api.usage))
      for (const pod of Object.values(pods)) pod.main = { cpu: `${460 + (tick % 83)}m` };
    total += api.asked.length;
    for (const { url, at } of api.asked.splice(0)) times.set(url, [...(times.get(url) ?? []), at]);
  }
  const usage = usageOf(running.pid);
  await running.stop();
  const gaps = [...times.values()].flatMap((all) =>
    all.slice(1).map((at, index) => (at - (all[index] as number)) / 1000),
  );
  return {
    usual: median(gaps),
    longest: gaps.reduce((a, b) => Math.max(a, b)),
    cpu: (1000 * usage.cpuSeconds) / total,
    ...usage,
  };
}

export async function autoscalers(): Promise<void> {
  const fast = [cli, library, tunedKcm];
  const runs: Run[] = [
    ...fast.map((contender) => ({ count: 100, contender, period: "1s", reads: 10 })),
    ...fast.map((contender) => ({ count: 1000, contender, period: "15s", reads: 4 })),
    ...fast.map((contender) => ({ count: 1000, contender, period: "1s", reads: 10 })),
    { count: 1000, contender: kcm(), period: "15s", reads: 2 },
  ];
  const results: Awaited<ReturnType<typeof play>>[] = [];
  await withPlane(async (plane) => {
    const api = Object.assign(metricsApi(), { latency: 100 });
    const stop = await serveOnPlane(plane.client, api);
    let made = 0;
    for (const run of runs) {
      await inParallel(run.count - made, 16, (at) => createApp(plane.client, api, `app-${made + at}`));
      made = run.count;
      results.push(await play(plane, api, run));
      console.error(`  ${run.contender.name}: ${results.at(-1)?.usual} s`);
    }
    stop();
  });
  printTable(
    "HPAs on a metric that takes 100 ms",
    ["", "HPAs", "Period", "Between syncs, s", "Longest, s", "CPU for each sync, ms", "Peak memory, MiB"],
    results.map(({ usual, longest, cpu, peakMiB }, at) => {
      const { contender, count, period } = runs[at] as Run;
      return [
        contender.name,
        `${count}`,
        period,
        usual.toFixed(2),
        longest.toFixed(2),
        cpu.toFixed(2),
        peakMiB.toFixed(0),
      ];
    }),
  );
  for (const [at, { contender, count, period }] of runs.entries()) {
    if (contender === tunedKcm || count < 1000 || period !== "1s") continue;
    printGoal(
      `${contender.name}'s cycle against KCM's defaults`,
      (results.at(-1)?.usual ?? 0) / (results[at]?.usual ?? 0),
      5,
    );
  }
}
