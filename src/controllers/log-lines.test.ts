/** Each decision of a built-in controller is logged as a sentence that says what was done to what. */
import { Node } from "trimtab";
import { Autoscaler, addNodeIpam } from "trimtab/controllers";
import { expect, test } from "vitest";
import { setUp as autoscalerSandbox } from "../../test/support/autoscaler-sandbox.ts";
import { recordingLog, sandbox } from "../../test/support/helpers.ts";
import { nodeSandbox } from "../../test/support/node-sandbox.ts";

const decisionsIn = ({ lines }) => lines.map(({ message }) => message).filter((it) => it.startsWith("decided to"));

test("the CIDR controller says which block it gave to which node", async () => {
  const cluster = await sandbox();
  const log = recordingLog();
  await cluster.run((manager) => addNodeIpam(manager, { allocateNodeCIDRs: true, clusterCIDR: "10.244.0.0/16" }), {
    log,
  });
  await cluster.client.create(Node, { metadata: { name: "a" } });
  await cluster.settle();
  expect(decisionsIn(log)).toEqual([
    "decided to assign the pod CIDR of node a: a gets 10.244.0.0/24, the next free in clusterCIDR",
  ]);
});

test("the node controllers say what they did at each step from a silence to an eviction", async () => {
  const log = recordingLog();
  const { kubelets, silence, to } = await nodeSandbox({ a: 2 }, { managerOptions: { log } });
  await kubelets.addReadyPod("p", "a0");
  await silence("a", 1);
  await to(400);
  expect(decisionsIn(log)).toEqual([
    "decided to mark node a0: it has been silent for the 50s of nodeMonitorGracePeriod, so its conditions turn Unknown",
    "decided to mark pod default/p: its node, a0, is not ready, so the pod turns not ready too",
    "decided to taint node a0: it is unreachable, and its zone's state, Normal, allows 0.1 NoExecute taints a second",
    "decided to evict pod default/p: its node, a0, has the taint node.kubernetes.io/unreachable, and the 5m of its toleration have passed",
  ]);
});

test("a decision about a zone has one verb, and names the evictions as its part", async () => {
  const { kubelets, silence, to, decisions } = await nodeSandbox({ a: 2 });
  await silence("a", 2);
  await to(100);
  await kubelets.start("a0");
  await to(110);
  expect(decisions.filter(({ kind }) => kind === "Zone")).toMatchObject([
    { action: "stop", part: "the evictions", name: "*", reason: "TotalLoss" },
    { action: "pace", part: "the evictions", name: "a", reason: "FullDisruption" },
    { action: "resume", part: "the evictions", name: "*", reason: "Recovery" },
    { action: "pace", part: "the evictions", name: "a", reason: "Normal" },
  ]);
});

test("the autoscaler names its target, both sizes and the metric", async () => {
  const log = recordingLog();
  const { add, following } = await autoscalerSandbox({}, { log });
  await add(Autoscaler, "a", following(2, "4"));
  expect(decisionsIn(log)).toEqual([
    "decided to rescale the target of autoscaler default/a: Deployment a goes from 2 to 4 replicas, because spec.metrics[0] (a) asks for 4",
  ]);
});
