import fc from "fast-check";
import { Deployment, Event, HorizontalPodAutoscaler, Pod, ReplicaSet, withController } from "trimtab";
import { Autoscaler, addAutoscaler } from "trimtab/controllers";
import { describe, expect, test } from "vitest";
import { setUp } from "../../../test/support/autoscaler-sandbox.ts";
import { CASES, METRICS, prepareTarget, times } from "../../../test/support/autoscaling.ts";
import { conditionOf, metric, recordingLog, sandbox, warningsOf, writesOf } from "../../../test/support/helpers.ts";
import { workloadSpec } from "../../../test/support/objects.ts";
import { History } from "./history.ts";
import { requestOf } from "./pods.ts";
import { PodTally } from "./proposals.ts";

const HPA = HorizontalPodAutoscaler;
const { external } = METRICS;

describe.each([
  ["an HPA", HPA],
  ["an Autoscaler", Autoscaler],
])("%s", (_name, kind) => {
  test("comes to the right size in every case, says why, and then writes nothing", async () => {
    const { cluster, client, add, sizeOf } = await setUp({ downscaleStabilization: 0 });
    const cases = Object.entries(CASES).filter(([, { isRealOnly }]) => !isRealOnly);
    for (const [name, given] of cases) await add(kind, name, given);
    await cluster.advance("1m");
    for (const [name, { to, active = "ValidMetricFound", limited, shows }] of cases) {
      const scaler = await client.get(kind, { name });
      expect([name, await sizeOf(name), conditionOf(scaler, "ScalingActive").reason]).toEqual([name, to, active]);
      if (limited) expect(conditionOf(scaler, "ScalingLimited")).toMatchObject({ status: "True", reason: limited });
      if (shows) expect(Object.values(scaler.status.currentMetrics[0]).find((it) => it.current).current).toEqual(shows);
    }
    const writes = writesOf(cluster, "horizontal");
    await cluster.advance("2m");
    expect(writes).toEqual([]);
  });

  test.each([
    [undefined, [4, 8, 16, 20]],
    [{}, [5, 10, 20, 20]],
  ])("with behavior %j, grows from 1 to 20 by %j", async (behavior, sizes) => {
    const { add, following, sizesAfter } = await setUp({ syncPeriod: "16s" });
    await add(kind, "a", following(1, "20", { behavior }));
    expect(await sizesAfter(0, "16s", "16s", "16s")).toEqual(sizes);
  });

  test("shrinks only as far as every proposal of the last 5 min allows", async () => {
    const { add, api, following, sizesAfter, stateOf } = await setUp({ syncPeriod: "10s" });
    await add(kind, "a", following(10, "10"));
    api.values.a = ["7"];
    await sizesAfter("60s");
    api.values.a = ["4"];
    expect(await sizesAfter("230s")).toEqual([10]);
    expect((await stateOf(kind, "a", "AbleToScale")).reason).toBe("ScaleDownStabilized");
    expect(await sizesAfter("20s", "60s")).toEqual([7, 4]);
  });

  test("can have its own period and tolerance, so that 88 replicas become 89", async () => {
    const { add, api, sizesAfter } = await setUp();
    const own =
      kind === HPA
        ? { annotations: { "trimtab.dev/sync-period": "2s", "trimtab.dev/tolerance": "0.005" } }
        : { spec: { syncPeriod: "2s", tolerance: 0.005 } };
    await add(
      kind,
      "a",
      { pods: [{}], replicas: 88, metrics: [external("a", { averageValue: "1" })], values: ["88"] },
      own,
    );
    api.values.a = ["89"];
    expect(await sizesAfter("1s", "1s")).toEqual([88, 89]);
  });
});

test("a policy as long as the period allows a step at each sync, though a write takes time", async () => {
  const { cluster, add, following, sizesAfter } = await setUp();
  cluster.inject("latency", { kind: Deployment, verbs: ["update"], delay: 5 });
  await add(HPA, "a", following(1, "99", { behavior: {} }));
  expect(await sizesAfter("1s", "15s", "15s", "15s")).toEqual([5, 10, 20, 40]);
});

