import { Node, Pod } from "trimtab";
import { addNodeLifecycle, addTaintEviction } from "trimtab/controllers";
import { sandbox } from "./helpers.ts";
import { Kubelets } from "./kubelets.ts";

/** A sandbox with `zones` of nodes named `a0`, `a1`, `b0` and so on, and the two controllers running from time 0. */
export async function nodeSandbox(
  zones,
  { lifecycle = {}, eviction = {}, seed, offsetOf = () => undefined, managerOptions } = {},
) {
  const cluster = await sandbox({ seed });
  const { client, clock } = cluster;
  const kubelets = new Kubelets(client);
  for (const [zone, size] of Object.entries(zones)) {
    for (let at = 0; at < size; at++) await kubelets.add(`${zone}${at}`, zone, { offset: offsetOf() });
  }
  const decisions = [];
  const start = (options = managerOptions) =>
    cluster.run((manager) => {
      if (lifecycle) addNodeLifecycle(manager, lifecycle);
      addTaintEviction(manager, eviction);
      manager.onDecision((decision) => decisions.push({ ...decision, at: Math.floor(clock.elapsed() / 1000) }));
    }, options);
  return {
    cluster,
    client,
    kubelets,
    start,
    operator: await start(),
    to: (seconds) => cluster.advance(seconds * 1000 - clock.elapsed()),
    /** The times of the decisions with this action and reason, in whole seconds. */
    timesOf: (action, reason) =>
      decisions.filter((it) => it.action === action && (reason ?? it.reason) === it.reason).map(({ at }) => at),
    decisions,
    silence: (zone, count, from = 0) =>
      kubelets.silence(...Array.from({ length: count }, (_, at) => `${zone}${from + at}`)),
    taintsOf: async (name) =>
      ((await client.get(Node, { name })).spec.taints ?? [])
        .map(({ key, effect }) => `${key.replace(/.*\//, "")}:${effect}`)
        .sort(),
    conditionOf: async (name, type) =>
      (await client.get(Pod, { name })).status.conditions.find((it) => it.type === type),
  };
}
