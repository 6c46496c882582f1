import { ConfigMap } from "trimtab";
import { expect, test } from "vitest";
import { conditionsOf, puppet, virtualNode } from "../../../test/support/providers.ts";

const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const containers = (count, more) => ({ containers: many(count, (at) => ({ name: `c${at}`, image: "i", ...more })) });
const from = (name) => ({ configMapRef: { name, optional: true } });

test("a pod with 250 containers runs, and one with more fails with a small status and never reaches the provider", async () => {
  const provider = puppet();
  const { start, statusOf } = await virtualNode(provider);
  await start("most", containers(250));
  await start("more", containers(251));
  const [most, more] = [await statusOf("most"), await statusOf("more")];
  expect([most.phase, most.containerStatuses.length]).toEqual(["Running", 250]);
  expect(more).toMatchObject({ phase: "Failed", reason: "PodTooLarge", message: expect.stringContaining("251") });
  expect([more.containerStatuses, conditionsOf(more).Ready]).toEqual([undefined, "False"]);
  expect(provider.calls).not.toContain("create more");
});

test.for([
  ["250000 variables", containers(30, { envFrom: many(10, () => from("wide")) })],
  ["16 MiB of variables", containers(1, { envFrom: [{ ...from("wide"), prefix: "P".repeat(20_000) }] })],
  ["200 ConfigMaps and Secrets", containers(1, { envFrom: many(201, (at) => from(`absent-${at}`)) })],
])("a pod that asks for more than %s fails, and says so", async ([words, spec]) => {
  const { client, start, statusOf } = await virtualNode(puppet());
  const data = Object.fromEntries(many(1000, (at) => [`K${at}`, ""]));
  await client.create(ConfigMap, { metadata: { name: "wide" }, data });
  await start("a", spec);
  expect(await statusOf("a")).toMatchObject({ phase: "Failed", message: expect.stringContaining(words) });
});

test("a pod whose volumes would need more than 200 watches gets none", async () => {
  const { cluster, start, statusOf } = await virtualNode(puppet({ configChanged() {} }));
  const watches = cluster.inject("latency", { kind: ConfigMap, delay: 0 });
  await start("a", { volumes: many(201, (at) => ({ name: `v${at}`, configMap: { name: `c${at}` } })) });
  expect([(await statusOf("a")).reason, watches.hits]).toEqual(["PodTooLarge", 0]);
});
