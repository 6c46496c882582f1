/** The calls that Elasticsearch and OpenSearch have in common. */
import * as z from "zod";
import { TrimtabError } from "../../../index.ts";
import type { DrainSpec } from "../resource.ts";
import { type Address, Endpoint } from "./endpoint.ts";
import type { Drain } from "./hook.ts";

export type SearchOptions = NonNullable<DrainSpec["elasticsearch"]>;

export interface Routing {
  excluded: string[];
  /** Undefined for the default. */
  rebalance: string | undefined;
}

/** A reply that is not as expected must never read as "no shards". */
const rows = z.array(z.object({ ip: z.string().nullable() }));
const layer = z.object({
  "cluster.routing.allocation.exclude._ip": z.union([z.string(), z.array(z.string())]).optional(),
  "cluster.routing.rebalance.enable": z.string().optional(),
});
const settings = z.object({ persistent: layer, transient: layer.default({}) });

export class SearchCluster {
  readonly #endpoint: Endpoint;
  readonly #options: SearchOptions;
  readonly #drain: Drain;
  #address: Promise<Address> | undefined;

  constructor(options: SearchOptions, drain: Drain) {
    this.#endpoint = new Endpoint(options, drain);
    this.#options = options;
    this.#drain = drain;
  }

  async id(): Promise<string> {
    return (await this.#call("GET", "/", z.object({ cluster_uuid: z.string() }))).cluster_uuid;
  }

  async health(): Promise<string> {
    return (await this.#call("GET", "/_cluster/health", z.object({ status: z.string() }))).status;
  }

  async members(): Promise<(string | null)[]> {
    return (await this.#call("GET", "/_cat/nodes?h=ip&format=json", rows)).map(({ ip }) => ip);
  }

  /** One that is moving away counts until it has arrived. */
  async shardsOn(address: string): Promise<number> {
    return (await this.#call("GET", "/_cat/shards?h=index,ip&format=json", rows)).filter(({ ip }) => ip === address)
      .length;
  }

  /** A transient setting would hide ours, so it is taken in with the persistent one, and `route` clears it. */
  async routing(): Promise<Routing> {
    const { persistent, transient } = await this.#call("GET", "/_cluster/settings?flat_settings=true", settings);
    const listed = [persistent, transient].map((it) => String(it["cluster.routing.allocation.exclude._ip"] ?? ""));
    return {
      excluded: String(listed)
        .split(",")
        .map((it) => it.trim())
        .filter(Boolean),
      rebalance: transient["cluster.routing.rebalance.enable"] ?? persistent["cluster.routing.rebalance.enable"],
    };
  }

  async route({ excluded, rebalance }: Routing): Promise<void> {
    const layerWith = (_ip: string | null, enable: string | null): object => ({
      cluster: { routing: { allocation: { exclude: { _ip } }, rebalance: { enable } } },
    });
    const body = {
      persistent: layerWith(String([...new Set(excluded)].sort()) || null, rebalance ?? null),
      transient: layerWith(null, null),
    };
    await this.#call("PUT", "/_cluster/settings", z.object({ acknowledged: z.literal(true) }), body);
  }

  async #call<Shape extends z.ZodType>(
    method: string,
    path: string,
    shape: Shape,
    body?: object,
  ): Promise<z.output<Shape>> {
    this.#address ??= this.#findAddress();
    const { status, text } = await this.#endpoint.send(await this.#address, method, path, body);
    if (status !== 200) throw new TrimtabError(`${method} ${path} answered ${status}`);
    try {
      return shape.parse(JSON.parse(text));
    } catch {
      throw new TrimtabError(`${method} ${path} gave a reply that is not as Elasticsearch documents it`);
    }
  }

  async #findAddress(): Promise<Address> {
    const { peers, pod } = this.#drain;
    const through = peers[0] ?? pod;
    if (this.#options.service) return this.#endpoint.addressOfService(this.#options.service);
    if (!through) throw new TrimtabError("no pod is ready to reach the cluster through");
    return this.#endpoint.addressOf(through);
  }
}
