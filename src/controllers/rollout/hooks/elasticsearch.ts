import { TrimtabError } from "../../../index.ts";
import { isRunning } from "../members.ts";
import type { RolledPod } from "../views.ts";
import { isServerDown } from "./endpoint.ts";
import type { Drain, DrainHook, Waiting } from "./hook.ts";
import { type Member, SearchCluster, type SearchOptions } from "./search-cluster.ts";
import { keepShardsOff, restoreRouting } from "./search-routing.ts";
import { restoreVote, withdrawVote } from "./search-voting.ts";

const HEALTHY = { green: ["green"], yellow: ["green", "yellow"] };

/** Moves a pod's shards to other nodes, and then takes its vote away. */
export function elasticsearchHook(options: SearchOptions): DrainHook {
  async function untilHealthy(cluster: SearchCluster): Promise<Waiting | undefined> {
    const health = await cluster.health();
    return HEALTHY[options.health].includes(health) ? undefined : { waiting: `the cluster is not ${options.health}` };
  }

  /** Excludes the pod's node from shard allocation. Gives the node's address once that is done, or undefined if there is nothing to drain. */
  async function excludeNode(cluster: SearchCluster, drain: Drain): Promise<string | Waiting | undefined> {
    const { purpose, statefulSet, isStuck, pod } = drain;
    const isNew = Object.keys(drain.memo).length === 0;
    if (purpose === "Remove" && statefulSet.spec?.replicas === 1 && !options.service) {
      throw new TrimtabError("removing the last pod needs spec.drain.elasticsearch.service, to clean up through");
    }
    if (purpose === "Replace" && isServerDown(drain, options.port)) return undefined;
    const address = nodeOf(pod, await cluster.members())?.ip;
    if (!address) {
      const isDown = (isStuck && isNew) || (purpose === "Remove" && !!pod && !isRunning(pod));
      return isDown
        ? untilComplete(cluster)
        : { waiting: `no node of the cluster has its address, ${pod?.status?.podIP}` };
    }
    const obstacle =
      (isNew && (await untilHealthy(cluster))) || (await drain.lock(`elasticsearch ${await cluster.id()}`));
    if (!obstacle) await keepShardsOff(address, cluster, drain);
    return obstacle ?? address;
  }

  async function restore(drain: Drain): Promise<void> {
    const cluster = new SearchCluster(options, drain);
    await restoreRouting(cluster, drain);
    await restoreVote(cluster, drain);
  }

  return {
    async start(drain) {
      const outcome = await excludeNode(new SearchCluster(options, drain), drain);
      return typeof outcome === "string" ? undefined : outcome;
    },
    async check(drain) {
      const cluster = new SearchCluster(options, drain);
      // The node is excluded again at each check, since someone may have overwritten the list of exclusions.
      const address = await excludeNode(cluster, drain);
      if (typeof address !== "string") return address ?? true;
      const shards = await cluster.shardsOn(address);
      if (shards > 0) return { waiting: `${shards} shards are still on it` };
      const unhealthy = await untilHealthy(cluster);
      if (unhealthy) return unhealthy;
      // The node must still be a member. If it had just dropped out, its shards would show on no address.
      const members = await cluster.members();
      const node = members.find(({ ip }) => ip === address);
      return !!node && ((await withdrawVote(node, members, cluster, drain)) ?? true);
    },
    async checkStopped(stopped) {
      const cluster = new SearchCluster(options, stopped);
      const addresses = new Set(stopped.pods.flatMap(addressesOf));
      // Until the cluster has noticed that a node is down, its health counts that node's shards.
      const lingering = (await cluster.members()).find(({ ip }) => ip && addresses.has(ip));
      if (lingering) return { waiting: `the cluster still has a node at ${lingering.ip}` };
      return (await untilComplete(cluster)) ?? true;
    },
    undo: restore,
    cleanUp: restore,
  };
}

const addressesOf = ({ status }: RolledPod): (string | undefined)[] => [
  status?.podIP,
  ...(status?.podIPs ?? []).map(({ ip }) => ip),
];

/** The pod's node in the search cluster. A pod that has not joined shows no shards, and yet may hold the only copies. */
function nodeOf(pod: RolledPod | undefined, members: Member[]): Member | undefined {
  const own = pod ? addressesOf(pod) : [];
  return members.find(({ ip }) => ip && own.includes(ip));
}

/** Unless the cluster is red, its members have a copy of every shard among them. */
async function untilComplete(cluster: SearchCluster): Promise<Waiting | undefined> {
  if (HEALTHY.yellow.includes(await cluster.health())) return undefined;
  return { waiting: "the cluster is red, so the only copy of a shard may be on a pod that is down" };
}
