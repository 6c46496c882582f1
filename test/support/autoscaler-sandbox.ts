import { Deployment } from "trimtab";
import { Autoscaler, addAutoscaler } from "trimtab/controllers";
import { METRICS, prepareTarget } from "./autoscaling.ts";
import { conditionOf, sandbox } from "./helpers.ts";
import { metricsApi, serveInSandbox } from "./metrics-api.ts";

/** A sandbox with the autoscaler and the three metrics APIs. */
export async function setUp(settings = {}, { isInstalled = true, log } = {}) {
  const cluster = await sandbox();
  const { client } = cluster;
  const api = metricsApi(() => cluster.clock.now());
  serveInSandbox(cluster, api);
  if (isInstalled) await cluster.load(Autoscaler.definition());
  const operator = await cluster.run((manager) => addAutoscaler(manager, settings), log && { log });
  const sizeOf = async (name = "a") => (await client.get(Deployment, { name })).spec.replicas;
  return {
    ...{ cluster, client, api, operator, sizeOf },
    async add(kind, name, given, { spec, annotations } = {}) {
      const draft = await prepareTarget(client, api, name, given);
      await client.create(kind, { metadata: { name, annotations }, spec: { ...draft.spec, ...spec } });
      await cluster.advance(0);
      return draft;
    },
    /** A case whose proposal is whatever its metric's value is. */
    following: (replicas, value, more) => ({
      pods: [{}],
      replicas,
      existing: 0,
      metrics: [METRICS.external("a", { averageValue: "1" })],
      values: [value],
      ...more,
    }),
    async sizesAfter(...waits) {
      const sizes = [];
      for (const wait of waits) sizes.push(await cluster.advance(wait).then(() => sizeOf()));
      return sizes;
    },
    stateOf: async (kind, name, type = "ScalingActive") => conditionOf(await client.get(kind, { name }), type),
  };
}