test("a Value above its target never scales down for want of ready pods, nor one below it up for a surge", async () => {
  const { cluster, add, sizeOf } = await setUp({ downscaleStabilization: 0 });
  const pods = { high: [...times(3, {}), ...times(7, { ready: false })], low: times(13, {}) };
  for (const [name, value] of [
    ["high", "150"],
    ["low", "85"],
  ]) {
    await add(HPA, name, {
      pods: pods[name],
      replicas: 10,
      metrics: [external(name, { value: "100" })],
      values: [value],
    });
  }
  await cluster.advance("1m");
  expect([await sizeOf("high"), await sizeOf("low")]).toEqual([10, 10]);
});

test("a metric that the server accepts and we cannot read fails alone", async () => {
  const { add, sizeOf } = await setUp();
  const odd = external("x", { value: "1" });
  odd.external.metric.selector = { matchLabels: { queue: "a/b" } };
  const gpu = {
    type: "Resource",
    resource: { name: "example.com/gpu", target: { type: "Utilization", averageUtilization: 1 } },
  };
  await add(HPA, "a", { ...CASES.above, metrics: [odd, gpu, METRICS.cpuAt(50)] });
  expect(await sizeOf()).toBe(6);
});

test("a slow sync does not rescale for an autoscaler that has gone meanwhile", async () => {
  const { client, add, api, sizesAfter } = await setUp();
  api.latency = 5000;
  await add(Autoscaler, "a", CASES.above);
  await client.delete(Autoscaler, { name: "a" });
  expect(await sizesAfter("1m")).toEqual([4]);
});

test("a policy lets it take another step when its period is over", async () => {
  const { add, following, sizesAfter } = await setUp();
  const policies = [
    { type: "Pods", value: 4, periodSeconds: 60 },
    { type: "Percent", value: 10, periodSeconds: 60 },
  ];
  await add(HPA, "a", following(80, "10", { behavior: { scaleDown: { stabilizationWindowSeconds: 0, policies } } }));
  expect(await sizesAfter(0, "45s", "15s")).toEqual([72, 72, 64]);
});

test("a restart holds scale-down for a whole window, and an edit is acted on at once", async () => {
  const { client, add, following, sizesAfter, operator } = await setUp();
  await add(HPA, "a", following(10, "2"));
  await sizesAfter("4m");
  operator.crash({ restartAfter: "1s" });
  expect(await sizesAfter("4m")).toEqual([10]);
  await client.patch(HPA, { name: "a" }, { merge: { spec: { maxReplicas: 8 } } });
  expect(await sizesAfter(0, "80s")).toEqual([8, 2]);
});

test("a huge metric scales to the maximum, and at 0 replicas the whole value is shown", async () => {
  const { client, add, following, sizesAfter, api } = await setUp({ downscaleStabilization: 0 });
  await add(Autoscaler, "a", following(1, "0", { minReplicas: 0, maxReplicas: 4 }));
  await sizesAfter("15s");
  api.values.a = ["9E"];
  expect(await sizesAfter(0, "15s")).toEqual([0, 4]);
  expect((await client.get(Autoscaler, { name: "a" })).status.currentMetrics[0].external.current).toEqual({
    averageValue: "9E",
  });
  api.values.a = ["-5"];
  expect(await sizesAfter("15s")).toEqual([0]);
});

test("a failed metric holds scale-down, and the condition says so and names it", async () => {
  const { client, add, stateOf, operator } = await setUp();
  await add(HPA, "a", CASES["held-down"]);
  expect((await stateOf(HPA, "a")).message).toMatch(/^scale-down is held .*spec.metrics\[0\] \(absent\)/);
  expect((await client.get(HPA, { name: "a" })).status.currentMetrics[0]).toEqual({ type: "" });
  expect((await warningsOf(client, "a")).map((it) => it.split(":")[0]).sort()).toEqual([
    "FailedComputeMetricsReplicas",
    "FailedGetExternalMetric",
  ]);
  expect(
    await metric(operator.manager, "horizontal_pod_autoscaler_controller_reconciliations_total", { error: "internal" }),
  ).toBe(1);
});

