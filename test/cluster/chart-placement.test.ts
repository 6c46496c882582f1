import { Namespace, Node, Pod } from "trimtab";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { helm, objectsIn } from "../support/chart.ts";
import { podSpec } from "../support/objects.ts";

const LIFECYCLE = "node-lifecycle-controller";
const IPAM = "node-ipam-controller";
const ADDRESSES = { nodeIPAM: { allocateNodeCIDRs: true, clusterCIDR: "10.1.0.0/16" } };
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
const NO_NETWORK = ["node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable"];

let cluster;
let client;
beforeAll(async () => {
  cluster = await startCluster({ real: true, standIns: ["scheduler", "deployment", "replicaset"] });
  client = cluster.client;
});
afterAll(() => cluster?.stop());

/** Each test has its own nodes, named and labelled for its `scene`. `nodes` gives each one's NoSchedule taints. */
async function addNodes(scene, nodes, cpu = "4") {
  for (const [name, keys] of Object.entries(nodes)) {
    const labels = {
      scene,
      "kubernetes.io/hostname": name,
      ...(keys.includes(CONTROL_PLANE) && { [CONTROL_PLANE]: "" }),
    };
    const node = await client.create(Node, {
      metadata: { name: `${scene}.${name}`, labels },
      status: { capacity: { cpu, memory: "8Gi", pods: "110" } },
    });
    await client.patch(Node, node, { merge: { spec: { taints: keys.map((key) => ({ key, effect: "NoSchedule" })) } } });
  }
  await client.apply(Namespace, { metadata: { name: scene } });
}

/** Installs the chart on a scene's nodes, and gives the nodes that the real scheduler chose for its two pods. */
async function homesOf(scene, values) {
  await helm(cluster, ["install", "--skip-crds", `--namespace=${scene}`, "trimtab"], {
    nodeSelector: { scene },
    ...values,
  });
  const ours = Pod.where({ namespace: scene, labels: { "app.kubernetes.io/name": "trimtab" } });
  return cluster.until(async () => {
    const homes = (await client.list(ours)).items.flatMap(({ spec }) => spec.nodeName?.split(".")[1] ?? []);
    return homes.length === 2 && homes.sort();
  });
}

async function podSpecsOf(values) {
  const objects = objectsIn(await helm(cluster, ["template", "trimtab"], values));
  const specOf = (kind) => objects.find((it) => it.kind === kind).spec;
  return { running: specOf("Deployment").template.spec, check: specOf("Pod") };
}

test.for([LIFECYCLE, "taint-eviction-controller"])("%s runs on two of the control plane's nodes", async (name) => {
  const lost = [CONTROL_PLANE, "node.kubernetes.io/unreachable"];
  await addNodes(name, { a: [], b: [], c: [], lost, main1: [CONTROL_PLANE], main2: [CONTROL_PLANE] });
  expect(await homesOf(name, { controllers: [name] })).toEqual(["main1", "main2"]);
});

test("with no control plane nodes, the pods go to two others, even if one has far more room", async () => {
  await addNodes("hosted", { small: [] }, "500m");
  await addNodes("hosted", { large: [] }, "64");
  expect(await homesOf("hosted", { controllers: [LIFECYCLE] })).toEqual(["large", "small"]);
});

test("the controller that hands out addresses is placed before any node has a network", async () => {
  await addNodes("new", { main: [CONTROL_PLANE, ...NO_NETWORK], worker: NO_NETWORK });
  expect(await homesOf("new", { controllers: [IPAM], config: ADDRESSES })).toEqual(["main", "worker"]);
  const { items } = await client.list(Pod.where({ namespace: "new" }));
  expect(items.map(({ spec }) => spec.hostNetwork)).toEqual([true, true]);
});

test("on a full cluster, another pod makes room for a node controller", async () => {
  await addNodes("full", { only: [] });
  const containers = [{ ...podSpec().containers[0], resources: { requests: { cpu: "4" } } }];
  await client.create(Pod, {
    metadata: { namespace: "full", name: "tenant" },
    spec: { containers, nodeName: "full.only", terminationGracePeriodSeconds: 0 },
  });
  expect(await homesOf("full", { controllers: [LIFECYCLE] })).toEqual(["only", "only"]);
});

test.for([
  ["other controllers", { controllers: ["pool-controller"], config: ADDRESSES }],
  ["a dry run", { controllers: [LIFECYCLE, IPAM], config: { ...ADDRESSES, dryRun: true } }],
  [
    "empty values",
    {
      controllers: [IPAM],
      config: ADDRESSES,
      priorityClassName: "",
      tolerations: [],
      affinity: {},
      hostNetwork: false,
    },
  ],
])("pods are ordinary ones with %s", async ([, values]) => {
  const { running } = await podSpecsOf(values);
  expect(running).toMatchObject({ hostNetwork: false, priorityClassName: "", tolerations: [] });
  expect(running.affinity.nodeAffinity).toBeUndefined();
});

test("each of the user's values replaces that one alone, for the upgrade's check too, and null replaces none", async () => {
  const tolerations = [{ key: "mine", operator: "Exists" }];
  const values = { controllers: [IPAM], config: ADDRESSES, tolerations, hostNetwork: null, affinity: null };
  const { running, check } = await podSpecsOf(values);
  const placement = { tolerations, hostNetwork: true, priorityClassName: "system-cluster-critical" };
  expect(running).toMatchObject({ ...placement, affinity: { nodeAffinity: expect.any(Object) } });
  expect(check).toMatchObject(placement);
});
