import { connect, Deployment, formatTime, HorizontalPodAutoscaler as HPA, Namespace } from "trimtab";
import { Autoscaler } from "trimtab/controllers";
import { expect, test } from "vitest";
import { setUp } from "../../../test/support/autoscaler-sandbox.ts";
import { prepareTarget } from "../../../test/support/autoscaling.ts";
import { writesOf } from "../../../test/support/helpers.ts";
import { kcmStandIn } from "../../../test/support/kcm-stand-in.ts";

const DOWN = ["horizontal-pod-autoscaler-controller stands down, because kube-controller-manager is doing this job"];

async function besideKcm() {
  const fixture = await setUp();
  const kcm = await kcmStandIn(fixture.cluster);
  await kcm.start().then(() => fixture.cluster.advance("1m"));
  const conditions = [{ type: "AbleToScale", status: "True", message: "theirs" }];
  return {
    ...fixture,
    kcm,
    syncAsKcm: (name) =>
      kcm.client.patch(HPA, { name }, { merge: { status: { conditions } } }, { subresource: "status" }),
    problems: () => fixture.operator.manager.problems(),
    async restart() {
      fixture.operator.crash({ restartAfter: "1s" });
      await fixture.cluster.advance("2s");
    },
  };
}

test("it leaves HPAs to a rival, before and after a restart, and still serves Autoscalers", async () => {
  const { cluster, add, following, syncAsKcm, sizeOf, problems, restart } = await besideKcm();
  await add(HPA, "a", following(10, "12"));
  await cluster.advance("16s").then(() => syncAsKcm("a"));
  const writes = writesOf(cluster, "horizontal");
  await cluster.advance("1h");
  expect([problems(), writes]).toEqual([DOWN, []]);
  await restart();
  expect([problems(), writes]).toEqual([DOWN, []]);
  await add(Autoscaler, "b", following(10, "12"));
  expect([await sizeOf("a"), await sizeOf("b")]).toEqual([10, 12]);
});

test("a rival that had been quiet is found when it rewrites our status", async () => {
  const { cluster, add, following, syncAsKcm, problems } = await besideKcm();
  await add(HPA, "a", following(10, "10"));
  await cluster.advance("10s").then(() => syncAsKcm("a"));
  await cluster.advance("1h");
  expect(problems()).toEqual(DOWN);
});

test("a status is written while a rescale waits, for a rival that is content to rewrite", async () => {
  const { cluster, client, add, following, sizeOf } = await besideKcm();
  await add(HPA, "a", following(4, "8"));
  await cluster.advance("5s");
  expect([await sizeOf("a"), (await client.get(HPA, { name: "a" })).status.currentReplicas]).toEqual([4, 4]);
});

test("a rival of another name keeps it from scaling for as long as that rewrites our status", async () => {
  const { cluster, client, add, following, sizeOf, problems } = await besideKcm();
  const other = await connect({ name: "cloud-hpa", transport: client.connection.transport, clock: cluster.clock });
  const status = { conditions: [{ type: "AbleToScale", status: "True", message: "theirs" }] };
  const said = new Set();
  await add(HPA, "a", following(4, "8"));
  for (let syncs = 0; syncs < 40; syncs++) {
    await cluster.advance("15s");
    await other.patch(HPA, { name: "a" }, { merge: { status } }, { subresource: "status" });
    for (const problem of problems()) said.add(problem);
  }
  expect([await sizeOf("a"), [...said]]).toEqual([4, [DOWN[0].replace("kube-controller-manager", "cloud-hpa")]]);
  await cluster.advance("2m");
  expect([await sizeOf("a"), problems()]).toEqual([8, []]);
});

test("a forged Event that outvotes no one delays the first rescale by less than two minutes", async () => {
  const { cluster, kcm, add, following, sizeOf, problems } = await besideKcm();
  await kcm.event("horizontal-pod-autoscaler", "FailedGetScale", { kind: "HorizontalPodAutoscaler", name: "t" });
  await cluster.advance("5s").then(() => add(HPA, "a", following(4, "8")));
  expect(problems()).toEqual(DOWN);
  await cluster.advance("2m");
  expect([await sizeOf("a"), problems()]).toEqual([8, []]);
});

test("after a hand-over it scales, and scales nothing down for a whole window", async () => {
  const { cluster, client, kcm, api, add, following, syncAsKcm, sizesAfter, problems } = await besideKcm();
  await add(HPA, "a", following(4, "5"));
  expect(await sizesAfter("19s", "2s")).toEqual([4, 5]);
  await kcm.start().then(() => cluster.advance("5s"));
  await syncAsKcm("a");
  await client.patch(Deployment, { name: "a" }, { merge: { spec: { replicas: 20 } } });
  api.values.a = ["2"];
  await cluster.advance("1h").then(kcm.start);
  expect([await sizesAfter("5m", "1m"), problems()]).toEqual([[20, 2], []]);
});

test("a tenant who forges the rival's marks in its own namespace stops no one", async () => {
  const { cluster, client, kcm, api, add, following, problems, restart } = await besideKcm();
  await add(HPA, "a", following(10, "10"));
  await client.create(Namespace, { metadata: { name: "tenant" } });
  const hpa = await client.create(HPA, await prepareTarget(client, api, "t", following(1, "1"), "tenant"));
  await cluster.advance("1m");
  const forged = {
    manager: "kube-controller-manager",
    operation: "Update",
    subresource: "status",
    apiVersion: "autoscaling/v2",
    time: formatTime(cluster.clock.now()),
    fieldsType: "FieldsV1",
    fieldsV1: { "f:status": { "f:lastScaleTime": {} } },
  };
  await client.patch(HPA, hpa, { merge: { metadata: { managedFields: [forged] } } });
  await kcm.event("horizontal-pod-autoscaler", "FailedGetScale", { kind: hpa.kind, namespace: "tenant", name: "t" });
  await cluster.advance("1m");
  expect(problems()).toEqual([]);
  await restart();
  expect(problems()).toEqual([]);
});
