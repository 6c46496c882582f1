import { formatTime, isFinished } from "../../index.ts";
import type { NodePod } from "../pods/node-pod.ts";
import type { Usage } from "../provider.ts";
import { checkUsage } from "../reports.ts";
import { inSlice } from "../slices.ts";
import { jsonWithList } from "./documents.ts";
import type { RoutesOptions } from "./routes.ts";

/** A scraper gives up after about 10 s, and one slow pod must not make it lose the figures of the others. */
const USAGE_TIMEOUT = 5000;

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
  readonly #options: RoutesOptions;
  /** By node. A node's CPU counter must not fall when a pod leaves, so it is the sum of each pod's increases. */
  readonly #totals = new Map<string, { cpuSeconds: number; last: Map<string, number> }>();
  /** The samples that are being taken, by node. Scrapers who come together share a sample. */
  readonly #underWay = new Map<string, Promise<NodeSample>>();

  constructor(options: RoutesOptions) {
    this.#options = options;
  }

  async summary(nodeName: string): Promise<Iterable<string>> {
    const node = await this.#sample(nodeName);
    const time = formatTime(node.time);
    const figures = ({ cpuSeconds, memoryBytes }: Usage): object => ({
      cpu: { time, usageCoreNanoSeconds: Math.round(cpuSeconds * 1e9) },
      memory: { time, workingSetBytes: Math.round(memoryBytes) },
    });
    const head = { node: { nodeName, ...figures(node) } };
    return jsonWithList(head, "pods", node.pods, ({ pod: { metadata, status }, containers, ...usage }) => ({
      podRef: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
      startTime: status?.startTime,
      containers: containers.map((it) => ({ name: it.name, startTime: it.startedAt, ...figures(it) })),
      ...figures(usage),
    }));
  }

  async metrics(nodeName: string): Promise<Iterable<string>> {
    return metricsOf(await this.#sample(nodeName));
  }

  #sample(nodeName: string): Promise<NodeSample> {
    const sampling =
      this.#underWay.get(nodeName) ?? this.#measure(nodeName).finally(() => this.#underWay.delete(nodeName));
    this.#underWay.set(nodeName, sampling);
    return sampling;
  }

  async #measure(nodeName: string): Promise<NodeSample> {
    const { trackedPods, clock } = this.#options;
    const held = trackedPods.on(nodeName).filter(({ state, pod }) => state.stage === "held" && !isFinished(pod.status));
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
    const { provider, calls, clock } = this.#options;
    const given = await inSlice(clock, () =>
      calls.make({ method: "usage", limit: USAGE_TIMEOUT }, (it) => provider.usage?.(pod, it)),
    );
    return inSlice(clock, () => sampleOf(pod, checkUsage(given ?? {})));
  }
}

function sampleOf(pod: NodePod, usage: Record<string, Usage>): PodSample {
  const states = new Map(pod.status?.containerStatuses?.map(({ name, state }) => [name, state]));
  const containers = (pod.spec?.containers ?? []).flatMap(({ name }) => {
    const startedAt = states.get(name)?.running?.startedAt;
    return Object.hasOwn(usage, name) ? { ...(usage[name] as Usage), name, startedAt } : [];
  });
  return { pod, containers, ...sumOf(containers) };
}

/**
 * The text is written without prom-client, since metrics-server needs a time on each sample. The API allows no name
 * that needs escaping.
 */
function* metricsOf(node: NodeSample): Generator<string> {
  type Sample = Usage & { labels: string; startedAt?: string | undefined };
  const labelsOf = ({ metadata }: NodePod): string => `namespace="${metadata.namespace}",pod="${metadata.name}"`;
  /** Each level gives its samples in groups, and a group is one piece of the text. */
  const levels = {
    *node(): Iterable<Sample[]> {
      yield [{ ...node, labels: "" }];
    },
    *pod(): Iterable<Sample[]> {
      for (const it of node.pods) yield [{ ...it, labels: `{${labelsOf(it.pod)}}` }];
    },
    *container(): Iterable<Sample[]> {
      for (const { pod, containers } of node.pods) {
        yield containers.map((it) => ({ ...it, labels: `{container="${it.name}",${labelsOf(pod)}}` }));
      }
    },
  };
  /** A sample whose value is NaN is left out. */
  function* family(
    name: string,
    type: string,
    groups: Iterable<Sample[]>,
    read: (it: Sample) => number,
  ): Generator<string> {
    yield `# TYPE ${name} ${type}\n`;
    const lineOf = (it: Sample, value = read(it)): string =>
      Number.isNaN(value) ? "" : `${name}${it.labels} ${value} ${node.time}\n`;
    for (const group of groups) yield group.map((it) => lineOf(it)).join("");
  }
  for (const [level, groups] of Object.entries(levels)) {
    yield* family(`${level}_cpu_usage_seconds_total`, "counter", groups(), (it) => it.cpuSeconds);
    yield* family(`${level}_memory_working_set_bytes`, "gauge", groups(), (it) => Math.round(it.memoryBytes));
  }
  yield* family(
    "container_start_time_seconds",
    "gauge",
    levels.container(),
    (it) => Date.parse(it.startedAt ?? "") / 1000,
  );
}

function sumOf(parts: Usage[]): Usage {
  return {
    cpuSeconds: parts.reduce((sum, it) => sum + it.cpuSeconds, 0),
    memoryBytes: parts.reduce((sum, it) => sum + it.memoryBytes, 0),
  };
}
