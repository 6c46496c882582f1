import { type Client, formatSelector, type LabelSelector, parseDuration, parseSelector } from "../../index.ts";
import { parseThousandths, sum } from "./arithmetic.ts";
import type { Catalog } from "./catalog.ts";
import { MetricError, type Sample } from "./pods.ts";
import type { Reference } from "./resource.ts";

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

const segments = (...parts: string[]): string => parts.map(encodeURIComponent).join("/");
const textOf = (selector: LabelSelector = {}): string | undefined =>
  formatSelector(parseSelector(selector)) || undefined;

/** One sync's reads of the three metrics APIs, for the pods of one selector. Values are in thousandths. */
export class MetricsApi {
  readonly #client: Client;
  readonly #catalog: Catalog;
  readonly #namespace: string;
  readonly #pods: string;
  #usage: Promise<PodUsage[]> | undefined;

  constructor(client: Client, catalog: Catalog, namespace: string, podSelector: string) {
    this.#client = client;
    this.#catalog = catalog;
    this.#namespace = `namespaces/${segments(namespace)}`;
    this.#pods = podSelector;
  }

  /** By pod's name. A pod has no sample unless each container that counts has one. */
  async usage(resource: string, container?: string): Promise<Map<string, Sample>> {
    this.#usage ??= this.#items(`/apis/metrics.k8s.io/v1beta1/${this.#namespace}/pods`, { labelSelector: this.#pods });
    const samples = new Map<string, Sample>();
    for (const { metadata, timestamp, window, containers = [] } of await this.#usage) {
      const counted = containers.filter(({ name }) => name === (container ?? name));
      const amounts = counted.flatMap(({ usage }) => parseThousandths(usage?.[resource]) ?? []);
      if (counted.length === 0 || amounts.length < counted.length) continue;
      const since = (Date.parse(timestamp) || 0) - (parseDuration(String(window)) ?? 0);
      samples.set(metadata.name, { value: sum(amounts), since });
    }
    return samples;
  }

  async ofPods({ name, selector }: Identifier): Promise<Map<string, Sample>> {
    const path = `${await this.#catalog.customMetricsPath()}/${this.#namespace}/${segments("pods", "*", name)}`;
    const items = await this.#items<Series>(path, { labelSelector: this.#pods, metricLabelSelector: textOf(selector) });
    return new Map(items.map((it) => [it.describedObject?.name ?? "", { value: amountIn(it), since: 0 }]));
  }

  async ofObject(object: Reference, { name, selector }: Identifier): Promise<bigint> {
    const { plural, group } = (await this.#catalog.kindOf(object)).resource;
    // An autoscaler reads no namespace but its own, whichever it names.
    const subject =
      plural === "namespaces" && !group ? ["metrics"] : [group ? `${plural}.${group}` : plural, object.name];
    const path = `${await this.#catalog.customMetricsPath()}/${this.#namespace}/${segments(...subject, name)}`;
    const items = await this.#items<Series>(path, { metricLabelSelector: textOf(selector) });
    if (items.length > 1) throw new MetricError(`the metrics API gave ${items.length} values for one object`);
    return sum(items.map(amountIn));
  }

  async external({ name, selector }: Identifier): Promise<bigint> {
    // The name stands where a resource's does, which client-go writes in lower case. Adapters have come to expect that.
    const path = `/apis/external.metrics.k8s.io/v1beta1/${this.#namespace}/${segments(name.toLowerCase())}`;
    return sum((await this.#items<Series>(path, { labelSelector: textOf(selector) })).map(amountIn));
  }

  async #items<Item>(path: string, query: Record<string, string | undefined>): Promise<Item[]> {
    const { items } = await this.#client.request<{ items?: Item[] }>(path, { query });
    if (!Array.isArray(items) || items.length === 0) throw new MetricError("the metrics API has no values for it");
    return items;
  }
}

function amountIn({ value }: Series): bigint {
  const amount = parseThousandths(value);
  if (amount === undefined)
    throw new MetricError(`the metrics API gave ${JSON.stringify(value)}, which is no quantity`);
  return amount;
}
