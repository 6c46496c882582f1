import { Deployment, HorizontalPodAutoscaler, Lease, Node, Pod } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { inParallel } from "../../bench/fixtures.ts";
import { freePorts } from "../../src/testing/daemon.ts";
import { METRICS, prepareTarget } from "../support/autoscaling.ts";
import { chartAccount } from "../support/chart.ts";
import { trimtab } from "../support/cli.ts";
import { metricsApi, serveOnPlane } from "../support/metrics-api.ts";
import { addPod } from "../support/objects.ts";

const CIDRS = ["--allocate-node-cidrs", "--cluster-cidr=10.244.0.0/16"];
const NODE_CONTROLLERS = ["node-lifecycle-controller", "taint-eviction-controller", "node-ipam-controller"];
const BRIEF_LEASE = [
  "--leader-elect-lease-duration=8s",
  "--leader-elect-renew-deadline=6s",
  "--leader-elect-retry-period=1s",
];
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 200 });

async function setUp() {
  const plane = await startControlPlane();
  const { client } = plane;
  onTestFinished(() => plane.stop());
  const holder = async () =>
    (await client.find(Lease, { namespace: "kube-system", name: "kube-controller-manager" }))?.spec.holderIdentity;
  return {
    client,
    async startKcm(controllers, ...flags) {
      const before = await holder();
      const kcm = plane.startControllerManager([
        "--leader-elect",
        ...BRIEF_LEASE,
        `--controllers=${controllers}`,
        ...flags,
      ]);
      await eventually(async () => expect(await holder()).not.toBe(before));
      return kcm;
    },
    /** A release of the chart, with its rights and its Lease. */
    async startOurs(release, ...flags) {
      const kubeconfig = await chartAccount(plane, flags, release);
      const address = `127.0.0.1:${(await freePorts(1))[0]}`;
      const lease = [`--leader-elect-resource-name=${release}`, "--leader-elect-resource-namespace=kube-system"];
      const running = trimtab(["run", `--kubeconfig=${kubeconfig}`, `--status-address=${address}`, ...lease, ...flags]);
      await running.says(/caches are synced/);
      const readiness = async () => (await (await fetch(`http://${address}/readyz`)).text()).trim().split("\n").sort();
      return Object.assign(running, { address, readiness });
    },
    join: (name) => client.create(Node, { metadata: { name, labels: { "kubernetes.io/os": "linux" } } }),
  };
}

const downForKcm = (...names) =>
  names.map((name) => `${name} stands down, because kube-controller-manager is doing this job`).sort();

test("beside the real KCM the node controllers do nothing and say why, and each starts when its copy is off", async () => {
  const { client, startKcm, startOurs, join } = await setUp();
  const flags = [`--controllers=${NODE_CONTROLLERS}`, ...CIDRS, "--node-startup-grace-period=1h"];
  const kcm = await startKcm(NODE_CONTROLLERS, ...flags.slice(1), "--kube-api-qps=100");
  const ours = await startOurs("trimtab-beside", ...flags);
  const cidrs = async () => (await client.list(Node)).items.flatMap(({ spec }) => spec.podCIDR ?? []);
  const taint = (name) =>
    client.patch(Node, { name }, { merge: { spec: { taints: [{ key: "k", effect: "NoExecute" }] } } });

  await inParallel(120, 16, (at) => join(`node-${at}`));
  await addPod(client, "first", { node: "node-0" });
  await taint("node-0");
  await eventually(async () => expect(await cidrs()).toHaveLength(120));
  await eventually(async () => expect(await ours.readiness()).toEqual(downForKcm(...NODE_CONTROLLERS)));
  expect(new Set(await cidrs()).size).toBe(120);
  expect(ours.stderr).not.toMatch(/"action":"(assign|mark|taint|evict)"/);
  const status = await trimtab(["status", `--status-address=${ours.address}`, "--window=100ms"]).ended;
  expect(status.stdout).toContain(`Not ready: ${downForKcm("node-ipam-controller")}`);

  // The node lifecycle controller stays with KCM, and writes to the same nodes under the same name.
  await kcm.stop();
  await join("late");
  const dryRun = await startOurs("trimtab-dry", ...flags, "--dry-run");
  await dryRun.says(/assign.*late/);
  await startKcm("node-lifecycle-controller", "--node-startup-grace-period=1h");
  await client.patch(Node, { name: "node-1" }, { merge: { spec: { unschedulable: true } } });
  await addPod(client, "second", { node: "node-2" });
  await taint("node-2");
  await eventually(async () => expect(new Set(await cidrs()).size).toBe(121));
  await eventually(async () =>
    expect((await client.get(Pod, { name: "second" })).metadata.deletionTimestamp).toBeDefined(),
  );
  expect([await ours.readiness(), await dryRun.readiness()]).toEqual([downForKcm("node-lifecycle-controller"), ["ok"]]);
});

test("beside the real KCM an HPA keeps to its policy, and is ours once KCM's copy is off", async () => {
  const { client, startKcm, startOurs } = await setUp();
  const api = metricsApi();
  onTestFinished(await serveOnPlane(client, api));
  const controller = "horizontal-pod-autoscaler-controller";
  const period = "--horizontal-pod-autoscaler-sync-period=1s";
  const kcm = await startKcm(controller, period);
  const ours = await startOurs("trimtab-hpa", `--controllers=${controller}`, period);
  const size = async () => (await client.get(Deployment, { name: "a" })).spec.replicas;
  const behavior = { scaleUp: { policies: [{ type: "Pods", value: 2, periodSeconds: 600 }] } };
  const metrics = [METRICS.external("a", { averageValue: "1" })];
  const draft = await prepareTarget(client, api, "a", { pods: [{}], replicas: 10, metrics, values: ["50"], behavior });
  await client.create(HorizontalPodAutoscaler, draft);

  await eventually(async () => expect(await ours.readiness()).toEqual(downForKcm(controller)));
  const looks = api.asked.length;
  await eventually(() => expect(api.asked.length).toBeGreaterThan(looks + 3));
  expect([await size(), ours.stderr.includes('"action":"rescale"')]).toEqual([12, false]);

  await kcm.stop();
  await startKcm("namespace-controller");
  await eventually(async () => expect(await size()).toBe(14));
  expect(await ours.readiness()).toEqual(["ok"]);
});

test("of two releases with one job, the later stands down until the earlier has stopped", async () => {
  const { client, startOurs, join } = await setUp();
  const flags = ["--controllers=node-ipam-controller", ...CIDRS];
  const first = await startOurs("trimtab-first", ...flags);
  await join("a");
  await first.says(/"action":"assign"/);
  const second = await startOurs("trimtab-second", ...flags);
  await inParallel(40, 16, (at) => join(`node-${at}`));
  await eventually(async () =>
    expect(await second.readiness()).toEqual([
      expect.stringContaining("the Lease kube-system/trimtab-first does this job"),
    ]),
  );
  await eventually(() => expect(first.stderr.match(/"action":"assign"/g)).toHaveLength(41));
  expect(await first.readiness()).toEqual(["ok"]);
  expect((await first.stop()).stderr).not.toMatch(/"level":"(warn|error)"/);
  await join("b");
  await eventually(async () => expect((await client.get(Node, { name: "b" })).spec.podCIDR).toBe("10.244.41.0/24"));
  expect(await second.readiness()).toEqual(["ok"]);
});
