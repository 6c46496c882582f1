import fc from "fast-check";
import { Node, Pod } from "trimtab";
import { providerConformance } from "trimtab/testing";
import { simulatedProvider } from "trimtab/virtual-node";
import { describe, expect, test } from "vitest";
import { metric } from "../../../test/support/helpers.ts";
import { ownedBy, podSpec } from "../../../test/support/objects.ts";
import { conditionsOf, virtualNode } from "../../../test/support/providers.ts";
import { Addresses } from "./addresses.ts";

const scripted = (script) => ({
  annotations: Object.fromEntries(Object.entries(script).map(([name, it]) => [`trimtab.dev/${name}`, it])),
});
const once = { restartPolicy: "Never" };
const ending = (code) => ({ metadata: scripted({ "run-for": "20ms", "exit-code": code }), spec: podSpec(once) });

describe("conformance", () => {
  const pods = { lasting: { spec: podSpec() }, succeeding: ending("0"), failing: ending("1") };
  const provider = () => simulatedProvider({ startDelay: 20, stopDelay: 20 });
  for (const { name, run } of providerConformance({ provider, pods })) test(name, run);
});

test("a pod takes its delays to start and stop, and a Job's pod finishes", async () => {
  const { cluster, client, start, find } = await virtualNode(simulatedProvider({ startDelay: "2s", stopDelay: "3s" }));
  const web = await start("web");
  await start("job", once, ownedBy("Job", "batch"));
  const timeline = [];
  for (let second = 1; second <= 7; second++) {
    if (second === 3) await client.delete(Pod, web);
    await cluster.advance("1s");
    timeline.push(`${(await find("web"))?.status.phase[0] ?? "-"}${(await find("job")).status.phase[0]}`);
  }
  expect(timeline.join(" ")).toBe("PP RR RR RR -R -R -S");
});

test("pods fail on demand, and recover when the annotation goes", async () => {
  const { cluster, client, start, statusOf } = await virtualNode(simulatedProvider());
  const faults = ["create", "start", "ready", "crash"];
  for (const fail of faults) await start(fail, {}, scripted({ fail }));
  await start("typo", {}, scripted({ "run-for": "soon" }));
  await cluster.advance("1m");
  const summary = async (name) => {
    const {
      phase,
      containerStatuses: [{ state, ready, restartCount }],
    } = await statusOf(name);
    return `${phase} ${state.waiting?.reason ?? ready} ${restartCount}`;
  };
  expect(await Promise.all(faults.map(summary))).toEqual([
    "Pending ProviderFailed 0",
    "Pending ImagePullBackOff 0",
    "Running false 0",
    "Running CrashLoopBackOff 2",
  ]);
  expect(await statusOf("typo")).toMatchObject({
    phase: "Failed",
    message: expect.stringMatching(/run-for: got "soon", expected a duration/),
  });
  for (const name of faults) await client.patch(Pod, { name }, { merge: { metadata: { annotations: null } } });
  await cluster.advance(0);
  expect(await Promise.all(faults.map(summary))).toEqual([0, 0, 0, 2].map((restarts) => `Running true ${restarts}`));
});

test("a pod that ignores its deletion goes at the end of its grace", async () => {
  const { cluster, client, start, find } = await virtualNode(simulatedProvider());
  await client.delete(Pod, await start("a", {}, scripted({ fail: "stop" })));
  await cluster.advance(29_999);
  expect(await find("a")).toBeDefined();
  await cluster.advance(1);
  expect(await find("a")).toBeUndefined();
});

test("nodes fail on demand, and a silent one's pods are left alone", async () => {
  const { cluster, client, start, statusOf } = await virtualNode(simulatedProvider());
  const fail = (fail) =>
    client.patch(Node, { name: "vn" }, { merge: { metadata: scripted({ fail }) } }).then(() => cluster.advance(0));
  await fail("Disk-Pressure");
  expect(conditionsOf((await client.get(Node, { name: "vn" })).status)).toMatchObject({
    DiskPressure: "True",
    Ready: "True",
  });
  await fail("silent");
  const writes = cluster.inject("latency", { verbs: ["patch"], delay: 0 });
  await start("a");
  await cluster.advance("5m");
  expect(writes.hits).toBe(0);
  await fail(null);
  expect((await statusOf("a")).phase).toBe("Running");
});

test("a restart of the manager changes no pod, and a timed one still ends on time", async () => {
  const { cluster, client, start, restart, statusOf } = await virtualNode(() => simulatedProvider());
  await start("web");
  await start("unready", {}, scripted({ fail: "ready" }));
  await start("timed", once, scripted({ "run-for": "1m" }));
  const before = await client.list(Pod);
  await cluster.advance("30s");
  await restart();
  await cluster.advance("28s");
  expect((await client.list(Pod)).items).toEqual(before.items);
  await cluster.advance("1s");
  expect((await statusOf("timed")).phase).toBe("Succeeded");
});

test("300 nodes share two watches, and are dealt into zones", async () => {
  const { client, operator } = await virtualNode(simulatedProvider(), { nodes: 300, zones: ["a", "b", "c"] });
  const { items } = await client.list(Node.where({ labels: { "topology.kubernetes.io/zone": "b" } }));
  expect([items.length, await metric(operator.manager, "trimtab_watch_live")]).toEqual([100, 2]);
});

test("no two pods have one address", () => {
  fc.assert(
    fc.property(fc.array(fc.string({ maxLength: 2 })), (uids) => {
      const addresses = new Addresses();
      return new Set(uids.map((uid) => addresses.take(uid, undefined))).size === uids.length;
    }),
  );
});

test("a crash spares init containers, and is counted from when it is asked for", async () => {
  const { cluster, client, start, statusOf } = await virtualNode(() => simulatedProvider());
  const metadata = { annotations: { "trimtab.dev/fail": "crash" } };
  await start("final", { restartPolicy: "Never", initContainers: [{ name: "init", image: "a" }] }, metadata);
  const pod = await start("old");
  await cluster.advance("10m");
  await client.patch(Pod, pod, { merge: { metadata } });
  await cluster.advance("61s");
  expect([await statusOf("final"), await statusOf("old")]).toMatchObject([
    { phase: "Failed", initContainerStatuses: [{ state: { terminated: { exitCode: 0 } } }] },
    { containerStatuses: [{ restartCount: 2 }] },
  ]);
});
