/**
 * Keeps shards off a node by excluding its address, with rebalancing off meanwhile.
 * A transient setting hides the persistent one, so each setting is changed in the layer that is in force, and only there.
 */
import type { Drain } from "./hook.ts";
import type { SearchCluster } from "./search-cluster.ts";

/** For each layer, the memo's keys for the addresses that we added, and for the rebalance value that we found. */
const MEMO_KEYS = {
  persistent: { added: "added", found: "rebalance" },
  transient: { added: "transientAdded", found: "transientRebalance" },
};

const addressesIn = (list = ""): string[] =>
  list
    .split(",")
    .map((it) => it.trim())
    .filter(Boolean);

export async function keepShardsOff(address: string, cluster: SearchCluster, drain: Drain): Promise<void> {
  const routing = await cluster.routing();
  const layerOf = (key: "excluded" | "rebalance") =>
    routing.transient[key] === undefined ? "persistent" : "transient";
  const [listLayer, rebalanceLayer] = [layerOf("excluded"), layerOf("rebalance")] as const;
  const [{ added }, { found }] = [MEMO_KEYS[listLayer], MEMO_KEYS[rebalanceLayer]];
  const excluded = addressesIn(routing[listLayer].excluded);
  const notes: Record<string, string> = {};
  if (!excluded.includes(address)) {
    notes[added] = String([...new Set([...addressesIn(drain.memo[added]), address])]);
    routing[listLayer].excluded = String([...excluded, address].sort());
  }
  if (routing[rebalanceLayer].rebalance !== "none") {
    notes[found] = drain.memo[found] ?? routing[rebalanceLayer].rebalance ?? "";
    routing[rebalanceLayer].rebalance = "none";
  }
  if (Object.keys(notes).length === 0) return;
  await drain.remember(notes);
  await cluster.route(routing);
}

/** Takes back our own changes, and no one else's. */
export async function restoreRouting(cluster: SearchCluster, { memo }: Drain): Promise<void> {
  if (!Object.values(MEMO_KEYS).some(({ added, found }) => added in memo || found in memo)) return;
  const routing = await cluster.routing();
  const before = JSON.stringify(routing);
  for (const name of ["persistent", "transient"] as const) {
    const [layer, { added, found }] = [routing[name], MEMO_KEYS[name]];
    const [ours, excluded] = [addressesIn(memo[added]), addressesIn(layer.excluded)];
    const others = excluded.filter((it) => !ours.includes(it));
    // An empty transient list stays, since it was hiding the persistent list.
    if (others.length < excluded.length) layer.excluded = String(others) || (name === "transient" ? "" : undefined);
    if (found in memo && layer.rebalance === "none") layer.rebalance = memo[found] || undefined;
  }
  if (JSON.stringify(routing) !== before) await cluster.route(routing);
}
