import { ConfigMap, generationChanged, Node } from "trimtab";
import { addNodeIpam } from "trimtab/controllers";
import { startCluster } from "trimtab/testing";
import { expect, onTestFinished, test } from "vitest";
import { Thing, thingDefinition } from "./scene.ts";

export function restoreContract(real) {
  test("the cache ends as the cluster is, even once versions have passed the old ones, and lost work is done again", async () => {
    const cluster = await startCluster({ real, standIns: [] });
    onTestFinished(() => cluster.stop());
    const { client } = cluster;
    const Maps = ConfigMap.where({ namespace: "default" });
    const add = (name) => client.create(Maps, { metadata: { name } });
    const isWorkDone = async () =>
      (await client.get(Thing, { name: "a" })).status?.isDone && (await client.get(Node, { name: "a" })).spec.podCIDR;
    await cluster.load(thingDefinition);
    await client.create(Thing, { metadata: { name: "a" }, spec: {} });
    await client.create(Node, { metadata: { name: "a" } });
    await add("deleted");
    const backup = await cluster.backUp();

    let cached;
    const setup = (manager) => {
      cached = manager.watch(Maps);
      manager.controller(Thing, { when: generationChanged }).reconcile((_, it) => it.setStatus({ isDone: true }));
      addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.128.0.0/16" });
    };
    // The shortest waits between tries.
    const { manager } = await cluster.run(setup, { random: () => 0 });
    await cluster.until(isWorkDone);
    await client.delete(Maps, { name: "deleted" });
    const lost = await add("lost");
    await cluster.until(() => cached.has(lost));

    await backup.restore();
    const names = ["deleted"];
    for (let version = 0; version <= Number(lost.metadata.resourceVersion); ) {
      const { metadata } = await add(`new-${names.length}`);
      names.push(metadata.name);
      version = Number(metadata.resourceVersion);
    }
    expect(await client.find(Maps, lost)).toBeUndefined();
    await cluster.until(() => manager.problems().length === 0, { timeout: "2m" });
    await cluster.until(() => cached.has({ name: names.at(-1) }));
    expect(new Set(cached.list().map(({ metadata }) => metadata.name))).toEqual(new Set(names));
    await cluster.until(isWorkDone);
  });
}
