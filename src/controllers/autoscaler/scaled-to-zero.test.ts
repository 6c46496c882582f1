import { Deployment, HorizontalPodAutoscaler } from "trimtab";
import { Autoscaler } from "trimtab/controllers";
import { expect, test } from "vitest";
import { setUp } from "../../../test/support/autoscaler-sandbox.ts";
import { prepareTarget } from "../../../test/support/autoscaling.ts";

const a = { name: "a" };

/** The sandbox, like a server without the feature gate, lets only an Autoscaler have `minReplicas: 0`. */
async function setUpForZero(settings) {
  const fixture = await setUp({ downscaleStabilization: 0, ...settings });
  const { client, api, add, following, stateOf } = fixture;
  return {
    ...fixture,
    start: (replicas, value) => add(Autoscaler, "a", following(replicas, value, { minReplicas: 0, behavior: {} })),
    setByHand: (replicas) => client.patch(Deployment, a, { merge: { spec: { replicas } } }),
    zeroState: () => stateOf(Autoscaler, "a", "ScaledToZero"),
    async createWithStatus(kind, status, minReplicas = 0) {
      const draft = await prepareTarget(client, api, "a", following(0, "3", { minReplicas }));
      fixture.operator.crash({ restartAfter: "1s" });
      await client.patch(kind, await client.create(kind, draft), { merge: { status } }, { subresource: "status" });
      return draft;
    },
  };
}

const condition = (type, status, reason) => ({
  type,
  status,
  reason,
  message: "",
  lastTransitionTime: "2026-01-01T00:00:00Z",
});

test("a target that the autoscaler scaled to 0 is scaled up again, also after a restart", async () => {
  const { start, api, sizesAfter, zeroState, operator } = await setUpForZero();
  await start(2, "0");
  expect(await zeroState()).toMatchObject({ status: "True", reason: "ScaledToZero" });
  operator.crash({ restartAfter: "1s" });
  api.values.a = ["3"];
  expect(await sizesAfter(0, "1m")).toEqual([0, 3]);
  expect(await zeroState()).toMatchObject({ status: "False", reason: "NotScaledToZero" });
});

test.for([
  ["before its first sync", 0, "3"],
  ["after a rescale", 1, "3"],
  ["when it has never been rescaled", 3, "3"],
  ["while its metric fails", 3, "unreadable"],
])("a target that is set to 0 by hand %s stays there, and shows no metrics", async ([, replicas, value]) => {
  const { client, api, start, setByHand, sizesAfter, stateOf } = await setUpForZero();
  await start(replicas, value);
  await setByHand(0);
  api.values.a = ["3"];
  expect(await sizesAfter("1m")).toEqual([0]);
  expect((await stateOf(Autoscaler, "a")).reason).toBe("ScalingDisabled");
  expect((await client.get(Autoscaler, a)).status.currentMetrics).toBeUndefined();
});

test("a target that is woken by hand and then set to 0 by hand stays there", async () => {
  const { api, start, setByHand, sizesAfter } = await setUpForZero();
  await start(2, "0");
  api.values.a = ["3"];
  await setByHand(3);
  await sizesAfter("15s");
  await setByHand(0);
  expect(await sizesAfter("1m")).toEqual([0]);
});

test("a target that is set to 0 by hand just as the autoscaler does so stays there", async () => {
  const { api, start, setByHand, sizesAfter } = await setUpForZero();
  api.latency = 1000;
  await start(2, "0");
  await setByHand(0);
  await sizesAfter("2s");
  api.values.a = ["3"];
  expect(await sizesAfter("1m")).toEqual([0]);
});

test("raising minReplicas wakes a target that the autoscaler scaled to 0", async () => {
  const { client, start, sizesAfter } = await setUpForZero();
  await start(2, "0");
  await client.patch(Autoscaler, a, { merge: { spec: { minReplicas: 1 } } });
  expect(await sizesAfter(0)).toEqual([1]);
});

test.for(["crash", "lost-reply"])("a %s at the write that scales to 0 does not strand the target", async (fault) => {
  const { cluster, api, start, sizesAfter } = await setUpForZero();
  cluster.inject(fault, {
    kind: Deployment,
    verbs: ["update"],
    times: 1,
    ...(fault === "crash" && { moment: "after" }),
  });
  await start(2, "0");
  expect(await sizesAfter(0)).toEqual([0]);
  api.values.a = ["3"];
  expect(await sizesAfter("2m")).toEqual([3]);
});

test.for([
  ["had just scaled it to 0", 2, "SucceededRescale", "True", "ValidMetricFound", 3],
  ["was watching its metric", 0, "ReadyForNewScale", "True", "ValidMetricFound", 3],
  ["could not read its metric", 0, "SucceededGetScale", "False", "FailedGetExternalMetric", 3],
  ["had left it alone", 0, "SucceededGetScale", "False", "ScalingDisabled", 0],
])("a target at 0 whose older controller %s is treated as before", async (given) => {
  const [, currentReplicas, able, isActive, active, size] = given;
  const { createWithStatus, sizesAfter } = await setUpForZero();
  await createWithStatus(Autoscaler, {
    currentReplicas,
    desiredReplicas: 0,
    currentMetrics: [{ type: "" }],
    conditions: [condition("AbleToScale", "True", able), condition("ScalingActive", isActive, active)],
  });
  expect(await sizesAfter("1m")).toEqual([size]);
});

test("an Autoscaler takes over a target that an HPA scaled to 0", async () => {
  const { cluster, client, createWithStatus, sizesAfter } = await setUpForZero({ kinds: "Autoscaler" });
  const conditions = [condition("ScaledToZero", "True", "ScaledToZero")];
  const draft = await createWithStatus(HorizontalPodAutoscaler, { desiredReplicas: 0, conditions }, 1);
  await client.create(Autoscaler, { ...draft, spec: { ...draft.spec, minReplicas: 0 } });
  await cluster.advance("1m");
  await client.delete(HorizontalPodAutoscaler, a);
  expect(await sizesAfter(0)).toEqual([3]);
});

test("an Autoscaler forgets an older controller's scaling to 0 once that has scaled the target up again", async () => {
  const { cluster, client, createWithStatus, zeroState } = await setUpForZero({ kinds: ["Autoscaler"] });
  const conditions = [{ type: "AbleToScale", status: "True", reason: "SucceededRescale" }];
  const draft = await createWithStatus(HorizontalPodAutoscaler, { desiredReplicas: 0, conditions }, 1);
  await client.create(Autoscaler, draft).then(() => cluster.advance("1m"));
  expect((await zeroState()).status).toBe("True");
  await client.patch(
    HorizontalPodAutoscaler,
    a,
    { merge: { status: { desiredReplicas: 3 } } },
    { subresource: "status" },
  );
  await cluster.advance("1s");
  expect((await zeroState()).status).toBe("False");
});
