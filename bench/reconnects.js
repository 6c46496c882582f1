import { ConfigMap } from "trimtab";
import { startControlPlane } from "trimtab/testing";

const plane = await startControlPlane();
const { client } = plane;
const { resourceVersion } = await client.list(ConfigMap);
await client.create(ConfigMap, { metadata: { name: "a" } });
const rows = [];
for (let round = 1; round <= 5000; round++) {
  // Each round opens a watch and reads from it. One in ten also drops the connection.
  for await (const _ of client.watch(ConfigMap, { resourceVersion })) break;
  if (round % 10 === 0) client.close();
  if (round % 1000 > 0) continue;
  globalThis.gc();
  const sockets = process.report.getReport().libuv.filter(({ type }) => type === "tcp").length;
  rows.push([round, (process.memoryUsage().heapUsed / 2 ** 20).toFixed(1), sockets].map(String));
}
await plane.stop();
console.log(JSON.stringify(rows));
