import { NOT_READY_TAINT, Node, Pod, UNREACHABLE_TAINT } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { runUnderChart } from "../support/chart.ts";
import { Kubelets } from "../support/kubelets.ts";

const FLAGS = [
  "--controllers=node-lifecycle-controller,taint-eviction-controller,node-ipam-controller",
  "--allocate-node-cidrs",
  // Exactly four free blocks of each family.
  "--cluster-cidr=fd00:10::/62,10.96.0.0/21",
  "--service-cluster-ip-range=10.96.0.0/22",
  "--node-monitor-period=500ms",
  "--node-monitor-grace-period=6s",
  "--node-eviction-rate=0.07",
];
const NODES = ["a0", "a1", "b0", "b1"];

const tolerations = (tolerationSeconds) =>
  [NOT_READY_TAINT, UNREACHABLE_TAINT].map((key) => ({
    key,
    operator: "Exists",
    effect: "NoExecute",
    tolerationSeconds,
  }));

const startOurs = (plane) => runUnderChart(plane, ...FLAGS);

async function side(start) {
  const plane = await startControlPlane();
  const kubelets = new Kubelets(plane.client, 1000);
  onTestFinished(() => kubelets.silence().then(() => plane.stop()));
  return { client: plane.client, kubelets, running: await start(plane) };
}

/** All that the controllers write, less times and our own messages. */
async function snapshot({ client }) {
  const [nodes, pods] = await Promise.all([Node, Pod].map((kind) => client.list(kind)));
  return {
    // Not by node: KCM now and then passes over a block, when a node changes before its cache shows the first one given.
    cidrs: [0, 1].map((family) => nodes.items.map(({ spec }) => spec.podCIDRs[family]).sort()),
    nodes: nodes.items.map(({ metadata: { name, labels }, spec, status }) => ({
      name,
      labels,
      isFirstPrimary: spec.podCIDR === spec.podCIDRs[0],
      taints: (spec.taints ?? [])
        .map(({ key, value, effect, timeAdded }) => `${key}=${value}:${effect} ${!!timeAdded}`)
        .sort(),
      conditions: status.conditions
        .map(({ type, status, reason, message }) => `${type} ${status} ${reason} ${message}`)
        .sort(),
    })),
    pods: pods.items.map(({ metadata, status }) => ({
      name: metadata.name,
      grace: metadata.deletionGracePeriodSeconds,
      phase: status.phase,
      conditions: status.conditions
        .map(({ type, status, reason, observedGeneration }) => `${type} ${status} ${reason} ${observedGeneration}`)
        .sort(),
    })),
  };
}

/** Each node's Ready status and number of taints, and then the pods that are terminating. */
const summaryOf = ({ nodes, pods }) =>
  [
    ...nodes.map(({ conditions, taints }) => conditions.at(-1).split(" ")[1] + taints.length),
    ...pods.filter(({ grace }) => grace).map(({ name }) => name),
  ].join(" ");

test("node loss, zone loss, total loss and recovery end as they do under kube-controller-manager", async () => {
  const sides = await Promise.all([startOurs, (plane) => plane.startControllerManager(FLAGS)].map(side));
  async function step(action, summary) {
    await Promise.all(sides.map(action));
    await vi.waitFor(
      async () => {
        const [ours, theirs] = await Promise.all(sides.map(snapshot));
        expect([summaryOf(ours), summaryOf(theirs)]).toEqual([summary, summary]);
        expect(ours).toEqual(theirs);
      },
      { timeout: 40_000, interval: 250 },
    );
  }

  await step(async ({ client, kubelets }) => {
    for (const name of NODES) {
      await kubelets.add(name, name[0]);
      await vi.waitFor(async () => expect((await client.get(Node, { name })).spec.podCIDRs).toHaveLength(2), 30_000);
      await kubelets.addReadyPod(`${name}-patient`, name, tolerations(undefined));
      await kubelets.addReadyPod(`${name}-hasty`, name, tolerations(name.startsWith("a") ? 2 : 3600));
    }
  }, "True0 True0 True0 True0");
  await step(({ kubelets }) => kubelets.silence("a0"), "Unknown2 True0 True0 True0 a0-hasty");
  await step(({ kubelets }) => kubelets.silence("a1"), "Unknown2 Unknown2 True0 True0 a0-hasty a1-hasty");
  // One at a time, so that the last finds its zone's token spent: with one to hand, KCM may taint it as the brake acts.
  await step(({ kubelets }) => kubelets.silence("b0"), "Unknown2 Unknown2 Unknown2 True0 a0-hasty a1-hasty");
  await step(({ kubelets }) => kubelets.silence("b1"), "Unknown1 Unknown1 Unknown1 Unknown1 a0-hasty a1-hasty");
  await step(
    ({ kubelets }) => Promise.all(NODES.map((name) => kubelets.start(name))),
    "True0 True0 True0 True0 a0-hasty a1-hasty",
  );
  await step(
    ({ kubelets }) => kubelets.report("b0", { Ready: "False", DiskPressure: "True" }),
    "True0 True0 False3 True0 a0-hasty a1-hasty",
  );

  const { code, stderr } = await sides[0].running.stop();
  expect([code, stderr.match(/"level":"error".*|could not write.*/g)]).toEqual([0, null]);
});
