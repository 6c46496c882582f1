import { formatTime, isFinished } from "../../index.ts";
import type { NodePod } from "../pods/workload.ts";
import type { Usage } from "../provider.ts";
import { checkUsage } from "../reports.ts";
import type { Backing } from "./routes.ts";

/** A scraper gives up after about 10 s, and one slow pod must not cost it the others. */
const PATIENCE = 5000;

interface PodSample extends Usage {
  pod: NodePod;
  containers: (Usage & { name: string; startedAt: string | undefined })[];
}

interface NodeSample extends Usage {
  time: number;
  pods: PodSample[];
}

/** Turns the provider's figures into the kubelet's two formats. */
export class Stats {
  readonly #backing: Backing;
  /** A node's count must not fall when a pod leaves, so it adds up each container's gains. */
  readonly #totals = new Map<string, { cpuSeconds: number; last: Map<string, number> }>();

  constructor(backing: Backing) {
    this.#backing = backing;
  }

  async summary(nodeName: string): Promise<object> {
    const node = await this.#sample(nodeName);
    const time = formatTime(node.time);
    const figures = ({ cpuSeconds, memoryBytes }: Usage): object => ({
      cpu: { time, usageCoreNanoSeconds: Math.round(cpuSeconds * 1e9) },
      memory: { time, workingSetBytes: Math.round(memoryBytes) },
    });
    const pods = node.pods.map(({ pod: { metadata, status }, containers, ...usage }) => ({
      podRef: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      startTime: status?.startTime,
      containers: containers.map((it) => ({ name: it.name, startTime: it.startedAt, ...figures(it) })),
      ...figures(usage),
    }));
    return { node: { nodeName, ...figures(node) }, pods };
  }

  /** Written by hand, since metrics-server needs a time on each sample. The API allows no name that needs escaping. */
  async metrics(nodeName: string): Promise<string> {
    const node = await this.#sample(nodeName);
    const labelsOf = ({ metadata }: NodePod): string => `namespace="${metadata.namespace}",pod="${metadata.name}"`;
    const containers = node.pods.flatMap(({ pod, containers }) =>
      containers.map((it) => ({ ...it, labels: `{container="${it.name}",${labelsOf(pod)}}` })),
    );
    const levels = {
      node: [{ ...node, labels: "" }],
      pod: node.pods.map((it) => ({ ...it, labels: `{${labelsOf(it.pod)}}` })),
      container: containers,
    };
    const family = <T extends { labels: string }>(
      name: string,
      type: string,
      samples: T[],
      read: (it: T) => number,
    ) => [`# TYPE ${name} ${type}`, ...samples.map((it) => `${name}${it.labels} ${read(it)} ${node.time}`)];
    const lines = Object.entries<(Usage & { labels: string })[]>(levels).flatMap(([level, samples]) => [
      ...family(`${level}_cpu_usage_seconds_total`, "counter", samples, (it) => it.cpuSeconds),
      ...family(`${level}_memory_working_set_bytes`, "gauge", samples, (it) => Math.round(it.memoryBytes)),
    ]);
    const started = containers.filter(({ startedAt }) => startedAt);
    const starts = family(
      "container_start_time_seconds",
      "gauge",
      started,
      (it) => Date.parse(it.startedAt ?? "") / 1000,
    );
    return `${[...lines, ...starts].join("\n")}\n`;
  }

  async #sample(nodeName: string): Promise<NodeSample> {
    const { workloads, clock } = this.#backing;
    const held = workloads.on(nodeName).filter(({ stage, pod }) => stage === "held" && !isFinished(pod.status));
    const results = await Promise.allSettled(held.map(({ pod }) => this.#samplePod(pod)));
    const pods = results.flatMap((it) => (it.status === "fulfilled" && it.value.containers.length > 0 ? it.value : []));
    const before = this.#totals.get(nodeName);
    const total = { cpuSeconds: before?.cpuSeconds ?? 0, last: new Map<string, number>() };
    for (const { pod, cpuSeconds } of pods) {
      total.cpuSeconds += Math.max(0, cpuSeconds - (before?.last.get(pod.metadata.uid) ?? 0));
      total.last.set(pod.metadata.uid, cpuSeconds);
    }
    // A pod that missed this sample must not be counted again from 0 at the next.
    for (const { pod } of held) {
      const { uid } = pod.metadata;
      if (!total.last.has(uid)) total.last.set(uid, before?.last.get(uid) ?? 0);
    }
    this.#totals.set(nodeName, total);
    return { ...sumOf(pods), cpuSeconds: total.cpuSeconds, time: clock.now(), pods };
  }

  async #samplePod(pod: NodePod): Promise<PodSample> {
    const { provider, calls } = this.#backing;
    const usage = checkUsage(
      (await calls.make({ method: "usage", limit: PATIENCE }, (it) => provider.usage?.(pod, it))) ?? {},
    );
    const containers = (pod.spec?.containers ?? []).flatMap(({ name }) => {
      const startedAt = pod.status?.containerStatuses?.find((it) => it.name === name)?.state?.running?.startedAt;
      return Object.hasOwn(usage, name) ? { ...(usage[name] as Usage), name, startedAt } : [];
    });
    return { pod, containers, ...sumOf(containers) };
  }
}

function sumOf(parts: Usage[]): Usage {
  return {
    cpuSeconds: parts.reduce((sum, it) => sum + it.cpuSeconds, 0),
    memoryBytes: parts.reduce((sum, it) => sum + it.memoryBytes, 0),
  };
}