test("a metrics API that hangs costs only its own autoscalers, and each keeps its period", async () => {
  const { cluster, add, api, stateOf } = await setUp();
  api.latencyOf = (path) => (path.includes("external") ? 3_600_000 : 100);
  for (let at = 0; at < 40; at++) await add(HPA, `slow${at}`, { pods: [{}], metrics: [external("x", { value: "1" })] });
  await add(HPA, "a", CASES["just-within"]);
  await cluster.advance("50s");
  const askedAt = api.asked.filter(({ url }) => url.endsWith("app%3Da")).map(({ at }) => (at - api.asked[0].at) / 1000);
  expect(askedAt).toEqual([0, 15, 30, 45]);
  expect((await stateOf(HPA, "slow0")).message).toContain("in 10s");
});

describe("two autoscalers", () => {
  test("that read one pod both stop, until one is deleted", async () => {
    const { cluster, client, add, stateOf } = await setUp();
    const { spec } = await add(HPA, "a", { pods: times(2, { cpu: "50m" }) });
    await client.create(HPA, { metadata: { name: "b" }, spec });
    await cluster.advance("15s");
    expect(await stateOf(HPA, "a")).toMatchObject({
      reason: "AmbiguousSelector",
      message: expect.stringContaining("Autoscaler b"),
    });
    expect((await stateOf(HPA, "b")).reason).toBe("AmbiguousSelector");
    await client.delete(HPA, { name: "b" });
    await cluster.advance("15s");
    expect((await stateOf(HPA, "a")).reason).toBe("ValidMetricFound");
  });

  test.each([["Autoscaler"], ["hpa,autoscaler"]])(
    "with kinds %s, an Autoscaler stands back while an HPA names its target",
    async (kinds) => {
      const { cluster, client, add, api, stateOf, sizesAfter } = await setUp({ kinds });
      const { spec } = await add(Autoscaler, "a", { pods: times(2, { cpu: "50m" }) });
      await client.create(HPA, { metadata: { name: "h" }, spec: { ...spec, maxReplicas: 3 } });
      await cluster.advance(0);
      expect(await stateOf(Autoscaler, "a")).toMatchObject({ status: "False", reason: "TargetHasHPA" });
      expect((await stateOf(HPA, "h"))?.reason).toBe(kinds === "Autoscaler" ? undefined : "ValidMetricFound");
      api.usage.a["a-0"] = { main: { cpu: "150m" } };
      expect(await sizesAfter("1m")).toEqual([kinds === "Autoscaler" ? 2 : 3]);
      await client.delete(HPA, { name: "h" });
      expect(await sizesAfter(0)).toEqual([4]);
    },
  );
});

test("selection by ownership leaves out a stranger with the same labels", async () => {
  const { cluster, client, api, stateOf, sizesAfter } = await setUp();
  const stranger = { cpu: "1m", spec: { containers: [{ name: "main", image: "i" }] } };
  const draft = await prepareTarget(client, api, "a", { pods: [{ cpu: "100m" }, stranger], replicas: 1 });
  const under = (kind, owner) => withController({ namespace: "default" }, kind.resource, owner.metadata);
  const set = await client.create(ReplicaSet, {
    metadata: { name: "rs", ...under(Deployment, await client.get(Deployment, { name: "a" })) },
    spec: workloadSpec("a"),
  });
  await client.patch(Pod, { name: "a-0" }, { merge: { metadata: under(ReplicaSet, set) } });
  await client.create(Autoscaler, draft);
  await cluster.advance(0);
  expect((await stateOf(Autoscaler, "a")).message).toContain("pod a-1 has no cpu request");
  await client.patch(Autoscaler, draft, { merge: { spec: { podSelection: "Ownership" } } });
  expect(await sizesAfter(0)).toEqual([2]);
});

