import { setTimeout as sleep } from "node:timers/promises";
import { type Client, Deployment } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import type { ControlPlane } from "trimtab/testing";
import { type Contender, cli, library, usageOf } from "./contenders.ts";
import { createNodes } from "./fixtures.ts";
import { define, patient, until, withPlane } from "./plane.ts";
import { printTable } from "./report.ts";

const JOB = { flags: ["--controllers=pool-controller"], calls: { addPools: {} } };
const Counts = PoolSet.select({ status: { observedGeneration: true, updatedPools: true } });

const specWith = (image: string) => ({
  pools: { nodeLabel: "kubernetes.io/hostname" },
  workload: { spec: { template: { spec: { containers: [{ name: "web", image }] } } } },
  overrides: [
    {
      selector: {},
      patches: [{ op: "add" as const, path: "/spec/template/spec/containers/0/args", value: ["{{pool}}"] }],
    },
  ],
});

/** The server's own count, of all that this controller writes. */
async function writesSoFar(client: Client): Promise<number> {
  const lines = (await client.request<string>("/metrics", { headers: { accept: "text/plain" } })).split("\n");
  const pattern =
    /^apiserver_request_total\{.*resource="(poolsets|deployments|controllerrevisions)".*verb="(POST|PUT|PATCH|APPLY|DELETE)"/;
  return lines.filter((line) => pattern.test(line)).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

async function play(plane: ControlPlane, contender: Contender, count: number): Promise<string[]> {
  const { client } = plane;
  await define(client, PoolSet);
  await createNodes(client, count);
  // The real Deployment controller, so that each workload's status changes too.
  const kcm = plane.startControllerManager(["--controllers=deployment", "--kube-api-qps=500", "--kube-api-burst=500"]);
  let running = contender.start(plane, JOB);
  await sleep(3000);
  const cells: string[] = [];
  for (const image of ["web:1", "web:2"]) {
    const [began, before] = [performance.now(), usageOf(running.pid).cpuSeconds];
    const { metadata } = await client.apply(Counts, { metadata: { name: "web" }, spec: specWith(image) });
    for await (const { object } of patient(client).watch(Counts, metadata)) {
      if (object.status?.observedGeneration === metadata.generation && object.status?.updatedPools === count) break;
    }
    const seconds = (performance.now() - began) / 1000;
    const Observed = Deployment.select({ status: { observedGeneration: true } });
    await until(
      async () =>
        (await client.list(Observed)).items.every((it) => it.status?.observedGeneration === it.metadata.generation),
      1000,
    );
    const cpu = usageOf(running.pid).cpuSeconds - before;
    cells.push(seconds.toFixed(2), `${((1000 * seconds) / count).toFixed(1)}, ${((1000 * cpu) / count).toFixed(1)}`);
  }
  await kcm.stop();
  await sleep(2000 + 4 * count);
  const { peakMiB } = usageOf(running.pid);
  const settled = await writesSoFar(client);
  await running.stop();
  running = contender.start(plane, JOB);
  await sleep(10_000);
  const writes = (await writesSoFar(client)) - settled;
  await running.stop();
  if (settled < count) throw new Error("the server's count of writes was not found");
  return [contender.name, `${count}`, ...cells, peakMiB.toFixed(0), `${writes}`];
}

export async function pools(): Promise<void> {
  const rows: string[][] = [];
  for (const count of [50, 500, 2000]) {
    for (const contender of [cli, library]) rows.push(await withPlane((plane) => play(plane, contender, count)));
  }
  const each = "ms for each pool: time, CPU";
  printTable(
    "One Deployment for each pool",
    ["", "Pools", "Create, s", each, "Update, s", each, "Peak memory, MiB", "Writes once settled"],
    rows,
  );
}
