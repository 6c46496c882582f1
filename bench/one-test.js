import assert from "node:assert/strict";
import { ConfigMap, Secret } from "trimtab";
import { startCluster } from "trimtab/testing";

const [where, standIns, count] = process.argv.slice(2);
const times = [];
for (let test = 0; test < Number(count); test++) {
  const began = performance.now();
  const cluster = await startCluster({ real: where === "real", ...(standIns === "none" && { standIns: [] }) });
  await cluster.run((manager) =>
    manager
      .controller(ConfigMap.where({ namespace: "default" }))
      .owns(Secret)
      .reconcile(async ({ data }, { apply }) => void (await apply(Secret, { stringData: data }))),
  );
  await cluster.client.create(ConfigMap, { metadata: { name: "a" }, data: { key: "hi" } });
  const secret = await cluster.until(() => cluster.client.find(Secret, { name: "a" }));
  assert.deepEqual(secret.data, { key: "aGk=" });
  await cluster.stop();
  times.push(performance.now() - began);
}
console.log(JSON.stringify(times));
