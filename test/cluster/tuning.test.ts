import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Pod } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { FORMER_FLAGS, OWN_FLAGS, SHARED_FLAGS } from "../../src/app/kcm/flags.ts";
import { references } from "../../src/app/reference.ts";
import { requireBinary } from "../../src/testing/binaries.ts";
import { trimtab } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { addPod, namesOf } from "../support/objects.ts";

let plane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane?.stop());

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const output = async (...args) => (await trimtab(args).ended).stdout;

test("our lists of its flags agree with the real kube-controller-manager", () => {
  const theirs = execFileSync(requireBinary("kube-controller-manager"), ["--help"], {
    encoding: "utf8",
    env: {},
  }).match(/(?<=^ +(-\w, )?--)[\w-]+/gm);
  const ours = references().flatMap(({ flags }) => flags.map((flag) => flag.slice(2)));
  expect(ours.filter((flag) => theirs.includes(flag)).sort()).toEqual(
    [...SHARED_FLAGS, ...Object.keys(OWN_FLAGS)].sort(),
  );
  expect(ours).toEqual(expect.arrayContaining([...FORMER_FLAGS]));
});

test("import and then export keeps every shared setting, and the real programs take the result", async () => {
  const common = `kube-api-qps=45.5 kube-api-burst=67 leader-elect=false leader-elect-lease-duration=21s leader-elect-renew-deadline=14s
    leader-elect-retry-period=3s terminated-pod-gc-threshold=1 node-monitor-grace-period=1m10s node-startup-grace-period=48h
    node-monitor-period=2.5s node-eviction-rate=0.5 secondary-node-eviction-rate=0.05 large-cluster-size-threshold=9
    unhealthy-zone-threshold=0.4 allocate-node-cidrs=true cidr-allocator-type=RangeAllocator service-cluster-ip-range=10.96.0.0/16
    horizontal-pod-autoscaler-sync-period=7s horizontal-pod-autoscaler-tolerance=0.02 horizontal-pod-autoscaler-downscale-stabilization=0s
    horizontal-pod-autoscaler-cpu-initialization-period=2m horizontal-pod-autoscaler-initial-readiness-delay=500ms
    concurrent-horizontal-pod-autoscaler-syncs=11`;
  const stacks = [
    "cluster-cidr=10.8.0.0/16 node-cidr-mask-size=25",
    "cluster-cidr=10.8.0.0/16,fd00::/56 node-cidr-mask-size-ipv4=26 node-cidr-mask-size-ipv6=65",
  ];
  const covered = new Set();
  for (const stack of stacks) {
    const given = `${common} ${stack}`.split(/\s+/).map((it) => `--${it}`);
    const path = folderWith({
      pod: {
        kind: "Pod",
        spec: { containers: [{ command: ["kube-controller-manager", "--profiling=false", ...given] }] },
      },
    });
    writeFileSync(path("config"), await output("config", "import", path("pod")));
    const exported = (await output("config", "export", path("config"), "--to=kcm-flags")).trim().split("\n");
    expect(exported.toSorted()).toEqual(given.toSorted());
    for (const flag of given) covered.add(flag.slice(2).split("=")[0]);

    const kcm = plane.startControllerManager([
      ...exported,
      "--controllers=nodeipam,nodelifecycle,podgc,horizontalpodautoscaling",
    ]);
    await eventually(() => expect(kcm.log()).toMatch(/Starting GC controller/));
    await kcm.stop();
    // With no version, kubeadm would ask the internet for the latest.
    writeFileSync(
      path("kubeadm"),
      `${await output("config", "export", path("config"), "--to=kubeadm")}kubernetesVersion: v1.34.3\n`,
    );
    const verdict = execFileSync(requireBinary("kubeadm"), ["config", "validate", `--config=${path("kubeadm")}`], {
      encoding: "utf8",
      env: {},
    });
    expect(verdict).toMatch(/ok/);
  }
  expect(covered).toEqual(new Set(SHARED_FLAGS));
});

test.each([
  ["podGC.queue.rate", (rate) => `podGC: { terminatedPodGCThreshold: 1, queue: { rate: ${rate}, burst: 1 } }\n`],
  ["client.qps", (qps) => `podGC: { terminatedPodGCThreshold: 1 }\nclient: { burst: 1, qps: ${qps} }\n`],
])("status names %s, and raising that in the file ends a backlog of minutes", async (setting, configWith) => {
  const { client, kubeconfig } = plane;
  await Promise.all(
    Array.from({ length: 200 }, (_, at) => addPod(client, `${setting.toLowerCase()}${at}`, { phase: "Succeeded" })),
  );
  const file = folderWith({ "c.yaml": configWith(1) })("c.yaml");
  const running = trimtab([
    "run",
    `--kubeconfig=${kubeconfig}`,
    `--config=${file}`,
    "--controllers=podgc",
    "--leader-elect=false",
    "--status-address=127.0.0.1:0",
  ]);
  await running.says(/"action":"delete"/);
  const address = `--status-address=${/"status":"([^"]+)"/.exec(running.stderr)[1]}`;
  expect(await output("status", address)).toContain(`Raise ${setting} from 1. Edit ${file}`);
  expect((await namesOf(client, Pod)).length).toBeGreaterThan(100);

  writeFileSync(file, configWith(1000));
  await eventually(async () => expect(await namesOf(client, Pod)).toHaveLength(1));
  expect(await output("status", address)).toContain("Nothing is held back.");
  expect((await running.stop()).code).toBe(0);
});
