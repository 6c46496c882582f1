/** What `restartApiServer` does, on the sandbox and on a real control plane. */
import { ConfigMap, ConnectionError, GoneError } from "trimtab";
import { startCluster } from "trimtab/testing";
import { expect, onTestFinished, test } from "vitest";

export function restartContract(real) {
  test("it cuts watches and refuses requests, keeps objects and not their history, and controllers carry on", async () => {
    const cluster = await startCluster({ real, standIns: [] });
    onTestFinished(() => cluster.stop());
    const { client, clock } = cluster;
    const maps = ConfigMap.where({ namespace: "default" });
    const reconciled = new Set();
    const { manager } = await cluster.run((it) =>
      it.controller(maps).reconcile(({ metadata }) => void reconciled.add(metadata.name)),
    );
    const { metadata } = await client.create(maps, { metadata: { name: "old" } });
    await client.create(maps, { metadata: { name: "newer" } });

    const began = clock.elapsed();
    const meanwhile = new Promise((resolve) => {
      clock.after(1000, () => resolve(client.create(maps, { metadata: { name: "lost" } }).catch((it) => it)));
    }).then((error) => ({ error, problems: manager.problems() }));
    await cluster.restartApiServer({ downFor: "2s" });

    expect(clock.elapsed() - began).toBeGreaterThanOrEqual(2000);
    expect(await meanwhile).toEqual({
      error: expect.any(ConnectionError),
      problems: [expect.stringContaining("watch configmaps")],
    });
    expect((await client.get(maps, { name: "old" })).metadata.uid).toBe(metadata.uid);
    const resumed = client.watch(maps, { resourceVersion: metadata.resourceVersion }).next();
    await expect(cluster.until(resumed)).rejects.toThrow(GoneError);
    await client.create(maps, { metadata: { name: "after" } });
    await cluster.until(() => reconciled.has("after"), { timeout: "2m" });
    expect(reconciled).not.toContain("lost");
  });
}
