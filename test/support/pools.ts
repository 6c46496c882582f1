/** A sandbox with the pool controller, and a PoolSet named web. */
import { Deployment, Node, Pod } from "trimtab";
import { addPools, PoolSet } from "trimtab/controllers";
import { simulatedNode } from "../../src/sandbox/stand-ins/nodes.ts";
import { sandbox } from "./helpers.ts";
import { workloadSpec } from "./objects.ts";
import { definitionOf, NODE_POOL } from "./openyurt.ts";

const STAND_INS = ["scheduler", "deployment", "replicaset", "statefulset", "nodes", "garbage-collector"];
export const SITE = { key: "site", value: "hz", effect: "NoSchedule" };
export const imageOf = ({ spec }) => spec.template.spec.containers[0].image;
export const withImage = (image, annotations) => ({
  template: { metadata: { annotations }, spec: { containers: [{ name: "main", image }] } },
});

/** Pools are the values of the label `pool`, and each of `pools` starts with one node. */
export async function setUp(pools, { settings, standIns = STAND_INS, definitions = [], runs = true, options } = {}) {
  const cluster = await sandbox({ standIns, nodes: 0 });
  const { client } = cluster;
  const flush = () => cluster.advance("2s");
  const addNode = (name, pool, { labels, taints } = {}) => {
    const node = simulatedNode(name, "zone");
    Object.assign(node.metadata.labels, { pool, [NODE_POOL]: pool }, labels);
    return client.create(Node, { ...node, spec: { taints } });
  };
  await cluster.load(PoolSet.definition(), ...definitions.map(definitionOf));
  for (const [pool, more] of Object.entries(pools))
    await addNode(`${pool.toLowerCase().replace("_", "")}1`, pool, more);
  const run = () => cluster.run((manager) => addPools(manager, settings), options);
  const get = (name = "web") => client.get(PoolSet, { name });
  return {
    ...{ cluster, client, flush, addNode, get, run },
    operator: runs && (await run()),
    add: (spec = {}, name = "web") =>
      client
        .create(PoolSet, {
          metadata: { name },
          spec: { pools: { nodeLabel: "pool" }, workload: { spec: workloadSpec("web") }, ...spec },
        })
        .then(flush),
    edit: (spec) => client.patch(PoolSet, { name: "web" }, { merge: { spec } }).then(flush),
    each: async (read, kind = Deployment) =>
      Object.fromEntries((await client.list(kind)).items.map((it) => [it.metadata.name, read(it)])),
    states: async () => Object.fromEntries((await get()).status.pools.map(({ name, state }) => [name, state])),
    podIds: async () => (await client.list(Pod)).items.map(({ metadata }) => metadata.uid).sort(),
  };
}

/** The workload of a PoolSet whose StatefulSets give up their claims whenever Kubernetes lets them. */
export const forgetful = (app, replicas) => ({
  kind: "StatefulSet",
  spec: workloadSpec(app, {
    replicas,
    persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Delete" },
    volumeClaimTemplates: [
      {
        metadata: { name: "data" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      },
    ],
  }),
});
