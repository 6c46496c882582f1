import { randomInt } from "node:crypto";
import { addNodeLifecycle } from "trimtab/controllers";
import { addVirtualNodes } from "trimtab/virtual-node";

/**
 * Virtual nodes whose pods each get a loopback address of their own, which only Linux has enough of.
 * `serve(pod, ip)` starts what the pod runs, and gives a function that stops it.
 */
export async function runLoopbackPods(cluster, nodes, serve) {
  const subnet = `127.${randomInt(1, 255)}.${randomInt(255)}`;
  const held = new Map();
  let count = 8;
  let report;
  const provider = {
    name: "loopback",
    watchPods(push) {
      report = push;
    },
    async createPod(pod) {
      const { uid, annotations } = pod.metadata;
      if (held.has(uid)) return;
      const podIP = `${subnet}.${++count}`;
      // The container that this annotation names is in a crash loop.
      const { broken } = annotations ?? {};
      const containers = broken && { [broken]: { state: "waiting", reason: "CrashLoopBackOff" } };
      const entry = { pod, status: { phase: "Pending", podIP } };
      held.set(uid, entry);
      entry.stop = broken === "main" ? undefined : await serve(pod, podIP);
      entry.status = { phase: "Running", podIP, containers };
      report(uid, entry.status);
    },
    async deletePod({ metadata: { uid } }) {
      await held.get(uid)?.stop?.();
      held.delete(uid);
    },
    podStatus: ({ metadata }) => held.get(metadata.uid)?.status,
    listPods: () => Array.from(held.values(), ({ pod }) => pod),
    stop: () => Promise.all(Array.from(held.values(), ({ stop }) => stop?.())),
  };
  const options = {
    nodeName: "node",
    nodes,
    disableTaint: true,
    resolveEnv: false,
    callTimeout: "3m",
    kubelet: { enabled: false },
  };
  await cluster.run((manager) => [addVirtualNodes(manager, provider, options), addNodeLifecycle(manager)], {
    name: "kubelet",
  });
  return subnet;
}
