import { TrimtabError } from "../../../index.ts";
import { isServerDown } from "./endpoint.ts";
import type { Drain, DrainHook, Waiting } from "./hook.ts";
import { SearchCluster, type SearchOptions } from "./search-cluster.ts";

const HEALTHY = { green: ["green"], yellow: ["green", "yellow"] };

/**
 * Moves a pod's shards to other nodes by excluding its address, with rebalancing off meanwhile.
 * Its memo has `added`, the addresses that we put on the list, and `rebalance`, the value that we found.
 */
export function elasticsearchHook(options: SearchOptions): DrainHook {
  /** Its address as the cluster knows it. A pod that is no member shows no shards, and yet may hold the only copies. */
  async function addressIn(cluster: SearchCluster, { pod }: Drain): Promise<string | undefined> {
    const members = await cluster.members();
    const own = [pod?.status?.podIP, ...(pod?.status?.podIPs ?? []).map(({ ip }) => ip)];
    return members.find((it) => it && own.includes(it)) ?? undefined;
  }

  async function untilHealthy(cluster: SearchCluster): Promise<Waiting | undefined> {
    const health = await cluster.health();
    return HEALTHY[options.health].includes(health) ? undefined : { waiting: `the cluster is not ${options.health}` };
  }

  async function exclude(cluster: SearchCluster, address: string, drain: Drain): Promise<void> {
    const { excluded, rebalance } = await cluster.routing();
    if (excluded.includes(address) && rebalance === "none") return;
    const added = new Set(drain.memo.added?.split(",").filter(Boolean));
    if (!excluded.includes(address)) added.add(address);
    await drain.remember({ added: String([...added]), rebalance: drain.memo.rebalance ?? rebalance ?? "" });
    await cluster.route({ excluded: [...excluded, address], rebalance: "none" });
  }

  /** Takes back our own changes, and no one else's. */
  async function restore(drain: Drain): Promise<void> {
    const { added, rebalance: before } = drain.memo;
    if (added === undefined) return;
    const cluster = new SearchCluster(options, drain);
    const now = await cluster.routing();
    const excluded = now.excluded.filter((it) => !added.split(",").includes(it));
    const rebalance = now.rebalance === "none" ? before || undefined : now.rebalance;
    if (excluded.length < now.excluded.length || rebalance !== now.rebalance)
      await cluster.route({ excluded, rebalance });
  }

  /** Gives the address once it is excluded, or undefined if the pod never got as far as joining. */
  async function engage(cluster: SearchCluster, drain: Drain): Promise<string | Waiting | undefined> {
    const { purpose, statefulSet, isStuck, pod } = drain;
    const isNew = drain.memo.added === undefined;
    if (purpose === "Remove" && statefulSet.spec?.replicas === 1 && !options.service) {
      throw new TrimtabError("removing the last pod needs spec.drain.elasticsearch.service, to clean up through");
    }
    if (isServerDown(drain, options.port)) return undefined;
    const address = await addressIn(cluster, drain);
    // Unless it is red, the cluster has a copy of every shard without this pod.
    if (!address && isStuck && isNew && HEALTHY.yellow.includes(await cluster.health())) return undefined;
    if (!address) return { waiting: `no node of the cluster has its address, ${pod?.status?.podIP}` };
    const obstacle =
      (isNew && (await untilHealthy(cluster))) || (await drain.lock(`elasticsearch ${await cluster.id()}`));
    if (!obstacle) await exclude(cluster, address, drain);
    return obstacle ?? address;
  }

  return {
    async start(drain) {
      const outcome = await engage(new SearchCluster(options, drain), drain);
      return typeof outcome === "string" ? undefined : outcome;
    },
    async check(drain) {
      const cluster = new SearchCluster(options, drain);
      // Again, since someone may have overwritten the list.
      const address = await engage(cluster, drain);
      if (typeof address !== "string") return address ?? true;
      const shards = await cluster.shardsOn(address);
      if (shards > 0) return { waiting: `${shards} shards are still on it` };
      // Had it dropped out just now, its shards would show on no address.
      return (await untilHealthy(cluster)) ?? (await addressIn(cluster, drain)) === address;
    },
    undo: restore,
    cleanUp: restore,
  };
}
