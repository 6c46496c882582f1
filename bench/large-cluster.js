import assert from "node:assert/strict";
import { Deployment, Namespace } from "trimtab";
import { startCluster } from "trimtab/testing";

const [nodes, pods, replicas = 30] = process.argv.slice(2).map(Number);
const idleMiB = process.resourceUsage().maxRSS / 1024;
const began = performance.now();
const cluster = await startCluster({ nodes });
for (let team = 0; team < 20; team++) await cluster.client.create(Namespace, { metadata: { name: `team-${team}` } });
for (let app = 0; app < pods / replicas; app++) {
  const labels = { app: `app-${app}` };
  const containers = [
    { name: "main", image: `example.com/app-${app}:1`, resources: { requests: { cpu: "100m", memory: "128Mi" } } },
  ];
  await cluster.client.create(Deployment, {
    metadata: { name: labels.app, namespace: `team-${app % 20}` },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  });
}
await cluster.settle();
const seconds = (performance.now() - began) / 1000;
const { items } = await cluster.client.list(Deployment.select({ status: { availableReplicas: true } }));
assert.equal(
  items.reduce((sum, { status }) => sum + status.availableReplicas, 0),
  pods,
);
console.log(JSON.stringify({ seconds, peakMiB: process.resourceUsage().maxRSS / 1024, idleMiB }));
await cluster.stop();
