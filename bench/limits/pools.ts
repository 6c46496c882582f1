import { type Client, Deployment, Namespace, Node } from "trimtab";
import { PoolSet } from "trimtab/controllers";
import type { ControlPlane } from "trimtab/testing";
import { createNodes, inParallel } from "../fixtures.ts";
import { define, until } from "../plane.ts";
import { many } from "./many.ts";
import type { LimitCase } from "./play.ts";

const flags = ["--controllers=pool-controller"];
/** How long another namespace's PoolSet may wait for its workload. */
const LONGEST_WAIT_MS = 10_000;

const Summary = PoolSet.select({ status: { observedGeneration: true, updatedPools: true, conditions: true } });

const named = (count: number, prefix = "p") => ({ nodeLabel: "pool", names: many(count, (at) => `${prefix}${at}`) });
const running = (container: object = {}) => ({
  spec: { template: { spec: { containers: [{ name: "main", image: "app:1", ...container }] } } },
});
const withEnv = (count: number, length: number) =>
  running({ env: many(count, (at) => ({ name: `V${at}`, value: "x".repeat(length) })) });
const scaling = (count: number) => many(count, () => ({ op: "add", path: "/spec/replicas", value: 0 }));

const prepare = ({ client }: ControlPlane): Promise<void> => define(client, PoolSet);

/** Not by server-side apply, which takes the server minutes for the longest lists. */
async function apply(client: Client, name: string, spec: object, namespace = "default"): Promise<void> {
  const found = await client.find(Summary, { name, namespace });
  if (found) await client.patch(Summary, found, { json: [{ op: "replace", path: "/spec", value: spec }] });
  else await client.create(Summary, { metadata: { name, namespace }, spec: spec as never });
}

/** Resolves when that many pools are up to date, or the spec is refused with these words. Throws at any other refusal. */
async function settle(client: Client, name: string, outcome: number | string): Promise<void> {
  await until(async () => {
    const { metadata, status } = await client.get(Summary, { name });
    if (status?.observedGeneration !== metadata.generation) return false;
    const { reason, message = "" } = status?.conditions?.[0] ?? {};
    if (typeof outcome === "string" && message.includes(outcome)) return true;
    if (typeof outcome === "string" || reason !== "Progressing") throw new Error(`${name} is ${reason}: ${message}`);
    return status?.updatedPools === outcome;
  }, 3000);
}

/** Applies each spec in turn, once the one before has had its outcome. */
function poolSet(name: string, ...steps: [spec: object, outcome: number | string][]): LimitCase {
  return {
    name,
    flags,
    prepare,
    async load({ plane: { client } }) {
      for (const [spec, outcome] of steps) {
        await apply(client, "large", spec);
        await settle(client, "large", outcome);
      }
    },
  };
}

const neighbours: LimitCase = {
  name: "10 PoolSets of 2,000 pools, while another namespace's waits under 10 s",
  flags,
  prepare,
  async load({ plane: { client } }) {
    await client.create(Namespace, { metadata: { name: "other" } });
    await inParallel(10, 10, (at) => apply(client, `large-${at}`, { pools: named(2000), workload: running() }));
    await until(() => client.find(Deployment, { name: "large-0-p0" }));
    for (const name of ["a", "b", "c"]) {
      const began = performance.now();
      await apply(client, name, { pools: named(1), workload: running() }, "other");
      await until(() => client.find(Deployment, { name: `${name}-p0`, namespace: "other" }));
      const waited = performance.now() - began;
      if (waited > LONGEST_WAIT_MS) throw new Error(`another namespace's PoolSet waited ${waited.toFixed(0)} ms`);
    }
  },
};

const nodeChanges: LimitCase = {
  name: "500 PoolSets, while each of 2,000 nodes changes its zone",
  flags,
  async prepare(plane) {
    await prepare(plane);
    await createNodes(plane.client, 2000);
  },
  async load({ plane: { client } }) {
    const zone = "topology.kubernetes.io/zone";
    const pools = { nodeLabel: zone, selector: { matchLabels: { [zone]: "new" } } };
    await inParallel(500, 8, (at) => apply(client, `set-${at}`, { pools, workload: running() }));
    const merge = { metadata: { labels: { [zone]: "new" } } };
    await inParallel(2000, 16, (at) => client.patch(Node.select({}), { name: `node-${at}` }, { merge }));
    await until(async () => (await client.list(Deployment.select({}))).items.length === 500, 1000);
  },
};

export const poolLimits: LimitCase[] = [
  poolSet(
    "2,000 pools of 24 KiB, made and then changed",
    [{ pools: named(2000), workload: withEnv(200, 10) }, 2000],
    [{ pools: named(2000), workload: withEnv(200, 11) }, 2000],
  ),
  poolSet("96 pools of 512 KiB in small values", [{ pools: named(96), workload: withEnv(4700, 1) }, 96]),
  poolSet(
    "96 pools of 512 KiB in text, swapped for others twice",
    [{ pools: named(96, "a"), workload: withEnv(1, 515_000) }, 96],
    [{ pools: named(96, "b"), workload: withEnv(1, 515_000) }, 96],
    [{ pools: named(96, "c"), workload: withEnv(1, 515_000) }, "until fewer are leaving"],
  ),
  poolSet("96 pools with 3,200 patches each", [
    { pools: named(96), workload: running(), overrides: many(32, () => ({ selector: {}, patches: scaling(100) })) },
    96,
  ]),
  poolSet("2,000 pools and 2,000 overrides, with selectors of 768 KiB in a spec of 2 MiB", [
    {
      pools: named(2000),
      workload: running(),
      overrides: many(2000, (at) => ({
        selector: { matchExpressions: [{ key: "pool", operator: "In", values: [`p${at}`, "x", "y"] }] },
        patches: scaling(3),
      })),
    },
    2000,
  ]),
  poolSet(
    "Far past the limits: 12 million patches, 16 GB by placeholders, 400,000 values, 50,000 selector keys",
    [
      { pools: named(2000), workload: running(), overrides: many(60, () => ({ selector: {}, patches: scaling(100) })) },
      "may have 512 KiB",
    ],
    [
      {
        pools: named(2000, "p".repeat(59)),
        workload: running(),
        overrides: [{ selector: {}, patches: [{ op: "add", path: "/spec/x", value: "{{pool}}".repeat(130_000) }] }],
      },
      "may have 512 KiB",
    ],
    [{ pools: named(1), workload: running({ args: many(400_000, () => 0) }) }, "limit of 2048 KiB"],
    [
      {
        pools: named(1),
        workload: running(),
        overrides: [{ selector: { matchLabels: Object.fromEntries(many(50_000, (at) => [`k${at}`, "v"])) } }],
      },
      "the selectors",
    ],
  ),
  poolSet("A spec with 18,000 faults that the server does not check", [
    {
      pools: named(1),
      workload: running(),
      overrides: many(180, () => ({ selector: {}, patches: many(100, () => ({ op: "add", path: "/spec" })) })),
    },
    "add and replace need it",
  ]),
  neighbours,
  nodeChanges,
];
