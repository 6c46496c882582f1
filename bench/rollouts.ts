import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, Node, Pod, StatefulSet, withController } from "trimtab";
import { StatefulRollout } from "trimtab/controllers";
import { type Contender, cli, library, usageOf } from "./contenders.ts";
import { createNodes, inParallel } from "./fixtures.ts";
import { define, until, withPlane } from "./plane.ts";
import { median, printGoal, printTable, spread } from "./report.ts";

const TRIALS = 10;
/** es-operator looks at each of its sets this often, in milliseconds. */
const PEER_LOOP = 10_000;

/** Set `at` has its first pod on `node-AT`, and its others on the last node. No controller acts on it. */
async function createSet(client: Client, at: number, replicas: number, nodes: number, port: number): Promise<void> {
  const name = `db${at}`;
  const labels = { app: name };
  const containers = [{ name: "db", image: "example.com/db:1" }];
  const set = await client.create(StatefulSet, {
    metadata: { name },
    spec: {
      replicas,
      serviceName: name,
      updateStrategy: { type: "OnDelete" },
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    },
  });
  await client.patch(
    StatefulSet,
    set,
    { merge: { status: { observedGeneration: 1, updateRevision: "a" } } },
    { subresource: "status" },
  );
  for (let ordinal = 0; ordinal < replicas; ordinal++) {
    const metadata = {
      name: `${name}-${ordinal}`,
      namespace: "default",
      labels: { ...labels, "statefulset.kubernetes.io/pod-name": `${name}-${ordinal}` },
    };
    const pod = await client.create(Pod, {
      metadata: withController(metadata, StatefulSet.resource, set.metadata),
      spec: { containers, nodeName: `node-${ordinal === 0 ? at : nodes - 1}` },
    });
    const status = { phase: "Running" as const, podIP: "127.0.0.1", conditions: [{ type: "Ready", status: "True" }] };
    await client.patch(Pod, pod, { merge: { status } }, { subresource: "status" });
  }
  const drain = { checkPeriod: "1h", http: { port, start: { path: `/${at}` } } };
  await client.create(StatefulRollout, { metadata: { name }, spec: { statefulSet: name, drain } });
}

/** From sending a cordon until the pod's hook is called. */
export async function cordon(): Promise<void> {
  const hooks = createServer(({ url }, response) => {
    hooks.emit(`${url}`);
    response.writeHead(202).end();
  });
  await once(hooks.listen(0, "127.0.0.1"), "listening");
  const { port } = hooks.address() as AddressInfo;
  const rows: { contender: Contender; size: string; times: number[]; peakMiB: number }[] = [];
  for (const [sets, replicas] of [
    [20, 3],
    [200, 30],
  ] as const) {
    await withPlane(async (plane) => {
      const { client } = plane;
      await define(client, StatefulRollout);
      await createNodes(client, sets + 1);
      await inParallel(sets, 16, (at) => createSet(client, at, replicas, sets + 1, port));
      for (const [turn, contender] of [cli, library].entries()) {
        const running = contender.start(plane, {
          flags: ["--controllers=rollout-controller"],
          calls: { addRollouts: {} },
        });
        await until(async () => (await client.list(StatefulRollout)).items.every(({ status }) => status));
        await sleep(3000);
        const times: number[] = [];
        for (let at = turn * TRIALS; at < (turn + 1) * TRIALS; at++) {
          const began = performance.now();
          await Promise.all([
            once(hooks, `/${at}`),
            client.patch(Node.select({}), { name: `node-${at}` }, { merge: { spec: { unschedulable: true } } }),
          ]);
          times.push(performance.now() - began);
          await sleep(200);
        }
        rows.push({ contender, size: `${sets} of ${replicas} pods`, times, ...usageOf(running.pid) });
        await running.stop();
      }
    });
  }
  hooks.close();
  printTable(
    "From a cordon to the first drain call",
    ["", "StatefulSets", "Time, ms", "Peak memory, MiB"],
    rows.map(({ contender, size, times, peakMiB }) => [contender.name, size, spread(times, 0), peakMiB.toFixed(0)]),
  );
  for (const { contender, size, times } of rows)
    printGoal(`${contender.name}, ${size}, against a 10 s loop`, PEER_LOOP / median(times), 10);
}