test("a bad one gets a condition and a Warning that name the field, and the others carry on", async () => {
  const { client, add, sizeOf } = await setUp();
  const bad = {
    period: [Autoscaler, { spec: { syncPeriod: "5" } }, 'spec.syncPeriod: got "5", expected a duration'],
    bounds: [Autoscaler, { spec: { minReplicas: 500 } }, "spec.maxReplicas: it must not be less"],
    zero: [Autoscaler, { spec: { minReplicas: 0 } }, "spec.minReplicas: 0 needs an Object or External"],
    source: [Autoscaler, { spec: { metrics: [{ type: "Pods" }] } }, "spec.metrics[0].pods: type Pods needs it"],
    amount: [
      Autoscaler,
      { spec: { metrics: [external("x", { value: "lots" })] } },
      'spec.metrics[0].external.target.value: got "lots"',
    ],
    annotation: [HPA, { annotations: { "trimtab.dev/tolerance": "5%" } }, 'trimtab.dev/tolerance"]: got "5%"'],
    target: [
      HPA,
      { spec: { scaleTargetRef: { kind: "Deployment", name: "x" } } },
      "spec.scaleTargetRef: the cluster has no kind",
    ],
    node: [
      HPA,
      { spec: { scaleTargetRef: { kind: "Node", name: "x" } } },
      "spec.scaleTargetRef: a Node is in no namespace",
    ],
  };
  for (const [name, [kind, change, words]] of Object.entries(bad)) {
    await add(kind, name, CASES.above, change);
    const { status } = await client.get(kind, { name });
    expect([await sizeOf(name), status.conditions[0].message, ...(await warningsOf(client, name))]).toEqual([
      4,
      ...times(2, expect.stringContaining(words)),
    ]);
  }
  await add(HPA, "a", CASES.above);
  const rescales = (await client.list(Event)).items.filter(({ reason }) => reason === "SuccessfulRescale");
  expect(rescales).toMatchObject([
    { message: expect.stringContaining("New size: 6"), source: { component: "horizontal-pod-autoscaler" } },
  ]);
});

test("a metric's name stays one part of the path, and a Namespace is always its own", async () => {
  const { add, api } = await setUp();
  await add(HPA, "a", {
    pods: [{}],
    metrics: [external("a?b#c", { value: "1" }), METRICS.ofObject("Namespace", "m", { value: "1" })],
  });
  expect(api.asked.map(({ url }) => url.split("/namespaces/")[1]).sort()).toEqual([
    "default/a%3Fb%23c",
    "default/metrics/m",
  ]);
});

test("a conflict on the scale is retried, and after five it says so", async () => {
  const { cluster, add, sizeOf, stateOf } = await setUp();
  for (const [name, conflicts] of [
    ["a", 4],
    ["b", 5],
  ]) {
    cluster.inject("conflict", { kind: Deployment, verbs: ["update"], times: conflicts });
    await add(HPA, name, CASES.above);
    await cluster.advance("1s");
  }
  expect([await sizeOf("a"), await sizeOf("b"), (await stateOf(HPA, "b", "AbleToScale")).reason]).toEqual([
    6,
    4,
    "FailedUpdateScale",
  ]);
});

test("without the Autoscaler's definition it is ready and serves HPAs, says so once, and takes it up later", async () => {
  const log = recordingLog();
  const { cluster, add, sizeOf, operator } = await setUp({}, { isInstalled: false, log });
  await add(HPA, "a", CASES.above);
  await cluster.advance("10m");
  expect([await sizeOf(), operator.manager.problems()]).toEqual([6, []]);
  expect(log.lines.filter(({ level }) => level === "warn")).toMatchObject([
    { message: expect.stringContaining("trimtab generate crds") },
  ]);
  await cluster.load(Autoscaler.definition());
  await add(Autoscaler, "b", CASES.above);
  await cluster.advance("1m");
  expect(await sizeOf("b")).toBe(6);
});

test("on the sandbox's own metrics, it grows a Deployment until the load is shared out", async () => {
  const cluster = await sandbox({ standIns: ["scheduler", "deployment", "replicaset", "nodes"] });
  const { client } = cluster;
  await cluster.load(
    Autoscaler.definition(),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "demo" } },
    "examples/autoscaler.yaml",
  );
  const containers = [{ name: "web", image: "i", resources: { requests: { cpu: "500m" } } }];
  const web = await client.create(Deployment, {
    metadata: { name: "web", namespace: "demo" },
    spec: workloadSpec("web", { replicas: 2 }, { containers }),
  });
  await cluster.run((manager) => addAutoscaler(manager));
  await cluster.advance("1m");
  const [pod] = (await client.list(Pod)).items;
  await client.patch(Pod, pod, { merge: { metadata: { annotations: { "trimtab.dev/cpu-usage": "750m" } } } });
  await cluster.advance("3s");
  expect((await client.get(Deployment, web)).spec.replicas).toBe(4);
});

