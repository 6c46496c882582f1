import { Event, Pod } from "trimtab";
import { addVirtualNodes } from "trimtab/virtual-node";
import { sandbox } from "./helpers.ts";
import { podSpec } from "./objects.ts";

/** A provider that a test steers. Its pods outlive the manager. `before` runs ahead of each call, and may throw or hang. */
export function puppet({ pushes = true, ...more } = {}) {
  const held = new Map();
  let push = () => {};
  const provider = {
    name: "puppet",
    held,
    calls: [],
    /** Whether a deleted pod stays until the test ends it. */
    lingers: false,
    before: () => {},
    async act(verb, pod, call) {
      provider.calls.push(`${verb} ${pod.metadata.name}`);
      await provider.before(verb, pod, call);
    },
    report(pod, report) {
      const { uid } = pod.metadata;
      if (report) held.get(uid).report = report;
      else held.delete(uid);
      push(uid, report);
    },
    async createPod(pod, call) {
      await provider.act("create", pod, call);
      if (!held.has(pod.metadata.uid)) held.set(pod.metadata.uid, { pod, report: { phase: "Running" } });
    },
    updatePod: (pod, call) => provider.act("update", pod, call),
    async deletePod(pod, call) {
      await provider.act("delete", pod, call);
      if (!provider.lingers) held.delete(pod.metadata.uid);
    },
    async podStatus(pod, call) {
      await provider.before("status", pod, call);
      return held.get(pod.metadata.uid)?.report;
    },
    listPods: () => Array.from(held.values(), ({ pod }) => pod),
    ...(pushes && {
      watchPods(report) {
        push = report;
      },
    }),
    ...more,
  };
  return provider;
}

/** A sandbox with one virtual node, `vn`. `provider` may be a function, which is called at each start of the manager. */
export async function virtualNode(provider, options = {}, { seed, manager, standIns } = {}) {
  const cluster = await sandbox({ seed, ...(standIns && { standIns }) });
  const { client } = cluster;
  const operator = await cluster.run(
    (manager) =>
      addVirtualNodes(manager, typeof provider === "function" ? provider() : provider, {
        nodeName: "vn",
        kubelet: { enabled: false },
        ...options,
      }),
    manager,
  );
  await cluster.settle();
  const add = (name, spec = {}, metadata = {}) =>
    client.create(Pod, { metadata: { name, ...metadata }, spec: podSpec({ nodeName: "vn", ...spec }) });
  return {
    cluster,
    client,
    operator,
    add,
    /** Lets what is due now happen, and no time pass. */
    flush: () => cluster.advance(0),
    async start(...args) {
      const pod = await add(...args);
      await cluster.advance(0);
      return pod;
    },
    async restart() {
      operator.crash({ restartAfter: "1s" });
      await cluster.advance("1s");
      await cluster.settle();
    },
    find: (name) => client.find(Pod, { name }),
    statusOf: async (name) => (await client.get(Pod, { name })).status,
    eventsOf: async (name) =>
      (await client.list(Event)).items.filter((it) => it.involvedObject.name === name).map(({ reason }) => reason),
  };
}

export const conditionsOf = ({ conditions }) =>
  Object.fromEntries(conditions.map(({ type, status }) => [type, status]));
