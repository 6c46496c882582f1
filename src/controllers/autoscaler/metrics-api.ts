import { type Client, formatSelector, type LabelSelector, parseDuration, parseSelector } from "../../index.ts";
import { parseThousandths, sum } from "./arithmetic.ts";
import type { Discovery } from "./discovery.ts";
import { LONGEST_SELECTOR, largestReply } from "./limits.ts";
import { MetricError, type Sample } from "./pods.ts";
import type { Reference } from "./resource.ts";
import type { Shares } from "./shares.ts";
import type { ForEach } from "./time-slicer.ts";

interface Identifier {
  name: string;
  selector?: LabelSelector | undefined;
}

interface PodUsage {
  metadata: { name: string };
  timestamp: string;
  window: string;
  containers?: { name: string; usage?: Record<string, string> }[];
}

interface Series {
  describedObject?: { name: string };
  value: string;
}

type Query = Record<string, string | undefined>;

/** What is kept of a PodUsage. */
interface Usage {
  pod: string;
  since: number;
  containers: NonNullable<PodUsage["containers"]>;
}

interface MetricsApiOptions {
  client: Client;
  discovery: Discovery;
  /** Shares out the bytes that the replies under way may come to. */
  replies: Shares;
  forEach: ForEach;
  namespace: string;
  podSelector: string;
  /** How many pods that selector matches. */
  matching: number;
}

const segments = (...parts: string[]): string => parts.map(encodeURIComponent).join("/");

function textOf(selector: LabelSelector = {}): string | undefined {
  const text = formatSelector(parseSelector(selector));
  if (text.length <= LONGEST_SELECTOR) return text || undefined;
  throw new MetricError(`its selector has ${text.length} characters, and the limit is ${LONGEST_SELECTOR}`);
}

/** One sync's reads of the three metrics APIs, for the pods of one selector. Values are in thousandths. */
export class MetricsApi {
  readonly #options: MetricsApiOptions;
  readonly #namespace: string;
  #usage: Promise<Usage[]> | undefined;

  constructor(options: MetricsApiOptions) {
    this.#options = options;
    this.#namespace = `namespaces/${segments(options.namespace)}`;
  }

  /** The samples of a resource, by pod's name. A pod has no sample unless each container that counts has one. */
  async usage(resource: string, container?: string): Promise<Map<string, Sample>> {
    this.#usage ??= this.#readUsage();
    const samples = new Map<string, Sample>();
    await this.#options.forEach(await this.#usage, ({ pod, since, containers }) => {
      const counted = containers.filter(({ name }) => name === (container ?? name));
      const amounts = counted.flatMap(({ usage }) => parseThousandths(usage?.[resource]) ?? []);
      if (counted.length > 0 && amounts.length === counted.length) samples.set(pod, { value: sum(amounts), since });
    });
    return samples;
  }

  async ofPods({ name, selector }: Identifier): Promise<Map<string, Sample>> {
    const { discovery, podSelector, matching } = this.#options;
    const path = `${await discovery.customMetricsPath()}/${this.#namespace}/${segments("pods", "*", name)}`;
    const query = { labelSelector: podSelector, metricLabelSelector: textOf(selector) };
    const samples = new Map<string, Sample>();
    await this.#read<Series>(path, query, matching, (series) =>
      samples.set(series.describedObject?.name ?? "", { value: amountIn(series), since: 0 }),
    );
    return samples;
  }

  async ofObject(object: Reference, { name, selector }: Identifier): Promise<bigint> {
    const { discovery } = this.#options;
    const { plural, group } = (await discovery.kindOf(object)).resource;
    // An autoscaler reads the metrics of no namespace but its own, whichever namespace it names.
    const subject =
      plural === "namespaces" && !group ? ["metrics"] : [group ? `${plural}.${group}` : plural, object.name];
    const path = `${await discovery.customMetricsPath()}/${this.#namespace}/${segments(...subject, name)}`;
    const { total, count } = await this.#readSum(path, { metricLabelSelector: textOf(selector) });
    if (count > 1) throw new MetricError(`the metrics API gave ${count} values for one object`);
    return total;
  }

  async external({ name, selector }: Identifier): Promise<bigint> {
    // The metric's name takes the place of a resource's name, which client-go writes in lower case. Adapters have come
    // to expect that.
    const path = `/apis/external.metrics.k8s.io/v1beta1/${this.#namespace}/${segments(name.toLowerCase())}`;
    return (await this.#readSum(path, { labelSelector: textOf(selector) })).total;
  }

  async #readUsage(): Promise<Usage[]> {
    const { podSelector, matching } = this.#options;
    const path = `/apis/metrics.k8s.io/v1beta1/${this.#namespace}/pods`;
    const all: Usage[] = [];
    await this.#read<PodUsage>(path, { labelSelector: podSelector }, matching, (usage) => {
      const { metadata, timestamp, window, containers = [] } = usage;
      const since = (Date.parse(timestamp) || 0) - (parseDuration(String(window)) ?? 0);
      all.push({ pod: metadata.name, since, containers });
    });
    return all;
  }

  async #readSum(path: string, query: Query): Promise<{ total: bigint; count: number }> {
    let total = 0n;
    const count = await this.#read<Series>(path, query, 0, (series) => {
      total += amountIn(series);
    });
    return { total, count };
  }

  /** Gives how many items the reply had. `pods` is how many pods the reply is about. */
  #read<Item>(path: string, query: Query, pods: number, take: (item: Item) => unknown): Promise<number> {
    const { client, replies, forEach, namespace } = this.#options;
    const maxReplyBytes = largestReply(pods);
    // Each API has its own share, so that a silent adapter keeps no read of CPU or memory waiting.
    const [, , group] = path.split("/");
    return replies.holding(`${namespace}/${group}`, maxReplyBytes, async () => {
      let count = 0;
      await forEach(await client.requestItems<Item>(path, { query, maxReplyBytes }), (item) => {
        count++;
        take(item);
      });
      if (count === 0) throw new MetricError("the metrics API has no values for it");
      return count;
    });
  }
}

function amountIn({ value }: Series): bigint {
  const amount = parseThousandths(value);
  if (amount === undefined)
    throw new MetricError(`the metrics API gave ${JSON.stringify(value)}, which is no quantity`);
  return amount;
}
