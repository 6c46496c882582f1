import { readFileSync, writeFileSync } from "node:fs";
import { startControlPlane } from "trimtab/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { inParallel } from "../../bench/fixtures.ts";
import { CHART } from "../../scripts/chart-files.ts";
import { Daemon, freePorts } from "../../src/testing/daemon.ts";
import { chartAccount } from "../support/chart.ts";
import { kubectlFor, trimtab } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { addNode, addPod } from "../support/objects.ts";

const CONTROLLERS = "--controllers=podgc,nodelifecycle,taint-eviction-controller";
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 200 });

test("a real Prometheus finds data for each panel, and each alert fires for its cause and not before", async () => {
  const plane = await startControlPlane();
  onTestFinished(() => plane.stop());
  const { client } = plane;
  const [ours, other, port] = await freePorts(3);
  const targets = (job_name, at) => ({ job_name, static_configs: [{ targets: [`127.0.0.1:${at}`] }] });
  const alerts = readFileSync(`${CHART}/monitoring/alerts.yaml`, "utf8");
  const path = folderWith({
    // Only the waits are cut short.
    alerts: alerts.replace(/ for: \w+/g, " for: 1s").replaceAll("[5m]", "[3s]"),
    prometheus: {
      global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
      rule_files: ["alerts"],
      scrape_configs: [targets("trimtab", ours), targets("standby", other)],
    },
    config: "podGC: { terminatedPodGCThreshold: 1 }\n",
  });
  const flags = [`--config.file=${path("prometheus")}`, `--storage.tsdb.path=${path("data")}`];
  const prometheus = new Daemon("prometheus", [...flags, `--web.listen-address=127.0.0.1:${port}`], path());
  onTestFinished(() => prometheus.stop());
  const ask = async (query) =>
    (await (await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`)).json()).data.result;
  const firing = async () =>
    (await ask('ALERTS{alertstate="firing"}')).map(({ metric }) => `${metric.alertname} ${metric.job}`);
  const fired = new Set();
  async function fires(alert, job = "trimtab") {
    await eventually(async () => expect(await firing()).toContain(`${alert} ${job}`));
    fired.add(alert);
  }
  await prometheus.ready(() => ask("up"));

  const kubeconfig = await chartAccount(plane, [CONTROLLERS], "trimtab");
  const run = (at, ...more) =>
    trimtab(["run", `--kubeconfig=${kubeconfig}`, CONTROLLERS, `--status-address=127.0.0.1:${at}`, ...more]);
  const finish = (from, count) =>
    inParallel(count, 16, (at) => addPod(client, `done-${from + at}`, { node: "n", phase: "Succeeded" }));
  await addNode(client, "n");
  await finish(0, 3);
  const leader = run(
    ours,
    `--config=${path("config")}`,
    "--node-monitor-grace-period=1h",
    "--node-monitor-period=500ms",
  );
  const { panels } = JSON.parse(readFileSync(`${CHART}/generated/dashboard.json`, "utf8"));
  for (const { expr } of panels.flatMap(({ targets = [] }) => targets)) {
    const query = expr.replaceAll("$job", "trimtab").replaceAll("$__rate_interval", "1m");
    await eventually(async () => expect(await ask(query), query).not.toEqual([]));
  }
  // With waits this short, a slow start rightly fires an alert for a moment.
  await eventually(async () => expect(await firing()).toEqual([]));

  // As another job, this standby is all that its rule can see of the Lease.
  const standby = run(other);
  await fires("TrimtabNoLeader", "standby");
  await standby.stop();
  const secondRelease = run(other, "--leader-elect-resource-name=second", `--kubeconfig=${plane.kubeconfig}`);
  await fires("TrimtabStandingDown", "standby");
  await secondRelease.stop();
  writeFileSync(
    path("config"),
    "podGC: { terminatedPodGCThreshold: 1, queue: { rate: 5, burst: 1 } }\nlogLevel: warn\n",
  );
  await fires("TrimtabAwaitingRestart");
  await finish(3, 400);
  await fires("TrimtabBacklog");
  writeFileSync(path("config"), "podGC: { terminatedPodGCThreshold: many }\n");
  await kubectlFor(plane.kubeconfig, plane.folder)("delete clusterrolebinding kube-system:trimtab");
  for (const alert of ["TrimtabConfigRefused", "TrimtabNotReady", "TrimtabReconcilesFailing"]) await fires(alert);
  await fires("TrimtabDown", "standby");
  expect([...fired].sort()).toEqual(alerts.match(/(?<=alert: )\w+/g).sort());
  await leader.stop();
});
