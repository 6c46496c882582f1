import { CustomResourceDefinition, Deployment, HorizontalPodAutoscaler, Namespace } from "trimtab";
import { Autoscaler } from "trimtab/controllers";
import { startControlPlane } from "trimtab/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { CASES, prepareTarget } from "../support/autoscaling.ts";
import { runUnderChart } from "../support/chart.ts";
import { metricsApi, serveOnPlane } from "../support/metrics-api.ts";

const FLAGS = [
  "--controllers=horizontal-pod-autoscaler-controller",
  "--horizontal-pod-autoscaler-sync-period=1s",
  "--horizontal-pod-autoscaler-downscale-stabilization=0s",
  "--concurrent-horizontal-pod-autoscaler-syncs=10",
  "--kube-api-qps=500",
];

test("given the same metrics, both kinds come to the real KCM's sizes and status, but for the documented differences", async () => {
  const plane = await startControlPlane({ apiServerFlags: ["--feature-gates=HPAScaleToZero=true"] });
  const { client } = plane;
  const api = metricsApi();
  onTestFinished(() => plane.stop());
  onTestFinished(await serveOnPlane(client, api));
  await client.create(CustomResourceDefinition, Autoscaler.definition());
  const run = (...flags) => runUnderChart(plane, ...FLAGS, ...flags);

  /** Each case's outcome, once every one has been synced three times. */
  async function play(namespace, kind, start) {
    await client.create(Namespace, { metadata: { name: namespace } });
    for (const [name, given] of Object.entries(CASES))
      await client.create(kind, await prepareTarget(client, api, name, given, namespace));
    const running = await start();
    const looks = () =>
      api.asked.filter(({ url }) => url.includes(`/namespaces/${namespace}/`) && url.endsWith("app%3Dabove")).length;
    await vi.waitFor(() => expect(looks()).toBeGreaterThan(4), { timeout: 60_000 });
    const outcomes = {};
    for (const { metadata, status } of (await client.list(kind.where({ namespace }))).items) {
      const { conditions, currentReplicas = 0, desiredReplicas, currentMetrics } = status;
      const size = (await client.get(Deployment, { namespace, name: metadata.name })).spec.replicas;
      const states = conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`).sort();
      outcomes[metadata.name] = {
        size,
        currentReplicas,
        desiredReplicas,
        states,
        currentMetrics: currentMetrics ?? [],
      };
    }
    return { outcomes, running };
  }

  const kcm = await play("kcm", HorizontalPodAutoscaler, () => plane.startControllerManager(FLAGS));
  // As on a managed cluster: KCM's autoscaler is still on.
  const beside = await play("beside", Autoscaler, () => run("--autoscaler-kinds=Autoscaler"));
  await Promise.all([kcm.running.stop(), beside.running.stop()]);
  const instead = await play("instead", HorizontalPodAutoscaler, () =>
    run("--autoscaler-kinds=HorizontalPodAutoscaler"),
  );

  expect(beside.outcomes).toEqual(instead.outcomes);
  expect(instead.outcomes["down-to-0"].states).toContain("ScaledToZero True ScaledToZero");
  expect(instead.outcomes.above.states).toContain("ScaledToZero False NotScaledToZero");
  // This KCM is older than that condition.
  for (const outcome of Object.values(instead.outcomes))
    outcome.states = outcome.states.filter((state) => !state.startsWith("ScaledToZero"));
  for (const [name, { to, kcm: theirs }] of Object.entries(CASES)) {
    expect.soft([name, instead.outcomes[name].size, kcm.outcomes[name].size]).toEqual([name, to, theirs ?? to]);
    if (theirs === undefined) expect.soft([name, instead.outcomes[name]]).toEqual([name, kcm.outcomes[name]]);
  }
  expect(instead.running.stderr + beside.running.stderr).not.toMatch(/"level":"(warn|error)"/);
});
