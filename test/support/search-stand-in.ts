import { json } from "node:stream/consumers";

const EXCLUDE = "cluster.routing.allocation.exclude._ip";
const REBALANCE = "cluster.routing.rebalance.enable";

const flatten = (value, path) =>
  value && typeof value === "object"
    ? Object.entries(value).flatMap(([key, it]) => flatten(it, path ? `${path}.${key}` : key))
    : [[path, value]];

/** An Elasticsearch cluster with one copy of each shard. One shard leaves each excluded node at each look at the shards. */
export function searchStandIn() {
  const search = {
    health: "green",
    persistent: {},
    transient: {},
    nodes: new Map(),
    lost: 0,
    isStuck: false,
    mostExcluded: 0,
    lists: [],
  };
  const excluded = () => (search.transient[EXCLUDE] ?? search.persistent[EXCLUDE] ?? "").split(",");
  const routes = {
    "GET /": () => ({ cluster_uuid: "abc" }),
    "GET /_cluster/health": () => ({ status: search.health }),
    "GET /_cat/nodes?h=ip&format=json": () => Array.from(search.nodes.keys(), (ip) => ({ ip })),
    "GET /_cluster/settings?flat_settings=true": () => ({ persistent: search.persistent, transient: search.transient }),
    "PUT /_cluster/settings"(body) {
      for (const layer of ["persistent", "transient"]) {
        const merged = Object.entries({ ...search[layer], ...Object.fromEntries(flatten(body[layer])) });
        search[layer] = Object.fromEntries(merged.filter(([, value]) => value !== null));
      }
      search.lists.push([search.persistent[EXCLUDE], search.persistent[REBALANCE]]);
      search.mostExcluded = Math.max(search.mostExcluded, excluded().filter((ip) => search.nodes.has(ip)).length);
      return { acknowledged: true };
    },
    "GET /_cat/shards?h=index,ip&format=json"() {
      const room = [...search.nodes.keys()].find((ip) => !excluded().includes(ip));
      for (const ip of excluded().filter((it) => room && !search.isStuck && search.nodes.get(it) > 0)) {
        search.nodes.set(ip, search.nodes.get(ip) - 1).set(room, search.nodes.get(room) + 1);
      }
      return [...search.nodes].flatMap(([ip, shards]) => Array(shards).fill({ index: "logs", ip }));
    },
  };
  return Object.assign(search, {
    EXCLUDE,
    REBALANCE,
    join: (ip, shards) => search.nodes.set(ip, shards),
    leave(ip) {
      search.lost += search.nodes.get(ip) ?? 0;
      search.nodes.delete(ip);
    },
    async handle(request, response) {
      const route = routes[`${request.method} ${request.url}`];
      const answer = search.garble?.(request.url) ?? route?.(request.method === "PUT" && (await json(request)));
      response.writeHead(route ? 200 : 404).end(JSON.stringify(answer));
    },
  });
}
