/** Objects that the real server stores, and that the sandbox refuses. */
import protobuf from "protobufjs/minimal.js";
import { changed, Lease } from "trimtab";
import { addPools, PoolSet } from "trimtab/controllers";
import { expect, test } from "vitest";
import { operatorScene, Thing } from "../contract/operator/scene.ts";
import { recordingLog } from "../support/helpers.ts";
import { raw } from "../support/raw.ts";

const scene = operatorScene(true);
const DEEP = `${"[".repeat(9000)}1234567890123456789${"]".repeat(9000)}`;

async function createDeep({ resource: { apiVersion, kind, plural } }, name, spec) {
  const body = JSON.stringify({ apiVersion, kind, metadata: { name }, spec }).replace('"DEEP"', DEEP);
  const { code } = await raw(scene.client, "POST", `/apis/${apiVersion}/namespaces/${scene.namespace}/${plural}`, body);
  expect(code).toBe(201);
}

test.for([
  ["whole", Thing],
  ["selected", Thing.select({ spec: { deep: { inner: true } } })],
])("objects that nest 9,000 levels are listed, watched and reconciled like others, %s", async ([, view]) => {
  const seen = [];
  for (const name of ["a", "b"]) await createDeep(Thing, name, { deep: "DEEP" });
  const { manager } = await scene.run((manager) =>
    manager
      .controller(view, { when: changed(({ spec }) => spec) })
      .reconcile(({ metadata }) => void seen.push(metadata.name)),
  );
  await createDeep(Thing, "c", { deep: "DEEP" });
  await scene.client.create(Thing, { metadata: scene.named("d"), spec: {} });
  await scene.eventually(() => expect(seen.toSorted()).toEqual(["a", "b", "c", "d"]));
  await scene.client.patch(Thing.select({}), scene.named("a"), { merge: { metadata: { labels: { a: "b" } } } });
  await scene.eventually(() => expect(seen.slice(4)).toEqual(["a"]));
  expect(manager.problems()).toEqual([]);
});

test("a PoolSet that nests too deep is refused alone, in an Event", async () => {
  const log = recordingLog();
  await scene.cluster.load(PoolSet.definition());
  const spec = {
    pools: { nodeLabel: "zone" },
    workload: { spec: { template: { spec: { containers: [{ name: "a", image: "a" }] } } } },
    overrides: [{ selector: {}, patches: [{ op: "add", path: "/spec/x", value: "DEEP" }] }],
  };
  await createDeep(PoolSet, "deep", spec);
  await scene.run((manager) => addPools(manager), { log });
  await scene.eventually(async () =>
    expect(await scene.warnings()).toEqual(["InvalidSpec: spec: it nests deeper than the limit of 100 levels"]),
  );
  await scene.cluster.settle();
  expect(log.lines.filter(({ level }) => level === "error")).toEqual([]);
});

test("a time of any year is read from protobuf as the server writes it in JSON", async () => {
  const field = (number, ...parts) =>
    protobuf.Writer.create()
      .uint32(number * 8 + 2)
      .bytes(Buffer.concat(parts.map((it) => Buffer.from(it))))
      .finish();
  const SECONDS = [9e12, -9e12, 3e11, -7e10, -6e10, 9e12 + 86_399];
  const Renewals = Lease.select({ spec: { renewTime: true } }).where({ namespace: scene.namespace });
  let leases;
  await scene.run((manager) => {
    leases = manager.watch(Renewals);
  });
  for (const [at, seconds] of SECONDS.entries()) {
    const time = protobuf.Writer.create().uint32(8).int64(seconds).finish();
    const body = Buffer.concat([
      Buffer.from("k8s\0"),
      field(1, field(1, "coordination.k8s.io/v1"), field(2, "Lease")),
      field(2, field(1, field(1, `lease-${at}`)), field(2, field(4, time))),
    ]);
    const { status } = await scene.client.connection.transport.send({
      method: "POST",
      path: `/apis/coordination.k8s.io/v1/namespaces/${scene.namespace}/leases`,
      headers: { "content-type": "application/vnd.kubernetes.protobuf" },
      body,
      flow: "default",
      signal: AbortSignal.timeout(30_000),
    });
    expect(status).toBe(201);
  }
  const timesOf = (items) => items.map(({ spec }) => spec.renewTime);
  const inJson = timesOf((await scene.client.list(Lease.where({ namespace: scene.namespace }))).items);
  expect(inJson[0]).toBe("287168-08-24T16:00:00.000000Z");
  expect(timesOf((await scene.client.list(Renewals)).items)).toEqual(inJson);
  await scene.eventually(() => expect(timesOf(leases.list())).toEqual(inJson));
});