test("a pod-level request stands for the pod, and with only the other resource there the init peak counts", () => {
  const asking = (cpu, more) => ({ resources: { requests: { cpu } }, ...more });
  const spec = {
    containers: [asking("300m"), {}],
    initContainers: [asking("100m", { restartPolicy: "Always" }), asking("1")],
    overhead: { cpu: "5m" },
  };
  const requestWith = (requests) => requestOf({ metadata: {}, spec: { ...spec, resources: { requests } } }, "cpu");
  expect([requestWith({ cpu: "800m" }), requestWith({ memory: "1Gi" })]).toEqual([805n, 1105n]);
});

test("pods below their target never scale a workload up, nor pods above it down", () => {
  const pod = fc.record({
    phase: fc.constantFrom("Running", "Running", "Pending", "Failed"),
    used: fc.option(fc.bigInt(0n, 2n ** 70n), { nil: undefined }),
  });
  fc.assert(
    fc.property(
      fc.array(pod),
      fc.bigInt(0n, 2n ** 70n),
      fc.bigInt(1n, 2n ** 70n),
      fc.integer({ min: 1, max: 30 }),
      (others, used, averageValue, current) => {
        const all = [{ phase: "Running", used }, ...others];
        const pods = all.map(({ phase }, at) => ({ metadata: { name: `${at}` }, status: { phase } }));
        const samples = new Map(
          all.flatMap(({ used }, at) => (used === undefined ? [] : [[`${at}`, { value: used }]])),
        );
        const tally = new PodTally({ averageValue });
        for (const pod of pods) tally.add(pod, samples.get(pod.metadata.name));
        const { replicas, seen } = tally.propose({ current, pods, tolerance: { up: 0n, down: 0n } });
        expect([0, Math.sign(Number(seen.averageValue - averageValue))]).toContain(Math.sign(replicas - current));
        expect(replicas).toBeLessThan(2 ** 31);
      },
    ),
  );
});

test("whatever is proposed, the size stays in bounds, and no policy's period sees more change than it allows", () => {
  const steps = fc.array(fc.tuple(fc.nat(60), fc.integer({ min: 1, max: 40 })), { maxLength: 40 });
  fc.assert(
    fc.property(steps, fc.integer({ min: 1, max: 5 }), fc.nat(90), (proposals, value, stabilizationWindowSeconds) => {
      const rules = { stabilizationWindowSeconds, policies: [{ type: "Pods", value, periodSeconds: 30 }] };
      const bounds = { minReplicas: 2, maxReplicas: 40, behavior: { scaleUp: rules, scaleDown: rules } };
      const history = new History(10, 0);
      const past = [{ at: -Infinity, size: 10 }];
      let now = 0;
      for (const [proposal, wait] of proposals) {
        now += wait * 1000;
        const current = past.at(-1).size;
        const { replicas } = history.decide(proposal, current, bounds, 0, now);
        history.rescaled(replicas - current, now);
        past.push({ at: now, size: replicas });
        const start = past.findLast(({ at }) => now - at >= 30_000).size;
        expect(replicas).toSatisfy(
          (it) => it >= 2 && it <= 40 && (it === current || Math.sign(it - current) * (it - start) <= value),
        );
        expect([0, Math.sign(proposal - current)]).toContain(Math.sign(replicas - current));
      }
    }),
  );
});

test("however often it is synced, a window gives its highest proposal, or one that is at most a 300th too old", () => {
  const steps = fc.array(fc.tuple(fc.nat(9), fc.oneof(fc.nat(150), fc.nat(30_000))), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(steps, (proposals) => {
      const history = new History(5, 0);
      const past = [{ at: 0, proposal: 5 }];
      let now = 0;
      for (const [proposal, wait] of proposals) {
        now += wait;
        past.push({ at: now, proposal });
        const highestWithin = (window) =>
          Math.max(...past.filter(({ at }) => now - at <= window).map((it) => it.proposal));
        const { replicas } = history.decide(proposal, 5, { minReplicas: 0, maxReplicas: 9 }, 60_000, now);
        expect(replicas).toBeGreaterThanOrEqual(highestWithin(60_000));
        expect(replicas).toBeLessThanOrEqual(highestWithin(60_200));
      }
    }),
  );
});
